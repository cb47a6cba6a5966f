package preview

import (
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/event"
	"tidemark.dev/tidemark/runtime/sample"
)

// Field says how often a path of the manifest leads to a value.
type Field struct {
	Name     string `json:"name"`
	Path     string `json:"path"`
	Optional bool   `json:"optional,omitempty"`
	// Found counts the records that have it, of those that are not filtered.
	Found int64 `json:"found"`
}

// probes read each field alone. The parser stops at a record's first fault, and would reveal wrong paths one by one.
type probes struct {
	fields  []Field
	readers []*event.Reader
}

func newProbes(job sample.Job, fields []event.Field) (p probes, _ error) {
	for _, field := range fields {
		rules, err := event.New(event.Alone(field, job.Config.Pipeline().Input))
		if err != nil {
			return p, err
		}
		reader, err := rules.NewReader(job.Format)
		if err != nil {
			return p, err
		}
		p.fields, p.readers = append(p.fields, Field{Name: field.Name, Path: field.Path, Optional: field.Optional}), append(p.readers, reader)
	}
	return p, nil
}

func (p probes) look(record *decode.Record, now int64) []bool {
	has := make([]bool, len(p.readers))
	for i, reader := range p.readers {
		e, err := reader.Read(record, now)
		has[i] = err == nil && e.Verdict == event.Valid && !e.Values[0].Absent()
	}
	return has
}

func (p probes) count(has []bool) {
	for i, found := range has {
		if found {
			p.fields[i].Found++
		}
	}
}
