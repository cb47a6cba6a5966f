// Package expr evaluates the CEL of filters and derived fields.
//
// It departs from standard CEL in two ways. A field is read by its path, so one that is missing is null. And the
// operators work on exact numbers of one type, so no float ever holds money.
package expr

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/go-faster/jx"
	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/types"
)

// roots maps each variable to the start of the paths below it.
var roots = map[string]string{"event": "", "key": "$key", "headers": "$headers"}

// Input is a field that an expression reads.
type Input struct {
	// Path is as a spec would write it, and Written as the expression does.
	Path, Written string
	// Tested says that the expression asks whether the field is there.
	Tested bool
}

// Expression is checked CEL. It is safe for concurrent use.
type Expression struct {
	Inputs []Input
	tree   *cel.Ast
	loops  bool
}

// Compile checks an expression. A condition must be able to give a boolean.
func Compile(text string, condition bool) (*Expression, error) {
	env, err := new(Evaluator).environment()
	if err != nil {
		return nil, err
	}
	tree, issues := env.Parse(text)
	if issues.Err() != nil {
		return nil, explain(issues)
	}
	r := rewriter{Expression: new(Expression), make: ast.NewExprFactory(), lastID: ast.MaxID(tree.NativeRep())}
	if r.rewrite(ast.NavigateAST(tree.NativeRep())); r.err != nil {
		return nil, r.err
	}
	var variables []cel.EnvOption
	for i := range r.Inputs {
		variables = append(variables, cel.Variable(variable(i), cel.DynType))
	}
	if env, err = env.Extend(variables...); err != nil {
		return nil, err
	}
	if r.tree, issues = env.Check(tree); issues.Err() != nil {
		return nil, explain(issues)
	}
	if kind := r.tree.OutputType().Kind(); condition && kind != types.BoolKind && kind != types.DynKind {
		return nil, fmt.Errorf("gives a %s, not true or false", r.tree.OutputType())
	}
	_, err = r.NewEvaluator()
	return r.Expression, err
}

func explain(issues *cel.Issues) error {
	first := issues.Errors()[0]
	message := strings.TrimSuffix(first.Message, " (in container '')")
	if strings.HasPrefix(message, "undeclared reference") {
		message += "; a field is written event.NAME, and text is put in quotes"
	}
	return fmt.Errorf("line %d, column %d: %s", first.Location.Line(), first.Location.Column()+1, message)
}

// variable names an input in a way that no expression can.
func variable(index int) string { return "#" + strconv.Itoa(index) }

// rewriter turns each field into a variable, and each operator into its exact counterpart.
type rewriter struct {
	*Expression
	make   ast.ExprFactory
	lastID int64
	err    error
}

func (r *rewriter) id() int64 {
	r.lastID++
	return r.lastID
}

func (r *rewriter) rewrite(e ast.NavigableExpr) {
	if input, ok := field(e); ok {
		r.bind(e, input)
		return
	}
	for _, child := range e.Children() {
		r.rewrite(child)
	}
	if e.Kind() == ast.ComprehensionKind {
		loop := e.AsComprehension()
		if _, taken := roots[loop.IterVar()]; taken {
			r.err = fmt.Errorf("a loop cannot call its variable %s", loop.IterVar())
		} else if loop.IterRange().Kind() == ast.MapKind {
			r.err = errors.New("a loop over a map that is written out has no fixed order; use a list")
		}
		r.loops = true
	}
	if e.Kind() != ast.CallKind {
		return
	}
	call := e.AsCall()
	name, args := call.FunctionName(), call.Args()
	// These two multiply sizes, and would run out of memory before their cost was counted.
	if (name == "replace" || name == "join") && len(args) > 0 && args[min(len(args), 2)-1].Kind() != ast.LiteralKind {
		r.err = fmt.Errorf("%s can only insert text that is written in the expression", name)
	}
	if _, ok := exactOperators[name]; ok {
		e.SetKindCase(r.make.NewCall(e.ID(), exact(name), args...))
	} else if name == operators.Index {
		e.SetKindCase(r.make.NewCall(e.ID(), name, args[0], r.make.NewCall(r.id(), exact(name), args[1])))
	} else if name == operators.Negate {
		e.SetKindCase(r.make.NewCall(e.ID(), exact(operators.Subtract), r.make.NewLiteral(r.id(), types.IntZero), args[0]))
	}
}

func (r *rewriter) bind(e ast.Expr, input Input) {
	if input.Written == "event" || input.Written == "headers" {
		r.err = fmt.Errorf("%[1]s must be followed by a fixed name, as in %[1]s.type or %[1]s[\"a-b\"]", input.Written)
	}
	index := slices.IndexFunc(r.Inputs, func(other Input) bool { return other.Path == input.Path })
	if index < 0 {
		index, r.Inputs = len(r.Inputs), append(r.Inputs, input)
	}
	value := r.make.NewIdent(r.id(), variable(index))
	if input.Tested {
		r.Inputs[index].Tested = true
		value = r.make.NewCall(e.ID(), operators.NotEquals, value, r.make.NewLiteral(r.id(), types.NullValue))
	}
	e.SetKindCase(value)
}

// field reports whether e leads from a variable to a field by fixed keys and indexes alone.
func field(e ast.Expr) (input Input, ok bool) {
	var key string
	switch e.Kind() {
	case ast.IdentKind:
		root, ok := roots[e.AsIdent()]
		return Input{Path: root, Written: e.AsIdent()}, ok
	case ast.SelectKind:
		input, ok = field(e.AsSelect().Operand())
		key, input.Tested = e.AsSelect().FieldName(), e.AsSelect().IsTestOnly()
		input.Written += "." + key
	case ast.CallKind:
		args := e.AsCall().Args()
		if e.AsCall().FunctionName() != operators.Index {
			return input, false
		}
		input, ok = field(args[0])
		switch index := args[1].AsLiteral().(type) {
		case types.Int:
			step := fmt.Sprintf("[%d]", index)
			return Input{Path: input.Path + step, Written: input.Written + step}, ok
		case types.String:
			key = string(index)
			input.Written += "[" + strconv.Quote(key) + "]"
		default:
			return input, false
		}
	default:
		return input, false
	}
	switch {
	case key == "" || strings.ContainsAny(key, `.[]"$`) || key != strings.TrimSpace(key):
		var quoted jx.Writer
		quoted.Str(key)
		input.Path += "[" + quoted.String() + "]"
	case input.Path == "":
		input.Path = key
	default:
		input.Path += "." + key
	}
	return input, ok
}
