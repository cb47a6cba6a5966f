package verdict

import (
	"slices"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/wire"
)

// Buffer holds the verdicts that a shard will send with its next frame: its counters, and the records that go to
// side outputs by way of the merger. A payload starts with one of the two kinds, which are the workload's to number.
type Buffer struct {
	CountersKind, SideKind byte
	// Counters are those since the last Reset.
	Counters control.Counters

	sides   [][]byte
	bytes   int
	scratch []byte
}

// Divert sends a record to a side output. The merger reads the payload with ReadSide.
func (b *Buffer) Divert(output int, origin *engine.Origin, record *engine.Record) {
	b.addSide(append(AppendPosition(wire.AppendUint([]byte{b.SideKind}, output), origin, record), record.Payload...))
}

// ReadSide reads what follows SideKind, and leaves the reader at the payload that the shard received.
func ReadSide(in *wire.Reader) (output int, at Position) { return int(in.Uint()), ReadPosition(in) }

func (b *Buffer) addSide(payload []byte) {
	b.sides = append(b.sides, payload)
	b.bytes += len(payload)
}

// Bytes returns about how much Each would emit.
func (b *Buffer) Bytes() int { return b.bytes + int(min(b.Counters.Records, 1)) }

// Each emits the counters, which the merger reads with AddCounters, and then the diverted records.
func (b *Buffer) Each(emit func(payload []byte)) {
	if b.Counters.Records > 0 {
		b.scratch = AppendCounters(append(b.scratch[:0], b.CountersKind), b.Counters)
		emit(b.scratch)
	}
	for _, side := range b.sides {
		emit(side)
	}
}

// Reset empties the buffer.
func (b *Buffer) Reset() { b.Counters, b.sides, b.bytes = control.Counters{}, nil, 0 }

// Restore takes back a payload of Each.
func (b *Buffer) Restore(payload []byte) error {
	in := wire.NewReader(payload)
	switch kind := in.Uint(); kind {
	case int64(b.CountersKind):
		AddCounters(&b.Counters, &in)
	case int64(b.SideKind):
		b.addSide(slices.Clone(payload))
	default:
		in.Fail()
	}
	return in.Err()
}
