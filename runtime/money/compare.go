package money

import (
	"cmp"
	"errors"
	"math"
	"math/big"
	"regexp"
)

// Sub returns a-b.
func (a Amount) Sub(b Amount) Amount { return a.Add(b.negatedIf(true)) }

// Abs returns a without its sign.
func (a Amount) Abs() Amount { return Amount(a.magnitude()) }

// Compare returns -1, 0 or 1 as a is less than, equal to or greater than b.
func (a Amount) Compare(b Amount) int {
	return cmp.Or(cmp.Compare(int64(a.hi), int64(b.hi)), cmp.Compare(a.lo, b.lo))
}

// Rat returns a as an exact fraction.
func (a Amount) Rat() *big.Rat {
	billionths := big.NewInt(int64(a.hi))
	billionths.Lsh(billionths, 64).Add(billionths, new(big.Int).SetUint64(a.lo))
	return new(big.Rat).SetFrac(billionths, big.NewInt(unit))
}

var sumSyntax = regexp.MustCompile(`^-?[0-9]{1,29}([.][0-9]{1,9})?$`)

// UnmarshalText reads a sum as String writes it. Unlike Parse it takes sums beyond the limit of one amount, and never rounds.
func (a *Amount) UnmarshalText(text []byte) error {
	if !sumSyntax.Match(text) {
		return errors.New("a sum must be a plain decimal with at most nine decimals")
	}
	value, _ := new(big.Rat).SetString(string(text)) // The syntax has been checked.
	billionths := value.Mul(value, big.NewRat(unit, 1)).Num()
	a.lo = new(big.Int).And(billionths, new(big.Int).SetUint64(math.MaxUint64)).Uint64()
	a.hi = uint64(billionths.Rsh(billionths, 64).Int64())
	return nil
}
