package verdict

import (
	"fmt"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/wire"
)

// Tally is the part of a merger's state that every workload has.
type Tally struct {
	counters    control.Counters
	lastInvalid string
}

// Append appends the stored form.
func (t *Tally) Append(dst []byte) []byte {
	return wire.AppendBytes(appendCounters(dst, t.counters), t.lastInvalid)
}

// ReadTally reads what Append wrote.
func ReadTally(in *wire.Reader) (t Tally) {
	addCounters(&t.counters, in)
	t.lastInvalid = string(in.Bytes())
	return t
}

// Totals returns those that every workload has.
func (t *Tally) Totals() control.Totals {
	return control.Totals{Counters: t.counters, LastInvalid: t.lastInvalid}
}

// Clerk is the part of an engine.MergerLogic that every workload has: it adds up the shards' counters and writes
// the side outputs.
type Clerk struct {
	Origin engine.Origin
	Tally  *Tally
	// Outputs is how many the workload has.
	Outputs int
	// Combine takes a payload of one of the workload's own kinds, or fails the reader.
	Combine func(kind int64, in *wire.Reader, settled bool, out *engine.Output) error
	// AppendFields reads an event, and appends its fields of a side output's row, each after a comma.
	AppendFields func(dst []byte, in *wire.Reader) []byte

	in     wire.Reader
	fields []byte
}

// Apply implements engine.MergerLogic.
func (c *Clerk) Apply(records []engine.Record, out *engine.Output) error {
	for _, record := range records {
		c.in = wire.NewReader(record.Payload)
		switch kind := c.in.Uint(); kind {
		case KindCounters:
			addCounters(&c.Tally.counters, &c.in)
		case KindSide:
			c.divert(&c.in, record.Settled, out)
		default:
			if err := c.Combine(kind, &c.in, record.Settled, out); err != nil {
				return err
			}
		}
		if err := c.in.Err(); err != nil {
			return fmt.Errorf("decode a shard's payload: %w", err)
		}
	}
	return nil
}

// divert writes a record to its side output, unless the sinks have it already.
func (c *Clerk) divert(in *wire.Reader, settled bool, out *engine.Output) {
	output, at := in.Uint(), readPosition(in)
	kind, headers := ReadKind(in)
	switch {
	case output == 0 || output >= int64(c.Outputs):
		in.Fail()
	case kind == KindEvent:
		c.fields = c.AppendFields(c.fields[:0], in)
	case kind == KindInvalid:
		invalid := ReadInvalid(in)
		c.fields, c.Tally.lastInvalid = invalid.appendFields(c.fields[:0]), string(invalid.Reason)
	default:
		in.Fail()
	}
	if in.Err() == nil && !settled {
		addRow(out, int(output), &c.Origin, at, c.fields)
		out.SetHeaders(headers)
	}
}
