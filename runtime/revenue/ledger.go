package revenue

import (
	"cmp"
	"fmt"
	"slices"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/verdict"
	"tidemark.dev/tidemark/runtime/wire"
)

// ledger is the merger's state: the windows that are not yet FINAL.
type ledger struct {
	generation int64
	// Windows have been published as FINAL through closedThrough, and as ON_TIME through endedThrough.
	closedThrough, endedThrough int64
	// tick is when estimates last went out.
	tick        int64
	counters    control.Counters
	lastInvalid string
	// valued has a bit for each dimension that some counted event had, and one more for any event.
	valued int64
	// windows are in the order of their starts.
	windows []*window
}

type window struct {
	start        int64
	groups       map[string]*group
	all, changed []*group
	// The renderer keeps here what all of the window's rows begin with.
	keyPrefix, valuePrefix []byte
}

type group struct {
	// dimensions is a JSON object.
	dimensions string
	sum
	revisions int64
	changed   bool
}

func (l *ledger) window(start int64) *window {
	i, found := slices.BinarySearchFunc(l.windows, start, func(w *window, start int64) int { return cmp.Compare(w.start, start) })
	if !found {
		l.windows = slices.Insert(l.windows, i, &window{start: start, groups: map[string]*group{}})
	}
	return l.windows[i]
}

func (w *window) add(dimensions string) *group {
	g := &group{dimensions: dimensions}
	w.groups[dimensions], w.all = g, append(w.all, g)
	return g
}

func (w *window) touch(g *group) {
	if !g.changed {
		g.changed, w.changed = true, append(w.changed, g)
	}
}

// begin enters a new generation, which publishes every open window afresh and no closed one.
func (l *ledger) begin(origin engine.Origin) {
	l.generation, l.tick = origin.Generation, 0
	l.closedThrough = max(l.closedThrough, origin.ClosedThrough)
	l.windows = slices.DeleteFunc(l.windows, func(w *window) bool { return w.start < l.closedThrough })
	for _, w := range l.windows {
		for _, g := range w.all {
			g.revisions = 0
			w.touch(g)
		}
	}
}

// Succeed implements engine.Workload. Each open row of the previous merger that saved lacks starts at zero,
// so a SUM over the sink does not count it beside the rows that replace it.
func (r *Rules) Succeed(saved, previous []byte) ([]byte, error) {
	var next, old ledger
	if err := cmp.Or(next.decode(saved), old.decode(previous)); err != nil {
		return nil, err
	}
	next.generation, next.endedThrough = 0, max(next.endedThrough, old.endedThrough)
	for _, from := range old.windows {
		to := next.window(from.start)
		for _, g := range from.all {
			if to.groups[g.dimensions] == nil {
				to.add(g.dimensions)
			}
		}
	}
	return next.encode(), nil
}

func (l *ledger) encode() []byte {
	var saved []byte
	for _, n := range l.numbers() {
		saved = wire.AppendInt(saved, *n)
	}
	saved = wire.AppendBytes(verdict.AppendCounters(saved, l.counters), l.lastInvalid)
	saved = wire.AppendUint(saved, len(l.windows))
	for _, w := range l.windows {
		saved = wire.AppendUint(wire.AppendInt(saved, w.start), len(w.all))
		for _, g := range w.all {
			revisions := 2 * g.revisions
			if g.changed {
				revisions++
			}
			saved = wire.AppendUint(g.append(wire.AppendBytes(saved, g.dimensions)), revisions)
		}
	}
	return saved
}

func (l *ledger) numbers() [5]*int64 {
	return [...]*int64{&l.generation, &l.closedThrough, &l.endedThrough, &l.tick, &l.valued}
}

func (l *ledger) decode(saved []byte) error {
	*l = ledger{closedThrough: engine.None, endedThrough: engine.None}
	if saved == nil {
		return nil
	}
	in := wire.NewReader(saved)
	for _, n := range l.numbers() {
		*n = in.Int()
	}
	verdict.AddCounters(&l.counters, &in)
	l.lastInvalid = string(in.Bytes())
	for range in.Count() {
		w := l.window(in.Int())
		for range in.Count() {
			g := w.add(string(in.Bytes()))
			g.sum = readSum(&in)
			revisions := in.Uint()
			if g.revisions = revisions / 2; revisions%2 == 1 {
				w.touch(g)
			}
		}
	}
	if err := in.Err(); err != nil {
		return fmt.Errorf("decode the merger's state: %w", err)
	}
	return nil
}
