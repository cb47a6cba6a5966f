package worker

import (
	"slices"
	"time"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
)

// These are in milliseconds.
const (
	// linger is how long a record may wait for a frame, and urgentLinger the same if somebody waits for its row.
	linger, urgentLinger = 500, 5
	// leastLead is the least that a partition may run ahead of the slowest.
	leastLead = 3_600_000
)

// due returns the time of the next frames: each tick, often enough to renew leases, and soon after a record.
func (r *reading) due() int64 {
	due := min(r.timing.NextEmit(r.flushed), r.flushed+r.timing.IdleTimeout/3)
	if r.Buffered() {
		due = min(due, r.flushed+linger)
	}
	return due
}

// urgentlyDue returns the time at which to send records ahead of the next frames for all partitions.
func (r *reading) urgentlyDue() int64 {
	if r.timing.Urgent && r.Buffered() {
		return r.hurried + urgentLinger
	}
	return engine.End
}

// checkRoom holds the reader back while the exchange is not taking its frames, or holds its share of the cap.
func (r *reading) checkRoom() error {
	backlog, err := r.writer.Pending()
	config, readers := r.config.Load(), int64(0)
	for _, duties := range config.Workers {
		readers += int64(min(len(duties.Run), 1))
	}
	switch {
	case backlog > backlogBytes:
		r.held = "the exchange is not taking its frames"
	case r.meter.bytes() > config.Pipeline().Exchange.MaxMiB<<20/max(readers, 1):
		r.held = "the exchange has reached spec.exchange.maxMiB, because a task is behind or cannot checkpoint"
	default:
		r.held = ""
	}
	return control.Blame(control.Exchange, err)
}

// align pauses the partitions that are far ahead of the slowest, whose watermark decides what state can go.
func (r *reading) align(now int64) {
	limit := r.slowest.Load() + max(r.timing.Window+r.timing.Lateness, leastLead)
	for _, p := range r.partitions {
		if ahead := p.Watermark > limit; ahead != p.ahead {
			p.ahead = ahead
			r.consumer.Pause(p.id, ahead)
			if ahead {
				r.paused = now
			}
		}
	}
	if r.paused == now && r.Buffered() {
		r.FlushMoved(now)
	}
}

// patience returns how long to wait for records. A pause mostly ends once the shards have read the last frames.
func (r *reading) patience(now int64) time.Duration {
	wait := min(r.due(), r.urgentlyDue()) - now
	if slices.ContainsFunc(r.partitions, func(p *partition) bool { return p.ahead }) {
		wait = min(wait, max(now-r.paused, urgentLinger))
	}
	return min(time.Duration(wait)*time.Millisecond, r.period())
}
