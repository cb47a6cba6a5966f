package engine

import (
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/exchange"
)

// Merger is the task that combines the shards' frames into rows.
type Merger struct {
	task
	logic MergerLogic
}

// OpenMerger resumes the merger.
func OpenMerger(w Workload, origin Origin, state State, disk Disk) (*Merger, error) {
	logic, err := w.OpenMerger(origin, state.Logic, disk)
	return &Merger{task: newTask(state, w.Timing(), logic), logic: logic}, err
}

// Process applies a message and adds the rows that it causes to out. After an error the merger is unusable.
func (m *Merger) Process(message exchange.Message, out *Output) error {
	s := &m.state
	// Estimates wait for every shard's tick, but only until some shard has gone on to the next one.
	overdue := s.Tick
	if current, err := m.admit(message); !current {
		return err
	}
	if s.Tick < m.timing.NextEmit(overdue) {
		overdue = 0
	}
	if len(s.Carried) > 0 {
		older := make([]Record, len(s.Carried), len(s.Carried)+len(m.records))
		for i, carried := range s.Carried {
			older[i] = Record{Payload: carried.Payload, Settled: carried.Settled}
		}
		m.records, s.Carried = append(older, m.records...), nil
	}
	m.noteJudged()

	rows := len(out.Rows)
	out.offset = message.Offset
	if err := m.logic.Apply(m.records, out); err != nil {
		return err
	}
	s.Sent = Progress{s.Watermark, max(s.Sent.Tick, m.survey.LeastTick, overdue), m.survey.Behind && s.Sent.Behind}
	if err := m.logic.Advance(s.Sent, out); err != nil {
		return err
	}
	if len(out.Rows) > rows {
		s.Emitted = s.Offset
	}
	return nil
}

// noteJudged keeps a shard's marks if the frame that reports them has been applied.
func (m *Merger) noteJudged() {
	if m.frame.Judged == nil || len(m.frame.Ranges) != 1 {
		return
	}
	s, covered := &m.state, m.frame.Ranges[0]
	if s.Inputs[0][covered.Partition].Mark != covered.To {
		return
	}
	for len(s.Judged) <= covered.Partition {
		s.Judged = append(s.Judged, nil)
	}
	judged := m.frame.Judged
	for topic, earlier := range s.Judged[covered.Partition] {
		for partition, mark := range earlier {
			if topic < len(judged) && partition < len(judged[topic]) {
				judged[topic][partition] = max(judged[topic][partition], mark)
			}
		}
	}
	s.Judged[covered.Partition] = judged
}

// ClosedThrough is the time through which the merger has made windows FINAL.
func (m *Merger) ClosedThrough() int64 { return m.logic.ClosedThrough() }

// Totals describes the pipeline.
func (m *Merger) Totals() control.Totals {
	totals := m.logic.Totals()
	totals.Watermark, totals.CatchingUp = Time(m.state.Watermark), m.state.Sent.Behind
	return totals
}
