// Package money holds amounts exactly, as 128-bit counts of billionths.
package money

import (
	"bytes"
	"errors"
	"math/bits"
	"strconv"

	"tidemark.dev/tidemark/runtime/money/decimal"
)

const (
	decimals = 9
	unit     = 1_000_000_000
	// A parsed amount is below 10^15, which is less than 2^80 billionths, so it
	// takes more than 2^47 of the largest to overflow a sum.
	maxWholeDigits = 15
	wholeLimit     = 1_000_000_000_000_000
)

// The texts follow a field's name and never quote the input.
var (
	errEmpty    = errors.New("is empty")
	errComma    = errors.New("has a comma: write an amount like 1234.50, with a decimal point and no grouping")
	errSyntax   = errors.New("is not a plain number such as 1234.50, with no currency sign, unit or space")
	errTooLarge = errors.New("is too large: an amount must be less than 10^15 either side of zero")
)

// Amount is a signed count of billionths in two's complement. The zero value is
// 0, and equal amounts are ==.
type Amount struct{ hi, lo uint64 }

// Parse reads a number in JSON's grammar, also with a leading +, leading zeros,
// ".5" or "5.". Digits past the ninth decimal are rounded half to even. The
// result's magnitude must be below 10^15.
func Parse(text []byte) (Amount, error) { return ParseScaled(text, 0) }

// ParseScaled is Parse for a number with some implied decimals: with scale 2, 1250 is 12.50.
func ParseScaled(text []byte, scale int) (Amount, error) {
	if billionths, ok := parseShort(text, scale); ok {
		return Amount{lo: billionths}, nil
	}
	var n decimal.Number
	if !n.Parse(text) {
		return Amount{}, syntaxError(text)
	}
	if n.Point -= int64(scale); n.Point > maxWholeDigits {
		return Amount{}, errTooLarge
	}
	end := n.Point + decimals
	whole, billionths := n.Digits(0, n.Point), n.Digits(n.Point, end)
	if n.Len() > end {
		next := n.Digits(end, end+1)
		if next > 5 || next == 5 && (n.Len() > end+1 || billionths%2 == 1) {
			billionths++
		}
		if whole+billionths/unit == wholeLimit {
			return Amount{}, errTooLarge
		}
	}
	hi, lo := bits.Mul64(whole, unit)
	return Amount{hi, lo}.Add(Amount{lo: billionths}).negatedIf(n.Negative), nil
}

// parseShort reads what nearly every amount is: at most nine characters, all digits but for a point.
func parseShort(text []byte, scale int) (billionths uint64, ok bool) {
	if len(text) == 0 || len(text) > decimals {
		return 0, false
	}
	point := 0
	for i, c := range text {
		if c-'0' <= 9 {
			billionths = billionths*10 + uint64(c-'0')
		} else if c == '.' && point == 0 && i > 0 {
			point, scale = i, scale+len(text)-i-1
		} else {
			return 0, false
		}
	}
	if scale < 0 || scale > decimals {
		return 0, false
	}
	return billionths * billionthsIn[scale], true
}

// billionthsIn gives the worth of the last digit of a number with so many decimals.
var billionthsIn = [...]uint64{1e9, 1e8, 1e7, 1e6, 1e5, 1e4, 1e3, 100, 10, 1}

func syntaxError(text []byte) error {
	switch {
	case len(text) == 0:
		return errEmpty
	case bytes.IndexByte(text, ',') >= 0:
		return errComma
	default:
		return errSyntax
	}
}

// Add returns a+b.
func (a Amount) Add(b Amount) Amount {
	lo, carry := bits.Add64(a.lo, b.lo, 0)
	return Amount{a.hi + b.hi + carry, lo}
}

// IsZero reports whether a is 0.
func (a Amount) IsZero() bool { return a == Amount{} }

// AppendDecimal appends a with at least two decimals and no further trailing
// zeros: 150.00, 0.125, -3.50.
func (a Amount) AppendDecimal(dst []byte) []byte {
	if a.negative() {
		dst = append(dst, '-')
	}
	whole, billionths := a.magnitude().divide(unit)
	dst = whole.appendInteger(dst)
	dst = appendNineDigits(append(dst, '.'), billionths)
	for shortest := len(dst) - decimals + 2; len(dst) > shortest && dst[len(dst)-1] == '0'; {
		dst = dst[:len(dst)-1]
	}
	return dst
}

// String is the text that AppendDecimal appends.
func (a Amount) String() string { return string(a.AppendDecimal(nil)) }

func (a Amount) negative() bool { return int64(a.hi) < 0 }

func (a Amount) negatedIf(negate bool) Amount {
	if !negate {
		return a
	}
	return Amount{^a.hi, ^a.lo}.Add(Amount{lo: 1})
}

func (a Amount) magnitude() uint128 { return uint128(a.negatedIf(a.negative())) }

// uint128 is unsigned, so it holds the magnitude of the least Amount too.
type uint128 struct{ hi, lo uint64 }

func (u uint128) divide(by uint64) (quotient uint128, remainder uint64) {
	lo, remainder := bits.Div64(u.hi%by, u.lo, by)
	return uint128{u.hi / by, lo}, remainder
}

func (u uint128) appendInteger(dst []byte) []byte {
	if u.hi == 0 {
		return strconv.AppendUint(dst, u.lo, 10)
	}
	leading, last := u.divide(unit)
	return appendNineDigits(leading.appendInteger(dst), last)
}

func appendNineDigits(dst []byte, v uint64) []byte {
	var digits [decimals]byte
	for i := len(digits) - 1; i >= 0; i-- {
		digits[i], v = '0'+byte(v%10), v/10
	}
	return append(dst, digits[:]...)
}
