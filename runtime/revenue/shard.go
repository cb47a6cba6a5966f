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
	// None of these times ever decreases, so an edit of lateness or retention reopens nothing.
	watermark, closedThrough, forgottenThrough int64
	// unplaced holds the records without a time of their own until there is a watermark to place them by.
	// A batch has none, and places them in lastStart, the window of its last purchase.
	unplaced  tally
	lastStart int64

	buffer
	purchases []purchase
	entries   []dedup.Entry
	seen      []dedup.Verdict
}

// OpenShard implements engine.Workload.
func (r *Rules) OpenShard(origin engine.Origin, saved []byte, disk engine.Disk) (engine.ShardLogic, error) {
	s := &shard{Rules: r, origin: origin, watermark: engine.None, closedThrough: engine.None, forgottenThrough: engine.None}
	s.verdicts = verdict.Buffer{CountersKind: kindCounters, SideKind: kindSide}
	s.groups, s.byBooking = map[string]*partial{}, map[booking]*bookedTally{}
	if saved != nil {
		in := wire.NewReader(saved)
		s.closedThrough, s.forgottenThrough = in.Int(), in.Int()
		s.watermark, s.lastStart, s.unplaced = in.Int(), in.Int(), readTally(&in)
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
	saved = s.unplaced.append(wire.AppendInt(wire.AppendInt(saved, s.watermark), s.lastStart))
	s.each(func(payload []byte) { saved = wire.AppendBytes(saved, payload) })
	files, err := s.ids.Flush()
	return saved, files, err
}

func (s *shard) Advance(watermark int64) {
	if watermark != engine.End {
		s.watermark = max(s.watermark, watermark)
	}
	if s.unplaced != (tally{}) && (s.watermark != engine.None || watermark == engine.End) {
		start := s.lastStart
		if s.watermark != engine.None {
			start = engine.Floor(s.watermark+s.timing.OutOfOrderness, s.timing.Window)
		}
		s.tally(s.book(start)).add(&s.unplaced)
		s.unplaced = tally{}
	}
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
			s.verdicts.Counters.Invalid++
			s.place(record, verdictInvalid)
			s.verdicts.Divert(Invalid, &s.origin, record)
		case kindFiltered:
			s.verdicts.Counters.Filtered++
			s.place(record, verdictFiltered)
		}
	}
	s.verdicts.Counters.Records += int64(len(records))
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
	one, at := sum{p.amount, 1}, s.book(start)
	if closedEarlier && record.Settled {
		at.bookedIn = start // The merger leaves the sinks' tallies alone.
	} else if !closedEarlier {
		// If state with another window size closed part of this window, the window covers the rest.
		at.start = max(start, s.origin.ClosedThrough)
	}
	t := s.tally(at)
	s.lastStart = start
	switch {
	case seen == dedup.Duplicate:
		s.verdicts.Counters.Duplicates++
		t[verdictDuplicate].add(one)
	case seen == dedup.Conflict:
		s.verdicts.Counters.Conflicts++
		t[verdictConflict].add(one)
		s.verdicts.Divert(Conflicts, &s.origin, record)
	case start < s.emitFrom:
		s.verdicts.Counters.Filtered++
		t[verdictFiltered].count++
	case p.time < s.closedThrough, closedEarlier && !record.Settled:
		s.verdicts.Counters.TooLate++
		t[verdictTooLate].add(one)
		s.verdicts.Divert(TooLate, &s.origin, record)
	default:
		s.verdicts.Counters.Counted++
		if s.watermark >= start+s.timing.Window {
			t[verdictLate].add(one)
		} else if t[verdictOnTime].add(one); p.time >= s.watermark {
			t[verdictEarly].add(one)
		}
		// If it is closed, this is a replay after a restore, and the sinks have the event: in FINAL, or as too late.
		if !closedEarlier {
			s.scratch = append(binary.BigEndian.AppendUint64(s.scratch[:0], uint64(at.start)), p.dimensions...)
			s.add(s.scratch, one)
		}
	}
}

func (s *shard) book(start int64) booking {
	return booking{start, max(start, s.closedThrough, s.origin.ClosedThrough)}
}

// place tallies a record that has no time of its own, in the window in which the stream stands.
func (s *shard) place(record *engine.Record, verdict int) {
	t := &s.unplaced
	if record.Settled && s.watermark+s.timing.OutOfOrderness < s.origin.ClosedThrough {
		t = s.tally(booking{engine.None, engine.None}) // The sinks' tallies have it.
	}
	t[verdict].count++
}
