package worker

import (
	"context"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/statedir"
)

// mergerStage hands the merger's rows to each sink's delivery.
type mergerStage struct {
	*engine.Merger
	crew       *crew
	deliveries []*delivery
	closed     int64
	savedBytes int64
}

func (c *crew) openMerger(ctx context.Context, state engine.State, epoch int64) (stage, error) {
	merger, err := engine.OpenMerger(c.workload, c.generation.Origin, state)
	if err != nil {
		return nil, err
	}
	m := &mergerStage{Merger: merger, crew: c, closed: merger.ClosedThrough(), savedBytes: int64(len(state.Logic))}
	owner := sink.Owner{Generation: c.generation.Generation, Epoch: epoch}
	for _, s := range c.site.Sinks {
		m.deliveries = append(m.deliveries, c.deliver(ctx, s, owner, state.Emitted))
	}
	return m, nil
}

func (m *mergerStage) process(messages []exchange.Message) error {
	var out engine.Output
	for _, message := range messages {
		if err := m.Process(message, &out); err != nil {
			return err
		}
	}
	if closed := m.ClosedThrough(); len(out.Rows) > 0 || closed != m.closed {
		m.closed = closed
		for _, d := range m.deliveries {
			d.add(batch{rows: out.Rows, bytes: out.Bytes, next: m.State().Offset, closedThrough: closed})
		}
	}
	return nil
}

func (m *mergerStage) tend(context.Context, bool) (backlog int, err error) {
	for _, d := range m.deliveries {
		progress := d.snapshot()
		if progress.fenced != nil {
			return 0, progress.fenced
		}
		backlog = max(backlog, progress.bytes)
	}
	return backlog, nil
}

func (m *mergerStage) snapshot() ([]byte, []statedir.File, error) {
	state := m.Save()
	m.savedBytes = int64(len(state))
	return state, nil, nil
}

func (m *mergerStage) flush(ctx context.Context) error {
	for _, d := range m.deliveries {
		if err := d.flush(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (m *mergerStage) describe(status *control.TaskStatus) {
	totals := m.Totals()
	totals.CatchingUp = totals.CatchingUp && m.crew.generation.Gated
	status.Phase, status.StateBytes = control.Running, m.savedBytes
	for _, d := range m.deliveries {
		progress := d.snapshot()
		if totals.RejectedRevisions += progress.rejected; !progress.claimed {
			status.Phase = control.Starting
		}
	}
	m.crew.board.post(func() { m.crew.board.posted.Totals = &totals })
}

func (m *mergerStage) close() {
	for _, d := range m.deliveries {
		stop(m.crew.Sched, 0, d.activity)
	}
	m.crew.board.post(func() { m.crew.board.posted.Totals = nil })
}
