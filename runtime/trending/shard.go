package trending

import (
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/runtime/dedup"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/runtime/wire"
)

// shard gives each record its verdict, and counts the keys of the counted ones until the next flush. Posts come
// to it by ID or position, never by key, so no key can make it busier than the others.
type shard struct {
	*Rules
	origin engine.Origin
	ids    *dedup.Set
	// Neither time ever decreases, so no edit reopens a slide.
	closedThrough, forgottenThrough int64

	buffer
	posts   []post
	entries []dedup.Entry
	seen    []dedup.Verdict
}

// OpenShard implements engine.Workload.
func (r *Rules) OpenShard(origin engine.Origin, saved []byte, disk engine.Disk) (engine.ShardLogic, error) {
	s := &shard{Rules: r, origin: origin, closedThrough: engine.None, forgottenThrough: engine.None, buffer: newBuffer()}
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
	counters, posts, seen := &s.verdicts.Counters, s.posts, s.seen
	for i := range records {
		switch record := &records[i]; record.Payload[0] {
		case kindPost:
			s.judge(record, &posts[0], seen[0] != dedup.New)
			posts, seen = posts[1:], seen[1:]
		case kindInvalid:
			counters.Invalid++
			s.verdicts.Divert(Invalid, &s.origin, record)
		case kindFiltered:
			counters.Filtered++
		}
	}
	counters.Records += int64(len(records))
	return nil
}

// deduplicate decodes the posts and, if they have IDs, looks them all up at once.
func (s *shard) deduplicate(records []engine.Record) error {
	s.posts, s.entries = slices.Grow(s.posts[:0], len(records)), s.entries[:0]
	for i := range records {
		in := wire.NewReader(records[i].Payload)
		if kind := in.Uint(); kind == kindPost {
			s.posts = s.posts[:len(s.posts)+1]
			p := &s.posts[len(s.posts)-1]
			if p.read(&in); s.deduplicates {
				hash := xxh3.Hash128(p.id)
				s.entries = append(s.entries, dedup.Entry{Hi: hash.Hi, Lo: hash.Lo, Time: p.time + max(0, p.delay)})
			}
		} else if kind > kindFiltered {
			in.Fail()
		}
		if err := in.Err(); err != nil {
			return fmt.Errorf("decode a reader's payload: %w", err)
		}
	}
	s.seen = slices.Grow(s.seen[:0], len(s.posts))[:len(s.posts)] // Without IDs, all stay dedup.New.
	return s.ids.Observe(s.entries, s.seen[:len(s.entries)])
}

func (s *shard) judge(record *engine.Record, p *post, repeated bool) {
	s.newest = max(s.newest, p.time+min(0, p.delay))
	switch counters := &s.verdicts.Counters; {
	case repeated:
		counters.Duplicates++
	case len(p.keys) == 0:
		counters.Filtered++
	// After a restore, a settled post is in the FINAL lists of an earlier generation, and so belongs in the later ones.
	case p.time < s.closedThrough, p.time < s.origin.ClosedThrough && !record.Settled:
		counters.TooLate++
		s.verdicts.Divert(TooLate, &s.origin, record)
	default:
		counters.Counted++
		start := engine.Floor(p.time, s.timing.Window)
		for key := range eachKey(p.keys) {
			s.add(start, key, 1)
		}
	}
}
