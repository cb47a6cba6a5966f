package decode

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"math/big"
	"regexp"
	"strings"
	"testing"
)

// valueOf decodes a field written as text, or a missing one if text is empty.
func valueOf(t *testing.T, text string) Value {
	t.Helper()
	record := "{}"
	if text != "" {
		record = `{"v":` + text + "}"
	}
	values, err := newJSON(t, "v").Decode([]byte(record))
	if err != nil {
		t.Fatalf("%s: %v", record, err)
	}
	return values[0]
}

func TestText(t *testing.T) {
	for want, fields := range map[string][]string{
		"100":                         {`100`, `100.0`, `1e2`, `1E+2`, `0.001e5`, `10000e-2`, `"100"`},
		"100.0":                       {`"100.0"`},
		"007":                         {`"007"`},
		"0":                           {`0`, `-0`, `0.00`, `0e999999999999999999999`},
		"-0.015":                      {`-0.0150`, `-15e-3`},
		"1000":                        {`1e03`, `10e2`},
		"9007199254740993":            {`9007199254740993`, `9.007199254740993e15`},
		"1" + strings.Repeat("0", 64): {`1e64`},
		"1" + strings.Repeat("0", 99): {"1" + strings.Repeat("0", 99)},
		"true":                        {`true`, `"true"`},
		"":                            {`""`},
		" é ":                         {`" \u00e9 "`},
	} {
		for _, field := range fields {
			if got, err := valueOf(t, field).Text(); err != nil || string(got) != want {
				t.Errorf("%s: got %q, %v; want %q", field, got, err, want)
			}
		}
	}
	for field, want := range map[string]error{
		``: errMissing, `null`: errNull, `[]`: errComposite, `{}`: errComposite, `"a\u0000"`: errNUL,
		`1e65`: errNumber, `1e-66`: errNumber, `1e99999999999999999999`: errNumber,
	} {
		if _, err := valueOf(t, field).Text(); !errors.Is(err, want) {
			t.Errorf("%s: got %v, want %v", field, err, want)
		}
	}
}

func FuzzNumberText(f *testing.F) {
	f.Add("-12.3400e-7")
	f.Add("1200")
	f.Add("0.05E3")
	number := regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d{1,3})?$`)
	shortest := regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d*[1-9])?$`)
	f.Fuzz(func(t *testing.T, written string) {
		text, err := Value{Kind: Number, Bytes: []byte(written)}.Text()
		if err != nil || !number.MatchString(written) {
			return
		}
		want, _ := new(big.Rat).SetString(written)
		got, ok := new(big.Rat).SetString(string(text))
		if !ok || got.Cmp(want) != 0 || !shortest.Match(text) || string(text) == "-0" {
			t.Fatalf("%s became %s", written, text)
		}
	})
}

func TestAmount(t *testing.T) {
	for field, want := range map[string]string{
		`12.5`: "12.50 <nil>", `"-12.5"`: "-12.50 <nil>", `1e2`: "100.00 <nil>",
		``: "0.00 is missing", `null`: "0.00 is null", `true`: "0.00 is a boolean", `""`: "0.00 is empty",
		`[1]`: "0.00 is an object or an array, not a single value",
	} {
		if got := fmt.Sprint(valueOf(t, field).Amount()); got != want {
			t.Errorf("%s: got %s, want %s", field, got, want)
		}
	}
}

func TestAbsent(t *testing.T) {
	for field, want := range map[string]bool{``: true, `null`: true, `""`: false, `0`: false, `false`: false, `[]`: false} {
		if got := valueOf(t, field).Absent(); got != want {
			t.Errorf("%s: got %v", field, got)
		}
	}
}

func TestCanonicalForms(t *testing.T) {
	groups := [][]string{
		{``, `null`}, {`""`}, {`"null"`}, {`"\u0000"`}, {`0`, `-0.0`}, {`100`, `1e2`, `"100"`}, {`"100.0"`}, {`true`}, {`false`},
		{`1e999`}, {`"1e999"`}, {`[]`, `[ ]`}, {`{}`, `{ }`}, {`"[]"`}, {`[null]`}, {`[[]]`}, {`[[],[]]`},
		{`[1,2]`, `[ 1.0 , 2 ]`}, {`[2,1]`}, {`[12]`}, {`[[1],2]`}, {`["a",1]`}, {`{"a":1}`}, {`{"a":2,"b":1}`}, {`{"a":1,"b":2}`},
		{`{"a":1,"b":{"x":[],"y":"é"}}`, `{ "b" : {"y":"\u00e9", "x":[]}, "\u0061" : 1.0 }`},
		{`["\ud800"]`, `["\uD800"]`}, {`["\ud801"]`}, {`["\ufffd"]`}, {`{"\ud800":1}`}, {`{"\ud801":1}`},
	}
	for g, group := range groups {
		for h, others := range groups {
			for _, x := range group {
				for _, y := range others {
					a, b := valueOf(t, x).AppendCanonical([]byte("kept")), valueOf(t, y).AppendCanonical([]byte("kept"))
					// No form being another's prefix is what makes them self-delimiting.
					if bytes.HasPrefix(a, b) != (g == h) {
						t.Errorf("%s gives %q and %s gives %q", x, a, y, b)
					}
				}
			}
		}
	}
}

// Fingerprints in saved state depend on these bytes.
func TestCanonicalGolden(t *testing.T) {
	got := hex.EncodeToString(valueOf(t, `{"b":[1.50,null,true],"a":1e99}`).AppendCanonical(nil))
	const want = "04" + "010161" + "020431653939" + "010162" + "03" + "0103312e35" + "00" + "010474727565" + "05" + "05"
	if got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
