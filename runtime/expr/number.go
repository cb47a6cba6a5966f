package expr

import (
	"math/big"
	"reflect"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"

	"tidemark.dev/tidemark/runtime/money/decimal"
)

const (
	// maxDigits bounds a number that is read, and maxBits one that is worked out, so that every step is quick.
	maxDigits = 100
	maxBits   = 4096
	// endlessDecimals is how much of a fraction such as 1/3 is written out.
	endlessDecimals = 30

	errNotNumber failure = "calculates with a value that is not a number"
	errHuge      failure = "meets a number of too many digits"
)

var numberType = cel.OpaqueType("decimal")

// number is an exact fraction. It does not change once made.
type number struct{ *big.Rat }

func (n number) Type() ref.Type { return numberType }
func (n number) Value() any     { return n.Rat }

func (n number) ConvertToNative(reflect.Type) (any, error) { return nil, errType }

func (n number) ConvertToType(to ref.Type) ref.Val {
	if to == types.TypeType {
		return numberType
	}
	return types.WrapErr(errType)
}

func (n number) Equal(other ref.Val) ref.Val {
	m, ok := asNumber(other).(number)
	return types.Bool(ok && n.Cmp(m.Rat) == 0)
}

func (n number) text() string {
	decimals, ends := n.FloatPrec()
	if !ends {
		decimals = endlessDecimals
	}
	return n.FloatString(decimals)
}

func bounded(r *big.Rat) ref.Val {
	if r.Num().BitLen()+r.Denom().BitLen() > maxBits {
		return types.WrapErr(errHuge)
	}
	return number{r}
}

func parseNumber(text []byte) ref.Val {
	var n decimal.Number
	if !n.Parse(text) {
		return types.WrapErr(errNotNumber)
	}
	if max(n.Len(), n.Point, -n.Point) > maxDigits {
		return types.WrapErr(errHuge)
	}
	r := new(big.Rat)
	if decimals := max(n.Len()-n.Point, 0); max(n.Point, 0)+decimals > 18 {
		r.SetString(string(n.AppendPlain(nil))) // It is a number.
	} else {
		denominator := int64(1)
		for range decimals {
			denominator *= 10
		}
		if r.SetFrac64(int64(n.Digits(0, n.Point+decimals)), denominator); n.Negative {
			r.Neg(r)
		}
	}
	return number{r}
}

// asNumber converts CEL's own numbers, which literals and functions such as size give, and leaves all else.
// A double becomes the shortest decimal that gives it, which is the literal as it was written.
func asNumber(v ref.Val) ref.Val {
	switch v := v.(type) {
	case types.Int:
		return number{new(big.Rat).SetInt64(int64(v))}
	case types.Uint, types.Double:
		return parseNumber([]byte(v.ConvertToType(types.StringType).(types.String)))
	}
	return v
}

func isNumber(v ref.Val) bool {
	switch v.(type) {
	case number, types.Int, types.Uint, types.Double:
		return true
	}
	return false
}

// rounded rounds half to even.
func (n number) rounded(decimals int64) number {
	unit := new(big.Int).Exp(big.NewInt(10), big.NewInt(decimals), nil)
	units, rest := new(big.Int).DivMod(new(big.Int).Mul(n.Num(), unit), n.Denom(), new(big.Int))
	if half := rest.Lsh(rest, 1).Cmp(n.Denom()); half > 0 || half == 0 && units.Bit(0) == 1 {
		units.Add(units, big.NewInt(1))
	}
	return number{new(big.Rat).SetFrac(units, unit)}
}

// truncated drops the decimals.
func (n number) truncated() *big.Int { return new(big.Int).Quo(n.Num(), n.Denom()) }
