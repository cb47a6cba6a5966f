package manifest

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// explain words one of the errors. It never quotes a value, which may be a credential put in the wrong place.
func explain(schema *structural.Structural, errs field.ErrorList) error {
	if len(errs) == 0 {
		return nil
	}
	// The deepest field is the cause, and errors on its parents may only follow from it.
	first := slices.MinFunc(errs, func(a, b *field.Error) int {
		return cmp.Or(strings.Count(b.Field, ".")-strings.Count(a.Field, "."), cmp.Compare(a.Field, b.Field))
	})
	detail := first.Detail
	if _, rest, found := strings.Cut(detail, " in body "); found {
		detail = rest
	}
	node := lookUp(schema, first.Field)
	switch {
	case first.Type == field.ErrorTypeRequired:
		detail = "is required"
	case first.Type == field.ErrorTypeDuplicate:
		detail = "repeats an earlier item"
	case first.Type == field.ErrorTypeTypeInvalid && node != nil && node.Type == "string":
		detail, _, _ = strings.Cut(detail, ": ")
		if len(node.XValidations) > 0 {
			detail = node.XValidations[0].Message
		}
	}
	if first.Field == (*field.Path)(nil).String() {
		return errors.New(detail)
	}
	return fmt.Errorf("%s: %s", first.Field, detail)
}

// lookUp returns the schema at a path such as spec.sinks[0].kafka, or nil.
func lookUp(schema *structural.Structural, path string) *structural.Structural {
	for step := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		name, _, indexed := strings.Cut(step, "[")
		property, found := schema.Properties[name]
		if !found {
			return nil
		}
		if schema = &property; indexed && property.Items != nil {
			schema = property.Items
		}
	}
	return schema
}

// unknownField suggests a sibling with a similar name, or else the places where the name is known.
func unknownField(schema *structural.Structural, path string) error {
	dot := strings.LastIndex(path, ".")
	name := path[dot+1:]
	var siblings []string
	if parent := lookUp(schema, path[:max(dot, 0)]); parent != nil {
		siblings = slices.Sorted(maps.Keys(parent.Properties))
	}
	if len(siblings) == 0 {
		return fmt.Errorf("%s: unknown field", path)
	}
	from := func(sibling string) int { return distance(strings.ToLower(name), strings.ToLower(sibling)) }
	nearest := slices.MinFunc(siblings, func(a, b string) int { return from(a) - from(b) })
	if from(nearest) <= max(1, len(nearest)/3) {
		return fmt.Errorf("%s: unknown field; did you mean %s?", path, nearest)
	}
	if places := placesOf(schema, "", name); len(places) == 1 {
		return fmt.Errorf("%s: unknown field; did you mean %s?", path, places[0])
	}
	return fmt.Errorf("%s: unknown field; the fields here are %s", path, strings.Join(siblings, ", "))
}

func placesOf(schema *structural.Structural, prefix, name string) (places []string) {
	for key, property := range schema.Properties {
		if key == name {
			places = append(places, prefix+key)
		}
		places = append(places, placesOf(&property, prefix+key+".", name)...)
	}
	return places
}

// distance is the Levenshtein distance.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
