package event

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/expr"
	"tidemark.dev/tidemark/runtime/files"
)

// origin is the part of a record that a value comes from.
type origin uint8

const (
	fromValue origin = iota
	fromKeyField
	fromKey
	fromHeader
	fromTimestamp
	fromExpression
)

// slot says where one of a record's values is.
type slot struct {
	origin origin
	// index is in plan.paths or plan.keyPaths.
	index  int
	header string
}

// formula is an expression whose inputs are the slots from first on. A derived field's result goes to slot to.
type formula struct {
	*expr.Expression
	first, to int
}

// plan says where in a record each value is. Its slots are the fields', and then the inputs of expressions.
type plan struct {
	slots           []slot
	paths, keyPaths []string
	// required are the paths that a CSV file must have.
	required []string
	derived  []formula
	filter   formula
}

// below returns what follows a root such as $key in a path, as a path.
func below(path, root string) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(path, root)
	return strings.TrimPrefix(rest, "."), ok && (rest == "" || len(rest) > 1 && (rest[0] == '.' || rest[0] == '['))
}

func derivedName(path string) string {
	if name, ok := below(path, "$derived"); ok {
		return name
	}
	return ""
}

func (p *plan) compile(input v1alpha1.Input, fields []Field) (err error) {
	for _, field := range fields {
		if err := p.add(field.Path, !field.Optional); err != nil {
			return fmt.Errorf("%s: %w", field.Name, err)
		}
	}
	expressions := map[string]*expr.Expression{}
	for _, name := range slices.Sorted(maps.Keys(input.Derived)) {
		if expressions[name], err = expr.Compile(string(input.Derived[name]), false); err != nil {
			return fmt.Errorf("input.derived.%s: %w", name, err)
		}
	}
	for i, field := range fields {
		if p.slots[i].origin != fromExpression {
			continue
		}
		name := derivedName(field.Path)
		if expressions[name] == nil {
			return fmt.Errorf("%s: input.derived has no entry %q", field.Name, name)
		}
		f := formula{Expression: expressions[name], to: i}
		if err := p.addInputs(&f, !field.Optional); err != nil {
			return fmt.Errorf("input.derived.%s: %w", name, err)
		}
		p.derived = append(p.derived, f)
	}
	if input.Filter != "" {
		if p.filter.Expression, err = expr.Compile(string(input.Filter), true); err == nil {
			err = p.addInputs(&p.filter, true)
		}
		if err != nil {
			return fmt.Errorf("input.filter: %w", err)
		}
	}
	return nil
}

func (p *plan) addInputs(f *formula, required bool) error {
	f.first = len(p.slots)
	for _, input := range f.Inputs {
		if err := p.add(input.Path, required && !input.Tested); err != nil {
			return err
		}
	}
	return nil
}

func (p *plan) add(path string, required bool) (err error) {
	var s slot
	if rest, ok := below(path, "$key"); ok && rest == "" {
		s.origin = fromKey
	} else if ok {
		s, err = slot{origin: fromKeyField, index: len(p.keyPaths)}, decode.CheckPath(rest)
		p.keyPaths = append(p.keyPaths, rest)
	} else if rest, ok := below(path, "$headers"); ok {
		if s.origin = fromHeader; decode.CheckPath(rest) != nil {
			return errors.New(`a header is written $headers.name or $headers["a.b"]`)
		}
		s.header = decode.FlatName(rest)
	} else if _, ok := below(path, "$derived"); ok {
		s.origin = fromExpression
	} else if path == "$timestamp" {
		s.origin = fromTimestamp
	} else {
		s.index, err = len(p.paths), decode.CheckPath(path)
		if p.paths = append(p.paths, path); required && !slices.Contains(p.required, path) {
			p.required = append(p.required, path)
		}
	}
	p.slots = append(p.slots, s)
	return err
}

// Files returns the options with which to open files of these events.
func (r *Rules) Files() files.Options {
	return files.Options{Columns: r.required, Wanted: r.paths, CSV: r.spec.Input.CSV}
}
