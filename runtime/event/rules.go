// Package event is the front half of every workload's parser. It decodes a record, works out its ID, route,
// event time and arrival, and says whether it is valid, filtered or invalid.
package event

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The image has no zone files.

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
)

// Field is a path, with the name of the setting that holds it, such as fields.amount.
type Field struct {
	Name, Path string
	// Optional says that a CSV file may lack the column.
	Optional bool
	// Fixed says that state depends on the value, as it does on a dimension or a part of a fingerprint.
	Fixed bool
}

// Spec is what a workload needs of its events. A Field without a path is not read.
type Spec struct {
	Input v1alpha1.Input
	// Watermark gives maxFutureSkew and maxAge. Zero is no limit.
	Watermark v1alpha1.Watermark
	// ID gives way to Input.ID. Key, if set, picks the shard in place of the ID.
	ID, Key       Field
	Time, Arrival Field
	// Fields are the workload's own, in the order of Event.Values.
	Fields []Field
}

// Rules are a checked Spec. They are safe for concurrent use.
type Rules struct {
	spec Spec
	zone *time.Location
	// The limits are in milliseconds.
	maxFutureSkew, maxAge          int64
	errFuture, errOld, errCurrency error

	// fields holds Spec.Fields and then the others. The numbers below are places in it, or unused.
	fields                           []Field
	id, key, time, arrival, currency int
	hashed                           []int
	plan
	// identity reads nothing but the ID and the key, or is nil if these Rules do.
	identity *Rules
}

const (
	unused  = -1
	noLimit = 1 << 62
)

// New checks a Spec. Its error is a fault.InvalidSpec.
func New(spec Spec) (*Rules, error) {
	r, err := compile(spec)
	if err != nil {
		return nil, err
	}
	r.identity, err = compile(Spec{Input: v1alpha1.Input{ID: spec.Input.ID, Derived: spec.Input.Derived}, ID: spec.ID, Key: spec.Key})
	return r, err
}

func compile(spec Spec) (*Rules, error) {
	r := &Rules{spec: spec, fields: slices.Clone(spec.Fields), maxFutureSkew: noLimit, maxAge: noLimit, id: unused, currency: unused}
	if skew := spec.Watermark.MaxFutureSkew.Duration; skew > 0 {
		r.maxFutureSkew, r.errFuture = skew.Milliseconds(), fmt.Errorf("is more than %s (maxFutureSkew) ahead of the event's arrival", skew)
	}
	if age := spec.Watermark.MaxAge.Duration; age > 0 {
		r.maxAge, r.errOld = age.Milliseconds(), fmt.Errorf("is more than %s (maxAge) behind the event's arrival", age)
	}
	if name := spec.Input.TimeZone; name != "" {
		var err error
		if r.zone, err = time.LoadLocation(name); err != nil || r.zone == time.Local {
			return nil, fault.Errorf(fault.InvalidSpec, "spec.input.timeZone: %q is not a zone such as Europe/London or UTC", name)
		}
	}
	spec.ID.Fixed, spec.Key.Fixed = true, true
	if made := spec.Input.ID; made == nil {
		r.id = r.add(spec.ID)
	} else {
		for _, path := range slices.Sorted(slices.Values(made.HashOf)) {
			r.hashed = append(r.hashed, r.add(Field{Name: "input.id.hashOf", Path: path, Fixed: true}))
		}
	}
	r.key, r.time, r.arrival = r.add(spec.Key), r.add(spec.Time), r.add(spec.Arrival)
	if guard := spec.Input.Currency; guard != nil {
		r.currency = r.add(Field{Name: "input.currency.field", Path: guard.Field})
		r.errCurrency = fmt.Errorf("is not %s", guard.Code)
	}
	if err := r.compile(spec.Input, r.fields); err != nil {
		return nil, fault.Errorf(fault.InvalidSpec, "spec.%w", err)
	}
	return r, nil
}

// identifies reports whether a field has a part in the ID or the route.
func (r *Rules) identifies(field int) bool {
	return field == r.id || field == r.key || slices.Contains(r.hashed, field)
}

func (r *Rules) add(field Field) int {
	if field.Path == "" {
		return unused
	}
	r.fields = append(r.fields, field)
	return len(r.fields) - 1
}

// Shape describes what decides routes, IDs and fingerprints, for a workload's Shape. The paths of Fields, Time
// and Arrival are the workload's to describe.
func (r *Rules) Shape() string {
	var shape strings.Builder
	input := r.spec.Input
	switch {
	case input.ID == nil:
		fmt.Fprintf(&shape, "ID %q", r.spec.ID.Path)
	case input.ID.Position:
		shape.WriteString("ID from the position")
	default:
		fmt.Fprintf(&shape, "ID from a hash of %q", slices.Sorted(slices.Values(input.ID.HashOf)))
	}
	if r.key != unused {
		fmt.Fprintf(&shape, ", key %q", r.spec.Key.Path)
	}
	if input.Registry != nil {
		shape.WriteString(", a schema registry")
	}
	if input.TimeZone != "" {
		fmt.Fprintf(&shape, ", time zone %s", input.TimeZone)
	}
	if input.Amount != nil {
		fmt.Fprintf(&shape, ", amounts in %s with scale %d", input.Amount.Encoding, input.Amount.Scale)
	}
	for _, name := range slices.Sorted(maps.Keys(input.Derived)) {
		if slices.ContainsFunc(r.fields, func(f Field) bool { return f.Fixed && derivedName(f.Path) == name }) {
			fmt.Fprintf(&shape, ", %s derived as %q", name, input.Derived[name])
		}
	}
	return shape.String()
}

// Settings describes all else that can change a verdict, for a workload's Settings. It is stored with a run's
// state, so it names each setting and follows no type's layout.
func (r *Rules) Settings() string {
	input, paths := r.spec.Input, make([]string, len(r.fields))
	for i, field := range r.fields {
		paths[i] = field.Path
	}
	settings := fmt.Sprintf("skew %d, age %d, paths %q, filter %q, derived %q", r.maxFutureSkew, r.maxAge, paths, input.Filter, input.Derived)
	if input.Currency != nil {
		settings += ", currency " + input.Currency.Code
	}
	if input.CSV != nil {
		settings += fmt.Sprintf(", decimal mark %q, date order %q", input.CSV.DecimalMark, input.CSV.DateOrder)
	}
	return settings
}
