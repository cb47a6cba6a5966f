package fraud

import (
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/runtime/dedup"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/fraud/cards"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/runtime/verdict"
	"tidemark.dev/tidemark/runtime/wire"
)

// shard decides the swipes of its cards, in the order of its log.
type shard struct {
	*Rules
	verdict.Judge
	cards     *cards.Store
	decisions decisions

	swipes []sighting
	// keys has the card of each of swipes.
	keys []cards.Key
}

type sighting struct {
	swipe
	record *engine.Record
}

// OpenShard implements engine.Workload. The cards' files come before those of the transaction IDs.
func (r *Rules) OpenShard(origin engine.Origin, saved []byte, disk engine.Disk) (_ engine.ShardLogic, err error) {
	s := &shard{Rules: r}
	// An ID outlives the time in which a retry could get a decision.
	s.Judge = verdict.Judge{Origin: origin, Timing: r.timing, Retention: r.timing.Lateness + r.timing.Window, Invalid: Invalid, Once: true, Own: &s.decisions}
	in, forgotten, cardFiles := wire.NewReader(saved), engine.None, int64(0)
	if saved != nil {
		if forgotten, cardFiles = in.Int(), in.Uint(); cardFiles > int64(len(disk.Files)) {
			in.Fail()
		}
	}
	if err := in.Err(); err != nil {
		return nil, fmt.Errorf("decode a shard's state: %w", err)
	}
	// A card that is not in memory costs a read, and an ID only a look at a filter.
	cardBytes := disk.MemoryBytes / 4 * 3
	if s.cards, err = cards.Open(disk.Dir, disk.Files[:cardFiles], cardBytes); err != nil {
		return nil, err
	}
	s.cards.Forget(forgotten)
	disk.Files, disk.MemoryBytes = disk.Files[cardFiles:], disk.MemoryBytes-cardBytes
	return s, s.Open(in.Rest(), disk)
}

func (s *shard) Tables() []statedir.Table { return append(s.Judge.Tables(), s.cards) }

func (s *shard) Save() ([]byte, []statedir.File, error) {
	cardFiles, err := s.cards.Flush()
	if err != nil {
		return nil, nil, err
	}
	saved, idFiles, err := s.Judge.Save()
	return append(wire.AppendUint(wire.AppendInt(nil, s.cards.Forgotten()), len(cardFiles)), saved...), append(cardFiles, idFiles...), err
}

// Advance forgets the fixes from which even the latest swipe that can still get a decision could be anywhere.
func (s *shard) Advance(watermark int64) {
	if s.Judge.Advance(watermark); watermark != engine.End {
		s.cards.Forget(s.ClosedThrough - s.travel.horizon)
	}
}

func (s *shard) Apply(records []engine.Record) error {
	s.swipes, s.keys = slices.Grow(s.swipes[:0], len(records)), s.keys[:0]
	seen, err := s.Sift(records, s.read, nil)
	s.cards.Expect(s.keys)
	for i := 0; i < len(s.swipes) && err == nil; i++ {
		switch w := &s.swipes[i]; {
		case seen[i] == dedup.Duplicate:
			s.Counters.Duplicates++
		case seen[i] == dedup.Conflict:
			s.Counters.Conflicts++
			s.Divert(Conflicts, w.record)
		case w.Time < s.ClosedThrough:
			s.Counters.TooLate++
			s.Divert(TooLate, w.record)
		default:
			s.Counters.Counted++
			err = s.decide(w, s.keys[i])
		}
	}
	return err
}

// read notes the transaction together with its card. Only that pair is sure to come to the same shard again.
func (s *shard) read(record *engine.Record, in *wire.Reader) {
	s.swipes = s.swipes[:len(s.swipes)+1]
	w := &s.swipes[len(s.swipes)-1]
	w.record = record
	w.read(in)
	hash := xxh3.Hash128(w.identity)
	s.Note(dedup.Entry{Hi: hash.Hi, Lo: hash.Lo, Fingerprint: xxh3.Hash(w.content), Time: w.Time + w.delay})
	s.keys = append(s.keys, xxh3.Hash128(w.card.Packed))
}

// decide declines a swipe that a fix contradicts. Only an approved swipe moves the card.
func (s *shard) decide(w *sighting, card cards.Key) error {
	known, err := s.cards.History(card)
	if err != nil {
		return err
	}
	var evidence []byte
	if fix, found := s.travel.contradiction(known, w.Fix); found {
		evidence = fix.Append(make([]byte, 0, cards.FixBytes))
	} else {
		err = s.cards.Add(card, known, w.Fix)
	}
	// After a restore, the sinks have the decision on a settled swipe, which is replayed only for the state.
	if !w.record.Settled {
		s.decisions.add(w.record.Payload, evidence)
	}
	return err
}
