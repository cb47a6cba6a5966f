package worker

import (
	"context"

	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/sink"
)

// mergerStage hands the merger's rows to each sink's delivery.
type mergerStage struct {
	*engine.Merger
	crew             *crew
	deliveries       []*delivery
	closed, received int64
}

func (c *crew) openMerger(ctx context.Context, state engine.State, disk engine.Disk, epoch int64) (stage, error) {
	merger, err := engine.OpenMerger(c.workload, c.generation.Origin, state, disk)
	if err != nil {
		return nil, err
	}
	m := &mergerStage{Merger: merger, crew: c, closed: merger.ClosedThrough()}
	owner := sink.Owner{Generation: c.generation.Generation, Epoch: epoch}
	for _, s := range c.site.Sinks {
		m.deliveries = append(m.deliveries, c.deliver(ctx, s, owner, state.Emitted))
	}
	return m, nil
}

func (m *mergerStage) process(messages []exchange.Message) error {
	var out engine.Output
	for _, message := range messages {
		m.received += int64(len(message.Value))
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

func (m *mergerStage) traffic() int64 { return m.received }

func (m *mergerStage) backlog() (backlog int, err error) {
	for _, d := range m.deliveries {
		progress := d.snapshot()
		if progress.fenced != nil {
			return 0, progress.fenced
		}
		backlog = max(backlog, progress.bytes)
	}
	return backlog, nil
}

func (m *mergerStage) flush(ctx context.Context) error {
	for _, d := range m.deliveries {
		if err := d.flush(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (m *mergerStage) post() bool {
	totals := m.Totals()
	totals.CatchingUp = totals.CatchingUp && m.crew.generation.Gated
	connected := true
	for _, d := range m.deliveries {
		progress := d.snapshot()
		totals.RejectedRevisions += progress.rejected
		connected = connected && progress.claimed
	}
	m.crew.board.post(func() { m.crew.board.posted.Totals = &totals })
	return connected
}

func (m *mergerStage) close() {
	for _, d := range m.deliveries {
		stop(m.crew.Sched, 0, d.activity)
	}
	m.crew.board.post(func() { m.crew.board.posted.Totals = nil })
}
