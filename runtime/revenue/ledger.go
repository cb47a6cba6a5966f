package revenue

import (
	"cmp"
	"fmt"
	"slices"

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
	tick     int64
	verdicts verdict.Tally
	total    tally
	// valued has a bit for each dimension that some counted event had, one for any event, and then one for each
	// path of the fingerprint.
	valued int64
	// overflowed counts the events beyond window.maxGroups, and crowdedBy indexes the dimension that is to blame.
	overflowed, crowdedBy int64
	// windows are in the order of their starts.
	windows []*window
}

type window struct {
	start        int64
	groups       map[string]*group
	all, changed []*group
	// tallies are those booked in this window, in the order of their own windows' starts.
	tallies []*tallyRow
	// The renderer keeps here what all of the window's rows begin with.
	keyPrefix, valuePrefix []byte
}

type group struct {
	// dimensions is a JSON object.
	dimensions string
	sum
	history
}

type tallyRow struct {
	start int64
	tally
	history
	// The renderer keeps these here.
	key, valuePrefix []byte
}

// history says how often a row has been published in this generation, and whether it has changed since.
type history struct {
	revisions int64
	changed   bool
}

func (h history) appendHistory(dst []byte) []byte {
	n := 2 * h.revisions
	if h.changed {
		n++
	}
	return wire.AppendUint(dst, n)
}

func readHistory(in *wire.Reader) history {
	n := in.Uint()
	return history{n / 2, n%2 == 1}
}

func (w *window) tally(start int64) *tallyRow {
	i, found := slices.BinarySearchFunc(w.tallies, start, func(t *tallyRow, start int64) int { return cmp.Compare(t.start, start) })
	if !found {
		w.tallies = slices.Insert(w.tallies, i, &tallyRow{start: start})
	}
	return w.tallies[i]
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
		for _, t := range w.tallies {
			t.history = history{changed: true}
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
		for _, t := range from.tallies {
			to.tally(t.start)
		}
	}
	return next.encode(), nil
}

func (l *ledger) encode() []byte {
	var saved []byte
	for _, n := range l.numbers() {
		saved = wire.AppendInt(saved, *n)
	}
	saved = l.verdicts.Append(saved)
	saved = wire.AppendUint(l.total.append(saved), len(l.windows))
	for _, w := range l.windows {
		saved = wire.AppendUint(wire.AppendInt(saved, w.start), len(w.all))
		for _, g := range w.all {
			saved = g.appendHistory(g.append(wire.AppendBytes(saved, g.dimensions)))
		}
		saved = wire.AppendUint(saved, len(w.tallies))
		for _, t := range w.tallies {
			saved = t.appendHistory(t.append(wire.AppendInt(saved, t.start)))
		}
	}
	return saved
}

func (l *ledger) numbers() [7]*int64 {
	return [...]*int64{&l.generation, &l.closedThrough, &l.endedThrough, &l.tick, &l.valued, &l.overflowed, &l.crowdedBy}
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
	l.verdicts, l.total = verdict.ReadTally(&in), readTally(&in)
	for range in.Count() {
		w := l.window(in.Int())
		for range in.Count() {
			g := w.add(string(in.Bytes()))
			g.sum = readSum(&in)
			if g.history = readHistory(&in); g.changed {
				w.changed = append(w.changed, g)
			}
		}
		for range in.Count() {
			t := w.tally(in.Int())
			t.tally, t.history = readTally(&in), readHistory(&in)
		}
	}
	if err := in.Err(); err != nil {
		return fmt.Errorf("decode the merger's state: %w", err)
	}
	return nil
}
