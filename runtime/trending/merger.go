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
	state
	origin engine.Origin
	counts *counts.Store
	// unchanged says that no count has come since the last estimate. It only saves work, so it is not stored.
	unchanged bool
	scratch   []byte
}

// OpenMerger implements engine.Workload.
func (r *Rules) OpenMerger(origin engine.Origin, saved []byte, disk engine.Disk) (_ engine.MergerLogic, err error) {
	m := &merger{Rules: r, origin: origin}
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

func (m *merger) Apply(records []engine.Record, out *engine.Output) error {
	for _, record := range records {
		in := wire.NewReader(record.Payload)
		switch in.Uint() {
		case kindCounts:
			start := in.Int()
			// What an earlier generation closed is counted again after a restore, for the windows still open.
			if start < m.closedThrough && start >= m.origin.ClosedThrough {
				return fmt.Errorf("a shard sent counts for the slide at %s, which is closed", engine.Time(start))
			}
			if err := m.counts.Add(start, in.Rest()); err != nil {
				return err
			}
			m.unchanged = false
		case kindNewest:
			m.newest, m.unchanged = max(m.newest, in.Int()), false
		case kindCounters:
			verdict.AddCounters(&m.counters, &in)
		case kindSide:
			m.divert(&in, record.Settled, out)
		default:
			in.Fail()
		}
		if err := in.Err(); err != nil {
			return fmt.Errorf("decode a shard's payload: %w", err)
		}
	}
	return nil
}

// divert writes a record to its side output, unless the sinks have it already.
func (m *merger) divert(in *wire.Reader, settled bool, out *engine.Output) {
	output, at := verdict.ReadSide(in)
	switch kind := in.Uint(); {
	case kind == kindPost && output == TooLate:
		var p post
		p.read(in)
		m.scratch = p.appendFields(m.scratch[:0])
	case kind == kindInvalid && output == Invalid:
		invalid := verdict.ReadInvalid(in)
		m.scratch, m.lastInvalid = invalid.AppendFields(m.scratch[:0]), string(invalid.Reason)
	default:
		in.Fail()
	}
	if in.Err() == nil && !settled {
		verdict.AddRow(out, output, &m.origin, at, m.scratch)
	}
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

func (m *merger) Totals() control.Totals {
	return control.Totals{Counters: m.counters, LastInvalid: m.lastInvalid}
}
