package revenue

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/runtime/dedup"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/runtime/verdict"
	"tidemark.dev/tidemark/runtime/wire"
)

// shard gives each record its verdict, and sums the counted ones until the next flush.
type shard struct {
	*Rules
	origin engine.Origin
	ids    *dedup.Set
	// Neither time ever decreases, so an edit of lateness or retention reopens nothing.
	closedThrough, forgottenThrough int64

	buffer
	purchases []purchase
	entries   []dedup.Entry
	seen      []dedup.Verdict
}

// OpenShard implements engine.Workload.
func (r *Rules) OpenShard(origin engine.Origin, saved []byte, disk engine.Disk) (engine.ShardLogic, error) {
	s := &shard{Rules: r, origin: origin, closedThrough: engine.None, forgottenThrough: engine.None}
	s.groups = map[string]*partial{}
	if saved != nil {
		in := wire.NewReader(saved)
		s.closedThrough, s.forgottenThrough = in.Int(), in.Int()
		for len(in.Rest()) > 0 {
			if s.restore(in.Bytes()) != nil {
				in.Fail()
			}
		}
		if err := in.Err(); err != nil {
			return nil, fmt.Errorf("decode a shard's state: %w", err)
		}
	}
	var err error
	if s.ids, err = dedup.Open(disk.Dir, disk.Files, disk.MemoryBytes); err != nil {
		return nil, err
	}
	s.ids.Forget(s.forgottenThrough)
	return s, nil
}

func (s *shard) Tables() []statedir.Table { return []statedir.Table{s.ids} }

func (s *shard) Save() ([]byte, []statedir.File, error) {
	saved := wire.AppendInt(wire.AppendInt(nil, s.closedThrough), s.forgottenThrough)
	s.each(func(payload []byte) { saved = wire.AppendBytes(saved, payload) })
	files, err := s.ids.Flush()
	return saved, files, err
}

func (s *shard) Advance(watermark int64) {
	s.closedThrough = max(s.closedThrough, s.timing.ClosedThrough(watermark))
	if watermark != engine.End {
		s.forgottenThrough = max(s.forgottenThrough, watermark-s.retention)
		s.ids.Forget(s.forgottenThrough)
	}
}

func (s *shard) Apply(records []engine.Record) error {
	if err := s.deduplicate(records); err != nil {
		return err
	}
	next := 0
	for i := range records {
		switch record := &records[i]; record.Payload[0] {
		case kindPurchase:
			s.judge(record, &s.purchases[next], s.seen[next])
			next++
		case kindInvalid:
			s.counters.Invalid++
			s.divert(Invalid, record)
		case kindFiltered:
			s.counters.Filtered++
		}
	}
	s.counters.Records += int64(len(records))
	return nil
}

// deduplicate decodes the purchases and looks all their IDs up at once. Invalid records never enter the state.
func (s *shard) deduplicate(records []engine.Record) error {
	s.purchases, s.entries = slices.Grow(s.purchases[:0], len(records)), s.entries[:0]
	for i := range records {
		in := wire.NewReader(records[i].Payload)
		if kind := in.Uint(); kind == kindPurchase {
			s.purchases = s.purchases[:len(s.purchases)+1]
			p := &s.purchases[len(s.purchases)-1]
			p.read(&in)
			hash := xxh3.Hash128(p.id)
			s.entries = append(s.entries, dedup.Entry{Hi: hash.Hi, Lo: hash.Lo, Fingerprint: p.fingerprint, Time: p.time + p.delay})
		} else if kind > kindFiltered {
			in.Fail()
		}
		if err := in.Err(); err != nil {
			return fmt.Errorf("decode a reader's payload: %w", err)
		}
	}
	s.seen = slices.Grow(s.seen[:0], len(s.entries))[:len(s.entries)]
	return s.ids.Observe(s.entries, s.seen)
}

func (s *shard) judge(record *engine.Record, p *purchase, seen dedup.Verdict) {
	closedEarlier := p.time < s.origin.ClosedThrough
	start := engine.Floor(p.time, s.timing.Window)
	switch {
	case seen == dedup.Duplicate:
		s.counters.Duplicates++
	case seen == dedup.Conflict:
		s.counters.Conflicts++
		s.divert(Conflicts, record)
	case start < s.emitFrom:
		s.counters.Filtered++
	case p.time < s.closedThrough, closedEarlier && !record.Settled:
		s.counters.TooLate++
		s.divert(TooLate, record)
	case closedEarlier:
		// This is a replay after a restore, and the sinks have the event: in FINAL, or as too late.
		s.counters.Counted++
	default:
		s.counters.Counted++
		// If state with another window size closed part of this window, the window covers the rest.
		start = max(start, s.origin.ClosedThrough)
		s.scratch = append(binary.BigEndian.AppendUint64(s.scratch[:0], uint64(start)), p.dimensions...)
		s.add(s.scratch, sum{p.amount, 1})
	}
}

// divert sends a record to a side output, by way of the merger.
func (s *shard) divert(output int, record *engine.Record) {
	side := verdict.AppendPosition(wire.AppendUint([]byte{kindSide}, output), &s.origin, record)
	s.addSide(append(side, record.Payload...))
}
