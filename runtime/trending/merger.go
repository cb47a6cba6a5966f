package trending

import (
	"fmt"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/runtime/trending/counts"
	"tidemark.dev/tidemark/runtime/verdict"
	"tidemark.dev/tidemark/runtime/wire"
)

// The states of a list.
const (
	Early = "EARLY"
	Final = "FINAL"
)

// merger adds up the shards' counts by slide, and decides when each window's list is published.
type merger struct {
	*Rules
	verdict.Clerk
	state
	counts *counts.Store
	// unchanged says that no count has come since the last estimate. It only saves work, so it is not stored.
	unchanged bool
	scratch   []byte
}

// OpenMerger implements engine.Workload.
func (r *Rules) OpenMerger(origin engine.Origin, saved []byte, disk engine.Disk) (_ engine.MergerLogic, err error) {
	m := &merger{Rules: r}
	m.Clerk = verdict.Clerk{Origin: origin, Tally: &m.verdicts, Outputs: len(r.Outputs()), Combine: m.combine, AppendFields: appendFields}
	if err := m.decode(saved); err != nil {
		return nil, err
	}
	if m.generation != origin.Generation {
		m.begin(origin, r.timing.Window)
	}
	if m.counts, err = counts.Open(disk.Dir, disk.Files, disk.MemoryBytes, r.top); err != nil {
		return nil, err
	}
	m.close(m.closedThrough)
	return m, nil
}

// close marks windows as FINAL through a time, and drops the slides that no later one holds.
func (m *merger) close(through int64) {
	m.closedThrough = through
	m.counts.Forget(m.timing.WindowEnd(through) - m.size)
}

func (m *merger) combine(kind int64, in *wire.Reader, _ bool, _ *engine.Output) error {
	m.unchanged = false
	switch kind {
	case kindCounts:
		start := in.Int()
		// What an earlier generation closed is counted again after a restore, for the windows still open.
		if start < m.closedThrough && start >= m.Origin.ClosedThrough {
			return fmt.Errorf("a shard sent counts for the slide at %s, which is closed", engine.Time(start))
		}
		return m.counts.Add(start, in.Rest())
	case kindNewest:
		m.newest = max(m.newest, in.Int())
		// Until the first tick this may be a carried frame, whose window the last generation made EARLY without any counts.
		if end := m.timing.WindowEnd(m.newest); m.tick == 0 && m.generation > 1 && end > m.closedThrough {
			m.estimate(end)
		}
	default:
		in.Fail()
	}
	return nil
}

// Advance publishes what is due: FINAL as the watermark reaches a window's end, and once a tick the current
// window's list, if it has changed.
func (m *merger) Advance(now engine.Progress, out *engine.Output) error {
	if now.Behind {
		return nil
	}
	if through := m.timing.ClosedThrough(now.Watermark); through > m.closedThrough {
		for end := m.nextFinal(now); end <= through; end = m.nextFinal(now) {
			if err := m.publishFinal(end, out); err != nil {
				return err
			}
		}
		m.close(through)
	}
	if now.Tick < m.timing.NextEmit(m.tick) {
		return nil
	}
	m.tick = now.Tick
	return m.publishEstimate(out)
}

// nextFinal returns the end of the next window that needs a row, however many empty ones lie before it.
func (m *merger) nextFinal(now engine.Progress) int64 {
	next := m.timing.WindowEnd(m.closedThrough)
	// One empty list says that the last one no longer stands. The end of the input says nothing of later times.
	if m.listed+m.timing.Window == next && now.Watermark != engine.End {
		return next
	}
	end := engine.End + m.timing.Window
	if start, found := m.counts.First(next - m.size); found {
		end = max(next, start+m.timing.Window)
	}
	if len(m.estimated) > 0 {
		end = min(end, m.estimated[0].end)
	}
	return end
}

func (m *merger) publishFinal(end int64, out *engine.Output) error {
	top, err := m.counts.Top(end-m.size, end)
	if err != nil {
		return err
	}
	m.publish(out, end, appendList(m.scratch[:0], top), Final)
	if m.estimated = m.estimated[1:]; len(top) > 0 {
		m.listed = end
	}
	m.close(end)
	return nil
}

func (m *merger) publishEstimate(out *engine.Output) error {
	end := m.timing.WindowEnd(m.newest)
	if m.unchanged || m.newest == engine.None || end <= m.closedThrough {
		return nil
	}
	top, err := m.counts.Top(end-m.size, end)
	if err != nil {
		return err
	}
	m.scratch, m.unchanged = appendList(m.scratch[:0], top), true
	if shown := int64(xxh3.HashSeed(m.scratch, uint64(end))); shown != m.shown {
		m.shown = shown
		m.publish(out, end, m.scratch, Early)
	}
	return nil
}

func (m *merger) Save() ([]byte, []statedir.File, error) {
	files, err := m.counts.Flush()
	return m.encode(), files, err
}

func (m *merger) Tables() []statedir.Table { return []statedir.Table{m.counts} }

func (m *merger) ClosedThrough() int64 { return m.closedThrough }

func (m *merger) Totals() control.Totals { return m.verdicts.Totals() }
