package trending

import (
	"slices"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/runtime/dedup"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/verdict"
	"tidemark.dev/tidemark/runtime/wire"
)

// shard gives each record its verdict, and counts the keys of the counted ones until the next flush. Posts come
// to it by ID or position, never by key, so no key can make it busier than the others.
type shard struct {
	*Rules
	verdict.Judge
	buffer
	posts []sighting
}

type sighting struct {
	post
	record *engine.Record
}

// OpenShard implements engine.Workload.
func (r *Rules) OpenShard(origin engine.Origin, saved []byte, disk engine.Disk) (engine.ShardLogic, error) {
	s := &shard{Rules: r, buffer: newBuffer()}
	s.Judge = verdict.Judge{Origin: origin, Timing: r.timing, Retention: r.retention, Invalid: Invalid, Own: &s.buffer}
	return s, s.Open(saved, disk)
}

func (s *shard) Apply(records []engine.Record) error {
	s.posts = slices.Grow(s.posts[:0], len(records))
	seen, err := s.Sift(records, s.read, nil)
	if err != nil {
		return err
	}
	for i := range s.posts {
		s.judge(s.posts[i].record, &s.posts[i].post, seen[i] != dedup.New)
	}
	return nil
}

func (s *shard) read(record *engine.Record, in *wire.Reader) {
	s.posts = s.posts[:len(s.posts)+1]
	p := &s.posts[len(s.posts)-1]
	p.record = record
	if p.read(in); s.deduplicates {
		hash := xxh3.Hash128(p.id.Packed)
		entry := dedup.Entry{Hi: hash.Hi, Lo: hash.Lo, Time: p.time + max(0, p.delay)}
		// In a replay a late retry can overtake the copy that counted, which must then count again.
		if !record.Settled && p.time < s.Origin.ClosedThrough && p.time >= s.ClosedThrough {
			entry.Time = engine.None
		}
		s.Note(entry)
	}
}

func (s *shard) judge(record *engine.Record, p *post, repeated bool) {
	s.newest = max(s.newest, p.time+min(0, p.delay))
	switch counters := &s.Counters; {
	case repeated:
		counters.Duplicates++
	case len(p.keys) == 0:
		counters.Filtered++
	// After a restore, a settled post is in the FINAL lists of an earlier generation, and so belongs in the later ones.
	case p.time < s.ClosedThrough, p.time < s.Origin.ClosedThrough && !record.Settled:
		counters.TooLate++
		s.Divert(TooLate, record)
	default:
		counters.Counted++
		start := engine.Floor(p.time, s.timing.Window)
		for key := range eachKey(p.keys) {
			s.add(start, key, 1)
		}
	}
}
