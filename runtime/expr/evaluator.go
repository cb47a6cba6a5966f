package expr

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"

	"tidemark.dev/tidemark/runtime/decode"
)

// maxCost is in CEL's units, about one for each step. It counts no time, so every reader agrees on it.
const maxCost = 100_000

// failure is an error of this package. Unlike CEL's own, it never quotes the record.
type failure string

func (f failure) Error() string { return string(f) }

const (
	errType      failure = "meets a value of the wrong type or form, or a key or an index that is not there"
	errCondition failure = "gives neither true nor false"
	errCost      failure = "takes more than 100000 steps on this record"
)

// Evaluator runs an Expression. It is for one goroutine.
type Evaluator struct {
	*Expression
	program cel.Program
	// values are the inputs of the record at hand, and converted those that have been asked for.
	values    []decode.Value
	converted []ref.Val
	// cell says how the record's file spells numbers, and blocked that one of them was ambiguous.
	cell    decode.Cell
	blocked error
	result  []byte
}

// NewEvaluator prepares an expression for one goroutine.
func (x *Expression) NewEvaluator() (*Evaluator, error) {
	e := &Evaluator{Expression: x, converted: make([]ref.Val, len(x.Inputs))}
	env, err := e.environment()
	if err != nil {
		return nil, err
	}
	options := []cel.ProgramOption{cel.OptimizeRegex(interpreter.MatchesRegexOptimization)}
	// Counting is slow, and without a loop the length of the expression bounds the steps.
	if x.loops {
		options = append(options, cel.CostTracking(costs{}), cel.CostLimit(maxCost))
	}
	e.program, err = env.Program(x.tree, options...)
	return e, err
}

// Holds evaluates a condition on one value for each of Inputs.
func (e *Evaluator) Holds(values []decode.Value) (bool, error) {
	result, err := e.run(values)
	if err != nil {
		return false, err
	}
	holds, ok := truth(result)
	if !ok {
		return false, e.withAbsent(errCondition)
	}
	return holds, nil
}

// Value evaluates the expression on one value for each of Inputs. The result is valid until the next call.
func (e *Evaluator) Value(values []decode.Value) (decode.Value, error) {
	result, err := e.run(values)
	if err != nil {
		return decode.Value{}, err
	}
	value, err := fromCEL(e.result[:0], result)
	if e.result = value.Bytes; value.Kind == decode.String {
		value.Cell = e.cell
	}
	return value, err
}

func (e *Evaluator) run(values []decode.Value) (ref.Val, error) {
	e.values, e.cell, e.blocked = values, 0, nil
	for i := range e.converted {
		e.converted[i], e.cell = nil, e.cell|values[i].Cell
	}
	result, _, err := e.program.Eval((*inputs)(e))
	if e.blocked != nil {
		return nil, e.blocked
	}
	if err == nil {
		return result, nil
	}
	if _, cancelled := errors.AsType[interpreter.EvalCancelledError](err); cancelled {
		return nil, errCost
	}
	own, ok := errors.AsType[failure](err)
	if !ok {
		own = errType
	}
	return nil, e.withAbsent(own)
}

// withAbsent adds the likeliest cause of a failure.
func (e *Evaluator) withAbsent(err failure) error {
	var absent []string
	for i, input := range e.Inputs {
		if e.converted[i] == types.NullValue && !input.Tested {
			absent = append(absent, input.Written)
		}
	}
	if len(absent) == 0 {
		return err
	}
	return fmt.Errorf("%w; the record lacks %s", err, strings.Join(absent, " and "))
}

// inputs is an Evaluator as CEL's source of variables.
type inputs Evaluator

func (in *inputs) Parent() interpreter.Activation { return nil }

func (in *inputs) ResolveName(name string) (any, bool) {
	index, err := strconv.Atoi(name[1:])
	if err != nil || name[0] != '#' {
		return nil, false
	}
	if in.converted[index] == nil {
		in.converted[index] = toCEL(in.values[index])
	}
	return in.converted[index], true
}

// costs prices the calls that CEL cannot: the exact operators, and functions whose overload is picked at run time.
type costs struct{}

func (costs) CallCost(function, _ string, args []ref.Val, _ ref.Val) *uint64 {
	cost := uint64(1)
	for _, arg := range args {
		switch arg := arg.(type) {
		case types.String:
			cost += uint64(len(arg)) / 10
		case traits.Sizer:
			// A loop adds each result to a list, which takes no longer as the list grows.
			if size, ok := arg.Size().(types.Int); ok && function != exact(operators.Add) && function != "size" {
				cost += uint64(size)
			}
		}
	}
	return &cost
}
