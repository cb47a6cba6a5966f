package verdict

import (
	"fmt"
	"slices"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/dedup"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/runtime/wire"
)

// Buffer is what a workload's shard will send with its next frame, in payloads of its own kinds.
type Buffer interface {
	// Bytes returns about how much Each would emit.
	Bytes() int
	Each(emit func(payload []byte))
	Reset()
	// Restore takes back a payload of Each, or fails the reader.
	Restore(kind int64, in *wire.Reader)
}

// Judge is the part of an engine.ShardLogic that every workload has: the IDs that it has seen, the time through
// which events are too late, the counters, and the records on their way to side outputs.
type Judge struct {
	Origin engine.Origin
	Timing engine.Timing
	// Retention is how long after the watermark has passed its entry an ID is remembered.
	Retention int64
	// Invalid is the number of that output.
	Invalid int
	// Once says that a record gets one row in its life, so a replay sends no settled one to a side output.
	Once bool
	Own  Buffer

	// Neither time ever decreases, so an edit of lateness or retention reopens nothing.
	ClosedThrough, forgottenThrough int64
	// Counters are those since the last Drain.
	Counters control.Counters

	ids       *dedup.Set
	entries   []dedup.Entry
	seen      []dedup.Verdict
	in        wire.Reader
	sides     [][]byte
	sideBytes int
	scratch   []byte
}

// Open starts from what Save returned, or from nothing. The caller has set the fields up to Own.
func (j *Judge) Open(saved []byte, disk engine.Disk) (err error) {
	j.ClosedThrough, j.forgottenThrough = engine.None, engine.None
	if len(saved) > 0 {
		in := wire.NewReader(saved)
		j.ClosedThrough, j.forgottenThrough = in.Int(), in.Int()
		for len(in.Rest()) > 0 {
			if j.restore(in.Bytes()) != nil {
				in.Fail()
			}
		}
		if err := in.Err(); err != nil {
			return fmt.Errorf("decode a shard's state: %w", err)
		}
	}
	if j.ids, err = dedup.Open(disk.Dir, disk.Files, disk.MemoryBytes); err != nil {
		return err
	}
	j.ids.Forget(j.forgottenThrough)
	return nil
}

func (j *Judge) restore(payload []byte) error {
	in := wire.NewReader(payload)
	switch kind := in.Uint(); kind {
	case KindCounters:
		addCounters(&j.Counters, &in)
	case KindSide:
		j.addSide(slices.Clone(payload))
	default:
		j.Own.Restore(kind, &in)
	}
	return in.Err()
}

// Tables implements engine.Logic.
func (j *Judge) Tables() []statedir.Table { return []statedir.Table{j.ids} }

// Save implements engine.Logic.
func (j *Judge) Save() ([]byte, []statedir.File, error) {
	saved := wire.AppendInt(wire.AppendInt(nil, j.ClosedThrough), j.forgottenThrough)
	j.each(func(payload []byte) { saved = wire.AppendBytes(saved, payload) })
	files, err := j.ids.Flush()
	return saved, files, err
}

// Advance implements engine.ShardLogic.
func (j *Judge) Advance(watermark int64) {
	j.ClosedThrough = max(j.ClosedThrough, j.Timing.ClosedThrough(watermark))
	if watermark != engine.End {
		j.forgottenThrough = max(j.forgottenThrough, watermark-j.Retention)
		j.ids.Forget(j.forgottenThrough)
	}
}

// Sift counts the records and disposes of those that are invalid or filtered, which never enter the state.
// It has read decode each event and, if the workload deduplicates, Note it. It returns a verdict for each event,
// which the caller must count. dismissed, if not nil, is told of the other records.
func (j *Judge) Sift(records []engine.Record, read func(*engine.Record, *wire.Reader), dismissed func(record *engine.Record, kind int64)) ([]dedup.Verdict, error) {
	j.entries, j.seen = j.entries[:0], j.seen[:0]
	for i := range records {
		record := &records[i]
		j.in = wire.NewReader(record.Payload)
		kind, _ := ReadKind(&j.in)
		switch kind {
		case KindEvent:
			read(record, &j.in)
			j.seen = append(j.seen, dedup.New)
		case KindInvalid:
			j.Counters.Invalid++
			j.Divert(j.Invalid, record)
		case KindFiltered:
			j.Counters.Filtered++
		default:
			j.in.Fail()
		}
		if err := j.in.Err(); err != nil {
			return nil, fmt.Errorf("decode a reader's payload: %w", err)
		} else if kind != KindEvent && dismissed != nil {
			dismissed(record, kind)
		}
	}
	j.Counters.Records += int64(len(records))
	return j.seen, j.ids.Observe(j.entries, j.seen[:len(j.entries)])
}

// Note has Sift look up the event that is being read. All are looked up at once, so that their cache misses overlap.
func (j *Judge) Note(entry dedup.Entry) { j.entries = append(j.entries, entry) }

// Divert sends a record to a side output, by way of the merger's Clerk.
func (j *Judge) Divert(output int, record *engine.Record) {
	if j.Once && record.Settled {
		return
	}
	j.addSide(append(appendPosition(wire.AppendUint([]byte{KindSide}, output), &j.Origin, record), record.Payload...))
}

func (j *Judge) addSide(payload []byte) {
	j.sides = append(j.sides, payload)
	j.sideBytes += len(payload)
}

// Buffered implements engine.ShardLogic.
func (j *Judge) Buffered() int { return j.Own.Bytes() + j.sideBytes + int(min(j.Counters.Records, 1)) }

func (j *Judge) each(emit func(payload []byte)) {
	if j.Counters.Records > 0 {
		j.scratch = appendCounters(append(j.scratch[:0], KindCounters), j.Counters)
		emit(j.scratch)
	}
	for _, side := range j.sides {
		emit(side)
	}
	j.Own.Each(emit)
}

// Drain implements engine.ShardLogic.
func (j *Judge) Drain(emit func(payload []byte)) {
	j.each(emit)
	j.Counters, j.sides, j.sideBytes = control.Counters{}, nil, 0
	j.Own.Reset()
}
