package expr

import (
	"fmt"
	"math/big"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/decls"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/ext"

	"tidemark.dev/tidemark/runtime/decode"
)

const (
	errZero     failure = "divides by zero"
	errTwoTexts failure = "has numbers as text on both sides of an operator: put decimal() around one to calculate, or use join for text"
)

type operator struct {
	apply  func(e *Evaluator, a, b ref.Val) ref.Val
	result *cel.Type
}

var exactOperators = map[string]operator{
	operators.Add:           {(*Evaluator).add, cel.DynType},
	operators.Subtract:      {(*Evaluator).subtract, cel.DynType},
	operators.Multiply:      {func(e *Evaluator, a, b ref.Val) ref.Val { return e.calculate((*big.Rat).Mul, a, b) }, cel.DynType},
	operators.Divide:        {dividing((*big.Rat).Quo), cel.DynType},
	operators.Modulo:        {dividing(remainder), cel.DynType},
	operators.Equals:        {func(e *Evaluator, a, b ref.Val) ref.Val { return types.Bool(e.equal(a, b)) }, cel.BoolType},
	operators.NotEquals:     {func(e *Evaluator, a, b ref.Val) ref.Val { return types.Bool(!e.equal(a, b)) }, cel.BoolType},
	operators.In:            {(*Evaluator).in, cel.BoolType},
	operators.Less:          {ordering(-1, -1), cel.BoolType},
	operators.LessEquals:    {ordering(-1, 0), cel.BoolType},
	operators.Greater:       {ordering(1, 1), cel.BoolType},
	operators.GreaterEquals: {ordering(0, 1), cel.BoolType},
}

func exact(operator string) string { return "exact" + operator }

// environment binds the functions to e, since how they read text as a number depends on the record at hand.
func (e *Evaluator) environment() (*cel.Env, error) {
	one, two := []*cel.Type{cel.DynType}, []*cel.Type{cel.DynType, cel.DynType}
	options := []cel.EnvOption{
		ext.Strings(),
		cel.Function("decimal", cel.Overload("decimal", one, cel.DynType, cel.UnaryBinding(e.number))),
		cel.Function("round", cel.Overload("round", []*cel.Type{cel.DynType, cel.IntType}, cel.DynType, cel.BinaryBinding(e.round))),
		cel.Function("sum", cel.MemberOverload("sum", []*cel.Type{cel.ListType(cel.DynType)}, cel.DynType, cel.UnaryBinding(e.sum))),
		cel.Function("string", cel.Overload("decimal_to_string", []*cel.Type{numberType}, cel.StringType,
			cel.UnaryBinding(func(v ref.Val) ref.Val { return types.String(v.(number).text()) }))),
		cel.Function("int", cel.Overload("decimal_to_int", []*cel.Type{numberType}, cel.IntType, cel.UnaryBinding(toInt))),
		cel.Function(exact(operators.Index), cel.Overload("to_index", one, cel.DynType, cel.UnaryBinding(toIndex))),
	}
	for name, op := range exactOperators {
		options = append(options, cel.Function(exact(name), decls.DisableTypeGuards(true),
			cel.Overload(exact(name), two, op.result, cel.BinaryBinding(func(a, b ref.Val) ref.Val { return op.apply(e, a, b) }))))
	}
	return cel.NewEnv(options...)
}

// number returns a number or an error. Text that holds a number will do, because CSV has no other kind.
func (e *Evaluator) number(v ref.Val) ref.Val {
	if isNumber(v) || types.IsError(v) {
		return asNumber(v)
	}
	text, ok := v.(types.String)
	if !ok {
		return types.WrapErr(errNotNumber)
	}
	numeral, err := decode.Value{Kind: decode.String, Cell: e.cell, Bytes: []byte(text)}.Numeral()
	if err != nil {
		e.blocked = fmt.Errorf("reads a number that %w", err)
	}
	return parseNumber(numeral)
}

// numbers returns two numbers, or the error of one.
func (e *Evaluator) numbers(a, b ref.Val) (x, y number, failed ref.Val) {
	a, b = e.number(a), e.number(b)
	x, ok := a.(number)
	if !ok {
		return x, y, a
	}
	if y, ok = b.(number); !ok {
		return x, y, b
	}
	return x, y, nil
}

func (e *Evaluator) calculate(op func(z, x, y *big.Rat) *big.Rat, a, b ref.Val) ref.Val {
	x, y, failed := e.numbers(a, b)
	if failed != nil {
		return failed
	}
	return bounded(op(new(big.Rat), x.Rat, y.Rat))
}

// numerals reports whether both are text that holds a number, for which + and < have two meanings.
func (e *Evaluator) numerals(a, b ref.Val) bool {
	if a.Type() != types.StringType || b.Type() != types.StringType {
		return false
	}
	blocked := e.blocked
	numeral := func(v ref.Val) bool {
		e.blocked = nil
		return !types.IsError(e.number(v)) || e.blocked != nil
	}
	both := numeral(a) && numeral(b)
	e.blocked = blocked
	return both
}

func (e *Evaluator) add(a, b ref.Val) ref.Val {
	if e.numerals(a, b) {
		return types.WrapErr(errTwoTexts)
	}
	if adder, ok := a.(traits.Adder); ok && !isNumber(a) && !isNumber(b) {
		return adder.Add(b)
	}
	return e.calculate((*big.Rat).Add, a, b)
}

func (e *Evaluator) subtract(a, b ref.Val) ref.Val {
	if time, ok := a.(traits.Subtractor); ok && !isNumber(a) {
		return time.Subtract(b)
	}
	return e.calculate((*big.Rat).Sub, a, b)
}

func dividing(op func(z, x, y *big.Rat) *big.Rat) func(e *Evaluator, a, b ref.Val) ref.Val {
	return func(e *Evaluator, a, b ref.Val) ref.Val {
		b = e.number(b)
		if divisor, ok := b.(number); ok && divisor.Sign() == 0 {
			return types.WrapErr(errZero)
		}
		return e.calculate(op, a, b)
	}
}

func remainder(z, x, y *big.Rat) *big.Rat {
	z.SetInt(number{z.Quo(x, y)}.truncated())
	return z.Sub(x, z.Mul(z, y))
}

func (e *Evaluator) equal(a, b ref.Val) bool {
	if isNumber(a) || isNumber(b) {
		x, y, failed := e.numbers(a, b)
		return failed == nil && x.Cmp(y.Rat) == 0
	}
	if a.Type() == types.BoolType || b.Type() == types.BoolType {
		x, isX := truth(a)
		y, isY := truth(b)
		return isX && isY && x == y
	}
	return types.Equal(a, b) == types.True
}

// truth also reads true and false as text, in either case.
func truth(v ref.Val) (holds, ok bool) {
	switch v := v.(type) {
	case types.Bool:
		return bool(v), true
	case types.String:
		holds = strings.EqualFold(string(v), "true")
		return holds, holds || strings.EqualFold(string(v), "false")
	}
	return false, false
}

func (e *Evaluator) in(item, collection ref.Val) ref.Val {
	switch collection := collection.(type) {
	case traits.Lister:
		for each := collection.Iterator(); each.HasNext() == types.True; {
			if e.equal(item, each.Next()) {
				return types.True
			}
		}
		return types.False
	case traits.Mapper:
		return collection.Contains(item)
	}
	return types.WrapErr(errType)
}

// ordering returns the operator that holds when a comparison gives from least to most.
func ordering(least, most types.Int) func(e *Evaluator, a, b ref.Val) ref.Val {
	return func(e *Evaluator, a, b ref.Val) ref.Val {
		var compared ref.Val
		if comparer, ok := a.(traits.Comparer); e.numerals(a, b) {
			return types.WrapErr(errTwoTexts)
		} else if ok && !isNumber(a) && !isNumber(b) {
			compared = comparer.Compare(b)
		} else if x, y, failed := e.numbers(a, b); failed != nil {
			return failed
		} else {
			compared = types.Int(x.Cmp(y.Rat))
		}
		if order, ok := compared.(types.Int); ok {
			return types.Bool(least <= order && order <= most)
		}
		return compared
	}
}

func (e *Evaluator) round(v, decimals ref.Val) ref.Val {
	v = e.number(v)
	n, ok := v.(number)
	if !ok {
		return v
	}
	if count := decimals.(types.Int); count >= 0 && count <= maxDigits {
		return n.rounded(int64(count))
	}
	return types.WrapErr(errHuge)
}

func (e *Evaluator) sum(list ref.Val) ref.Val {
	total := asNumber(types.IntZero)
	for each := list.(traits.Lister).Iterator(); each.HasNext() == types.True && !types.IsError(total); {
		total = e.calculate((*big.Rat).Add, total, each.Next())
	}
	return total
}

func toInt(v ref.Val) ref.Val {
	if whole := v.(number).truncated(); whole.IsInt64() {
		return types.Int(whole.Int64())
	}
	return types.WrapErr(errHuge)
}

// toIndex lets a whole number index a list.
func toIndex(v ref.Val) ref.Val {
	if n, ok := v.(number); ok && n.IsInt() {
		return toInt(n)
	}
	return v
}
