package trending

import (
	"cmp"
	"fmt"
	"slices"

	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/verdict"
	"tidemark.dev/tidemark/runtime/wire"
)

// state is what the merger remembers apart from the counts. Windows go by their ends.
type state struct {
	generation int64
	// closedThrough is the time through which windows are FINAL, and listed the end of the last that had keys.
	closedThrough, listed int64
	// newest is the greatest of the shards' buffer.newest. The current window is the first that holds it.
	newest int64
	// tick is when an estimate was last due, and shown the hash of the last one's window and list.
	tick, shown int64
	verdicts    verdict.Tally
	// estimated are the windows that have been EARLY and are not yet FINAL, in order.
	estimated []estimate
}

type estimate struct {
	end int64
	// revisions counts the window's rows in this generation.
	revisions int64
}

func (s *state) estimate(end int64) *estimate {
	i, found := slices.BinarySearchFunc(s.estimated, end, func(e estimate, end int64) int { return cmp.Compare(e.end, end) })
	if !found {
		s.estimated = slices.Insert(s.estimated, i, estimate{end: end})
	}
	return &s.estimated[i]
}

// begin enters a new generation, which publishes the current window afresh and no closed one.
func (s *state) begin(origin engine.Origin, slide int64) {
	s.generation, s.tick, s.shown = origin.Generation, 0, 0
	s.closedThrough = max(s.closedThrough, origin.ClosedThrough)
	if s.newest != engine.None {
		s.estimate(engine.Floor(s.newest, slide) + slide) // The last generation may have published it since its checkpoint.
	}
	// Another slide's windows are none of this state's, which has nothing true to say of them.
	s.estimated = slices.DeleteFunc(s.estimated, func(e estimate) bool { return e.end <= s.closedThrough || e.end%slide != 0 })
	for i := range s.estimated {
		s.estimated[i].revisions = 0
	}
}

// Succeed implements engine.Workload. Each window that the previous merger left EARLY becomes FINAL in its time,
// even if it then has no keys.
func (r *Rules) Succeed(saved, previous []byte) ([]byte, error) {
	var next, old state
	if err := cmp.Or(next.decode(saved), old.decode(previous)); err != nil {
		return nil, err
	}
	next.generation, next.newest = 0, max(next.newest, old.newest)
	for _, e := range old.estimated {
		next.estimate(e.end)
	}
	return next.encode(), nil
}

func (s *state) numbers() [6]*int64 {
	return [...]*int64{&s.generation, &s.closedThrough, &s.listed, &s.newest, &s.tick, &s.shown}
}

func (s *state) encode() (saved []byte) {
	for _, n := range s.numbers() {
		saved = wire.AppendInt(saved, *n)
	}
	saved = s.verdicts.Append(saved)
	for _, e := range s.estimated {
		saved = wire.AppendUint(wire.AppendInt(saved, e.end), e.revisions)
	}
	return saved
}

func (s *state) decode(saved []byte) error {
	*s = state{closedThrough: engine.None, listed: engine.None, newest: engine.None}
	if saved == nil {
		return nil
	}
	in := wire.NewReader(saved)
	for _, n := range s.numbers() {
		*n = in.Int()
	}
	s.verdicts = verdict.ReadTally(&in)
	for len(in.Rest()) > 0 {
		s.estimated = append(s.estimated, estimate{in.Int(), in.Uint()})
	}
	if err := in.Err(); err != nil {
		return fmt.Errorf("decode the merger's state: %w", err)
	}
	return nil
}
