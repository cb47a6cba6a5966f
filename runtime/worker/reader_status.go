package worker

import (
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/frame"
)

func (r *reading) post() {
	statuses := make([]control.PartitionStatus, len(r.partitions))
	for i, p := range r.partitions {
		statuses[i] = control.PartitionStatus{
			Topic: r.generation.Topics[p.id.Topic], Partition: p.id.Number, Offset: p.To, Lag: max(0, p.bounds.Stable-p.To),
			Watermark: engine.Time(p.Watermark), Idle: p.Flags&frame.Idle != 0, Idled: p.Idled, Waiting: r.waiting(p),
		}
	}
	r.board.post(func() { r.board.readerStarting, r.board.posted.Partitions = false, statuses })
}

func (r *reading) waiting(p *partition) string {
	switch {
	case r.held != "":
		return r.held
	case r.unsighted():
		return "the source is not answering"
	case p.ahead:
		return "it is paused until the slowest partition catches up"
	case p.To >= p.bounds.Stable && p.bounds.Stable < p.bounds.End:
		return "a transaction is open"
	case p.keptUp == engine.End && p.To < p.bounds.Stable:
		return "it has a backlog"
	case p.Flags&frame.Idle == 0 && r.flushed-p.Advanced > r.staleAfter().Milliseconds():
		return "it has no newer events, and is not yet idle"
	}
	return ""
}
