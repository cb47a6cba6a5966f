package money

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
)

var goodAmounts = map[string][]string{
	"0.00":                       {"0", "-0", "0.", ".0", "0e99999999999999999999", "1e-99999999999999999999", "0.0000000005", "-0.0000000005"},
	"150.00":                     {"150", "+150", "00150", "150.", "1.5e2", "15E+1", "150000e-3", "149.9999999995"},
	"0.125":                      {".125", "0.12500"},
	"-3.50":                      {"-3.5"},
	"0.30":                       {"0.30000000000000004"},
	"0.000000001":                {"1e-9", "0.00000000050000000000001", "0.00000000149"},
	"0.000000002":                {"0.0000000015", "0.0000000025", "0.00000000250000"},
	"-999999999999999.999999999": {"-999999999999999.9999999994"},
}

var badAmounts = map[error][]string{
	errEmpty:    {""},
	errComma:    {"1,234", "1.234,50"},
	errSyntax:   {"$5", "5 USD", " 5", "5 ", ".", "-", "--5", "e5", "5e", "5e+", "5e1.5", "1.2.3", "NaN", "Infinity", "0x10", "1_000", "５"},
	errTooLarge: {"1e15", "-1000000000000000", "999999999999999.9999999995", "1e99999999999999999999"},
}

func TestParse(t *testing.T) {
	for want, texts := range goodAmounts {
		for _, text := range texts {
			if a, err := Parse([]byte(text)); err != nil || a.String() != want || a.IsZero() != (want == "0.00") {
				t.Errorf("%s: got %s, %v; want %s", text, a, err, want)
			}
		}
	}
	for want, texts := range badAmounts {
		for _, text := range texts {
			if _, err := Parse([]byte(text)); !errors.Is(err, want) {
				t.Errorf("%q: got %v, want %v", text, err, want)
			}
		}
	}
}

func TestLongDigitStrings(t *testing.T) {
	zeros := strings.Repeat("0", 1e6)
	for i, text := range []string{zeros + "7", "7." + zeros + "1", "7" + zeros + "e-1000000", "0." + zeros + "7e1000001", "7e" + zeros} {
		if a, err := Parse([]byte(text)); err != nil || a.String() != "7.00" {
			t.Errorf("case %d: got %s, %v", i, a, err)
		}
	}
}

func toBig(a Amount) *big.Int {
	v := big.NewInt(int64(a.hi))
	return v.Lsh(v, 64).Add(v, new(big.Int).SetUint64(a.lo))
}

var (
	grammar      = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
	hugeExponent = regexp.MustCompile(`[eE][-+]?0*[1-9]\d{4}`)
)

func compareWithBig(t *testing.T, text string) {
	t.Helper()
	got, err := Parse([]byte(text))
	if !grammar.MatchString(text) {
		if err == nil {
			t.Fatalf("%q is accepted", text)
		}
		return
	}
	if hugeExponent.MatchString(text) {
		return // more than math/big can expand
	}
	exact, _ := new(big.Rat).SetString(text)
	exact.Mul(exact, big.NewRat(unit, 1))
	want, rest := new(big.Int).DivMod(exact.Num(), exact.Denom(), new(big.Int))
	if half := rest.Lsh(rest, 1).Cmp(exact.Denom()); half > 0 || half == 0 && want.Bit(0) == 1 {
		want.Add(want, big.NewInt(1))
	}
	if len(new(big.Int).Abs(want).String()) > 24 {
		if !errors.Is(err, errTooLarge) {
			t.Fatalf("%s: got %s, %v; want it refused as too large", text, got, err)
		}
	} else if err != nil || toBig(got).Cmp(want) != 0 {
		t.Fatalf("%s: got %s, %v; want %s billionths", text, got, err, want)
	}
}

func TestParseAgreesWithBig(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	digits := func() string {
		alphabet := []string{"0123456789", "05", "9", "0"}[r.IntN(4)]
		b := make([]byte, r.IntN(18))
		for i := range b {
			b[i] = alphabet[r.IntN(len(alphabet))]
		}
		return string(b)
	}
	for range 30_000 {
		text := []string{"", "-", "+"}[r.IntN(3)] + digits()
		if r.IntN(4) > 0 {
			text += "." + digits()
		}
		if r.IntN(3) == 0 {
			text += fmt.Sprint("e", r.IntN(60)-30)
		}
		compareWithBig(t, text)
	}
}

func FuzzParse(f *testing.F) {
	for _, texts := range goodAmounts {
		for _, text := range texts {
			f.Add(text)
		}
	}
	f.Fuzz(compareWithBig)
}

// someAmounts covers every bit length, both signs, whole cents and the extremes.
func someAmounts() []Amount {
	r := rand.New(rand.NewPCG(3, 4))
	amounts := []Amount{{}, {hi: 1 << 63}, {1<<63 - 1, 1<<64 - 1}, {hi: 1}, {hi: cent}, {lo: (1<<64 - 1) / cent * cent}}
	for range 5_000 {
		for _, a := range []Amount{{r.Uint64() >> r.IntN(64), r.Uint64()}, {lo: r.Uint64() >> r.IntN(64)}, {lo: r.Uint64() >> r.IntN(64) / cent * cent}} {
			amounts = append(amounts, a.negatedIf(r.IntN(2) == 0))
		}
	}
	return amounts
}

func TestAddAndPrintAgreeWithBig(t *testing.T) {
	var previous Amount
	for _, a := range someAmounts() {
		if want := new(big.Int).Add(toBig(a), toBig(previous)); want.BitLen() < 128 && toBig(a.Add(previous)).Cmp(want) != 0 {
			t.Fatalf("%s + %s = %s", a, previous, a.Add(previous))
		}
		previous = a
		want := "kept" + new(big.Rat).SetFrac(toBig(a), big.NewInt(unit)).FloatString(9)
		want = want[:len(want)-7] + strings.TrimRight(want[len(want)-7:], "0")
		if got := string(a.AppendDecimal([]byte("kept"))); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

func TestBinaryRoundTrip(t *testing.T) {
	for _, a := range someAmounts() {
		form := a.AppendBinaryTo(nil)
		if got, n := Decode(append(form, 0xff)); got != a || n != len(form) || n > 19 {
			t.Fatalf("%s is %x, which reads as %s in %d bytes", a, form, got, n)
		}
		for cut := range form {
			if _, n := Decode(form[:cut]); n > 0 {
				t.Fatalf("the first %d bytes of %x are accepted", cut, form)
			}
		}
	}
}

// Saved state depends on these bytes.
func TestBinaryGolden(t *testing.T) {
	for text, want := range map[string]string{
		"0": "00", "0.01": "04", "-0.01": "05", "9.99": "9c1f", "5242.87": "fcff7f", "5242.88": "80808001", "1e-9": "06", "-1e-9": "07",
	} {
		a, err := Parse([]byte(text))
		if got := hex.EncodeToString(a.AppendBinaryTo(nil)); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", text, got, err, want)
		}
	}
}

// FuzzDecode checks that an amount has only one form. The seeds are near misses.
func FuzzDecode(f *testing.F) {
	padding := strings.Repeat("\x80", 17)
	for _, seed := range []string{
		"\x01", "\x02", "\x84\x00", "\x82\xb4\x89\x13", "\x80" + padding[:8] + "\x01",
		"\x82" + padding + "\x08", "\x87" + padding + "\x08", "\x86" + padding + "\x10", "\x86" + padding + "\x80\x01",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, src []byte) {
		if a, n := Decode(src); n > 0 && !bytes.Equal(a.AppendBinaryTo(nil), src[:n]) {
			t.Fatalf("%x reads as %s, whose form is %x", src[:n], a, a.AppendBinaryTo(nil))
		}
	})
}

func BenchmarkParse(b *testing.B) {
	text := []byte("166.71")
	for b.Loop() {
		if _, err := Parse(text); err != nil {
			b.Fatal(err)
		}
	}
}

func BenchmarkBinaryRoundTrip(b *testing.B) {
	a, form := Amount{lo: 16671 * cent}, make([]byte, 0, 19)
	for b.Loop() {
		a, _ = Decode(a.AppendBinaryTo(form))
	}
}
