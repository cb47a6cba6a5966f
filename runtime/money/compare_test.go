package money

import (
	"math/big"
	"testing"
)

func TestSumsOfAnySizeCompareAndSurviveText(t *testing.T) {
	texts := []string{"-99999999999999999999999999999.999999999", "-18446744073.709551616", "-0.000000001", "0.00", "0.10", "18446744073.709551616", "5000000000000000000.25"}
	for i, text := range texts {
		var a, b Amount
		if err := a.UnmarshalText([]byte(text)); err != nil || a.String() != text {
			t.Fatalf("%s reads as %s, %v", text, a, err)
		}
		exact, _ := new(big.Rat).SetString(text)
		if a.Rat().Cmp(exact) != 0 || a.Abs().Rat().Cmp(new(big.Rat).Abs(exact)) != 0 {
			t.Errorf("%s is the fraction %s, and %s without its sign", text, a.Rat(), a.Abs())
		}
		for _, less := range texts[:i] {
			if err := b.UnmarshalText([]byte(less)); err != nil || a.Compare(b) != 1 || b.Compare(a) != -1 || a.Sub(b).Add(b) != a {
				t.Errorf("%s against %s: %d, difference %s, %v", a, b, a.Compare(b), a.Sub(b), err)
			}
		}
	}
	for _, text := range []string{"", "1e3", "1/3", "0.0000000001", "100000000000000000000000000000"} {
		if new(Amount).UnmarshalText([]byte(text)) == nil {
			t.Errorf("%q was accepted", text)
		}
	}
}
