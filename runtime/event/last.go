package event

import "tidemark.dev/tidemark/api/v1alpha1"

// Parser is an engine.Parser that can show what it made of a record.
type Parser interface {
	// Reader returns the reader of its records, for looking at only.
	Reader() *Reader
}

// Last returns the event of the last Read, with any Reject since.
func (r *Reader) Last() *Event { return &r.event }

// Fields describes the first of an event's Values: the workload's own, and then the ID, the times and the rest.
func (r *Rules) Fields() []Field { return r.fields }

// Alone returns the Spec that reads one field of every record, and judges nothing else.
func Alone(field Field, input v1alpha1.Input) Spec {
	return Spec{Input: v1alpha1.Input{Derived: input.Derived}, Fields: []Field{field}}
}
