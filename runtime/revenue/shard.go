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
	verdict.Judge
	// watermark never decreases, even into a new generation.
	watermark int64
	// unplaced holds the records without a time of their own until there is a watermark to place them by.
	// A batch has none, and places them in lastStart, the window of its last purchase.
	unplaced  tally
	lastStart int64

	buffer
	purchases []sighting
}

type sighting struct {
	purchase
	record *engine.Record
}

// OpenShard implements engine.Workload.
func (r *Rules) OpenShard(origin engine.Origin, saved []byte, disk engine.Disk) (engine.ShardLogic, error) {
	s := &shard{Rules: r, watermark: engine.None}
	s.Judge = verdict.Judge{Origin: origin, Timing: r.timing, Retention: r.retention, Invalid: Invalid, Own: &s.buffer}
	s.byBooking = map[booking]*bookedTally{}
	in := wire.NewReader(saved)
	if saved != nil {
		s.watermark, s.lastStart, s.unplaced = in.Int(), in.Int(), readTally(&in)
	}
	if err := in.Err(); err != nil {
		return nil, fmt.Errorf("decode a shard's state: %w", err)
	}
	return s, s.Open(in.Rest(), disk)
}

func (s *shard) Save() ([]byte, []statedir.File, error) {
	saved, files, err := s.Judge.Save()
	return append(s.unplaced.append(wire.AppendInt(wire.AppendInt(nil, s.watermark), s.lastStart)), saved...), files, err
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
	s.Judge.Advance(watermark)
}

func (s *shard) Apply(records []engine.Record) error {
	s.purchases = slices.Grow(s.purchases[:0], len(records))
	seen, err := s.Sift(records, s.read, s.place)
	if err != nil {
		return err
	}
	for i := range s.purchases {
		s.judge(s.purchases[i].record, &s.purchases[i].purchase, seen[i])
	}
	return nil
}

func (s *shard) read(record *engine.Record, in *wire.Reader) {
	s.purchases = s.purchases[:len(s.purchases)+1]
	p := &s.purchases[len(s.purchases)-1]
	p.record = record
	p.read(in)
	hash := xxh3.Hash128(p.id.Packed)
	s.Note(dedup.Entry{Hi: hash.Hi, Lo: hash.Lo, Fingerprint: p.fingerprint, Time: p.time + p.delay})
}

func (s *shard) judge(record *engine.Record, p *purchase, seen dedup.Verdict) {
	closedEarlier := p.time < s.Origin.ClosedThrough
	start := engine.Floor(p.time, s.timing.Window)
	one, at := sum{p.amount, 1}, s.book(start)
	if closedEarlier && record.Settled {
		at.bookedIn = start // The merger leaves the sinks' tallies alone.
	} else if !closedEarlier {
		// If state with another window size closed part of this window, the window covers the rest.
		at.start = max(start, s.Origin.ClosedThrough)
	}
	t := s.tally(at)
	s.lastStart = start
	switch {
	case seen == dedup.Duplicate:
		s.Counters.Duplicates++
		t[verdictDuplicate].add(one)
	case seen == dedup.Conflict:
		s.Counters.Conflicts++
		t[verdictConflict].add(one)
		s.Divert(Conflicts, record)
	case start < s.emitFrom:
		s.Counters.Filtered++
		t[verdictFiltered].count++
	case p.time < s.ClosedThrough, closedEarlier && !record.Settled:
		s.Counters.TooLate++
		t[verdictTooLate].add(one)
		s.Divert(TooLate, record)
	default:
		s.Counters.Counted++
		if s.watermark >= start+s.timing.Window {
			t[verdictLate].add(one)
		} else if t[verdictOnTime].add(one); p.time >= s.watermark {
			t[verdictEarly].add(one)
		}
		// If it is closed, this is a replay after a restore, and the sinks have the event: in FINAL, or as too late.
		if !closedEarlier {
			s.scratch = append(binary.BigEndian.AppendUint64(s.scratch[:0], uint64(at.start)), p.dimensions...)
			s.add(s.scratch, one)
			s.found |= (1<<len(s.fingerprint) - 1) &^ p.lacking
		}
	}
}

func (s *shard) book(start int64) booking {
	return booking{start, max(start, s.ClosedThrough, s.Origin.ClosedThrough)}
}

// place tallies a record that has no time of its own, in the window in which the stream stands.
func (s *shard) place(record *engine.Record, kind int64) {
	t := &s.unplaced
	if record.Settled && s.watermark+s.timing.OutOfOrderness < s.Origin.ClosedThrough {
		t = s.tally(booking{engine.None, engine.None}) // The sinks' tallies have it.
	}
	if kind == verdict.KindInvalid {
		t[verdictInvalid].count++
	} else {
		t[verdictFiltered].count++
	}
}
