package revenue

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/runtime/verdict"
	"tidemark.dev/tidemark/runtime/wire"
)

// The states of a result.
const (
	Early  = "EARLY"
	OnTime = "ON_TIME"
	Final  = "FINAL"
)

// tallyTicks is how many estimates go out for each of a tally, whose rows are long.
const tallyTicks = 6

// merger adds up the shards' sums and decides when each window is published.
type merger struct {
	*Rules
	verdict.Clerk
	ledger
	rows    renderer
	other   string
	scratch []byte
}

// OpenMerger implements engine.Workload.
func (r *Rules) OpenMerger(origin engine.Origin, saved []byte, _ engine.Disk) (engine.MergerLogic, error) {
	m := &merger{Rules: r, rows: newRenderer(r, origin), other: r.OverflowDimensions()}
	m.Clerk = verdict.Clerk{Origin: origin, Tally: &m.verdicts, Outputs: len(r.Outputs()), Combine: m.combine, AppendFields: r.appendFields}
	if err := m.decode(saved); err != nil {
		return nil, err
	}
	if m.generation != origin.Generation {
		m.begin(origin)
	}
	return m, nil
}

func (m *merger) combine(kind int64, in *wire.Reader, _ bool, _ *engine.Output) error {
	switch kind {
	case kindSum:
		return m.addSum(in)
	case kindTally:
		return m.addTally(in)
	case kindFound:
		m.valued |= in.Uint() << (len(m.dimensions) + 1)
		return nil
	}
	in.Fail()
	return nil
}

func (m *merger) addSum(in *wire.Reader) error {
	more, key := readSum(in), in.Rest()
	if !in.Skip(windowStartBytes) {
		return nil
	}
	start, values := int64(binary.BigEndian.Uint64(key)), in.Rest()
	if start < m.rows.origin.ClosedThrough {
		return nil // Restored state held this sum, and an earlier generation's FINAL already has it.
	} else if start < m.closedThrough {
		return fmt.Errorf("a shard sent a sum for the window at %s, which is FINAL", engine.Time(start))
	}
	w := m.window(start)
	m.scratch = m.appendDimensions(m.scratch[:0], values)
	g := w.groups[string(m.scratch)]
	if g == nil && len(w.all) >= m.maxGroups {
		g = m.overflow(w, more.count)
	} else if g == nil {
		g = w.add(string(m.scratch))
	}
	if g.count == 0 {
		m.noteValues(values)
	}
	g.add(more)
	w.touch(g)
	return nil
}

func (m *merger) addTally(in *wire.Reader) error {
	more := readBookedTally(in)
	m.total.add(&more.tally)
	if in.Err() != nil || more.bookedIn < m.rows.origin.ClosedThrough {
		return nil
	} else if more.bookedIn < m.closedThrough {
		return fmt.Errorf("a shard sent a tally for the window at %s, which is FINAL", engine.Time(more.bookedIn))
	}
	row := m.window(more.bookedIn).tally(more.start)
	row.add(&more.tally)
	row.changed = true
	return nil
}

// noteValues records which dimensions have ever had a value.
func (m *merger) noteValues(values []byte) {
	in := wire.NewReader(values)
	for i := range m.dimensions {
		if string(in.Bytes()) != Missing {
			m.valued |= 1 << i
		}
	}
	m.valued |= 1 << len(m.dimensions)
}

// Advance publishes what is due. FINAL and the first ON_TIME go out as the watermark passes, whether or
// not the sum changed. Estimates and corrections go out once a tick, if it did.
func (m *merger) Advance(now engine.Progress, out *engine.Output) error {
	if now.Behind {
		return nil
	}
	paced := now.Tick >= m.timing.NextEmit(m.tick)
	closedThrough := max(m.closedThrough, m.timing.ClosedThrough(now.Watermark))
	if final := m.rows.origin.FinalThrough; final != 0 {
		closedThrough = max(closedThrough, final)
	}
	endedThrough := max(m.endedThrough, engine.Floor(now.Watermark, m.timing.Window))
	if !paced && closedThrough == m.closedThrough && endedThrough == m.endedThrough {
		return nil
	}
	open := m.windows[:0]
	for _, w := range m.windows {
		switch end := m.timing.WindowEnd(w.start); {
		case end <= closedThrough:
			m.publish(out, w, true, Final, now.Tick)
			continue
		case end <= endedThrough && end > m.endedThrough:
			m.publish(out, w, true, OnTime, now.Tick)
		case end <= endedThrough && paced:
			m.publish(out, w, false, OnTime, now.Tick)
		case paced:
			m.publish(out, w, false, Early, now.Tick)
		}
		open = append(open, w)
	}
	clear(m.windows[len(open):])
	m.windows, m.closedThrough, m.endedThrough = open, closedThrough, endedThrough
	if paced {
		m.tick = now.Tick
	}
	return nil
}

func (m *merger) publish(out *engine.Output, w *window, unchangedToo bool, state string, tick int64) {
	groups := w.changed
	if unchangedToo {
		groups = w.all
	}
	slices.SortFunc(groups, func(a, b *group) int { return strings.Compare(a.dimensions, b.dimensions) })
	for _, g := range groups {
		g.history = history{revisions: g.revisions + 1}
		m.rows.result(out, w, g, state)
	}
	w.changed = w.changed[:0]
	if period := tallyTicks * m.timing.EmitInterval; unchangedToo || m.tick/period != tick/period {
		m.publishTallies(out, w, unchangedToo, state)
	}
}

func (m *merger) publishTallies(out *engine.Output, w *window, unchangedToo bool, state string) {
	for _, t := range w.tallies {
		if t.changed || unchangedToo {
			t.history = history{revisions: t.revisions + 1}
			m.rows.tally(out, w, t, state)
		}
	}
}

func (m *merger) Save() ([]byte, []statedir.File, error) { return m.encode(), nil, nil }

func (m *merger) Tables() []statedir.Table { return nil }

func (m *merger) ClosedThrough() int64 { return m.closedThrough }

func (m *merger) Totals() control.Totals {
	totals := m.verdicts.Totals()
	totals.Overflow = m.overflowTotals()
	of := func(v int) control.Sum {
		return control.Sum{Count: m.total[v].count, Amount: m.total[v].amount.String()}
	}
	totals.Verdicts = control.Verdicts{
		OnTime: of(verdictOnTime), Early: of(verdictEarly), Late: of(verdictLate),
		TooLate: of(verdictTooLate), Duplicate: of(verdictDuplicate), Conflict: of(verdictConflict),
	}
	totals.AlwaysMissing, totals.MissingFingerprint = m.alwaysMissing()
	totals.Windows = m.recent()
	return totals
}
