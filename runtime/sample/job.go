package sample

import (
	"errors"
	"time"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/event"
)

// AmountField is the name of the field that event.Rules.Amount reads.
const AmountField = "fields.amount"

// ErrEmpty says that there was nothing to look at.
var ErrEmpty = errors.New("the sample holds no record")

// Job is a manifest to try on a sample.
type Job struct {
	Config   *control.Config
	Workload engine.Workload
	Format   decode.Format
	Sample   Sample
	// Files says that the records' offsets are line numbers.
	Files bool
	// Limit is the most records to look at, or 0 for all.
	Limit int64
	// Now is the wall clock. No record can have arrived later.
	Now time.Time
}

// NewParser returns the workload's parser, and the reader that shows what that made of each record.
func (j Job) NewParser() (engine.Parser, *event.Reader, error) {
	parser, err := j.Workload.NewParser(j.Format)
	if err != nil {
		return nil, nil, err
	}
	shows, ok := parser.(event.Parser)
	if !ok {
		return nil, nil, errors.New("this kind of pipeline cannot be tried on a sample")
	}
	return parser, shows.Reader(), nil
}
