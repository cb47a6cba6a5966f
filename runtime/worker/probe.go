package worker

import (
	"context"
	"sync/atomic"
	"time"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/generation"
	"tidemark.dev/tidemark/runtime/source"
)

// sighting is the source's offsets as they were no earlier than a time.
type sighting struct {
	at     time.Time
	topics []source.Topic
}

// prober asks Kafka what a reader needs to know, so that no slow answer holds the reader up.
type prober struct {
	*crew
	latest atomic.Pointer[sighting]
	// positions, if set, are to be committed for lag tools.
	positions atomic.Pointer[map[source.Partition]int64]
}

func (p *prober) period() time.Duration {
	return min(time.Second, time.Duration(p.workload.Timing().IdleTimeout)*time.Millisecond/4)
}

// sight describes the source, if its topics are still those that the generation began with.
func (p *prober) sight(ctx context.Context) error {
	at := p.Sched.Now()
	topics, err := p.site.Source.Describe(ctx, p.generation.Topics)
	for i, topic := range topics {
		if err == nil && topic.ID != p.generation.Sources[i].ID {
			err = generation.RecreatedFault(topic)
		}
	}
	if err == nil {
		p.latest.Store(&sighting{at, topics})
	}
	return control.Blame(control.Source, err)
}

func (p *prober) watchSource(ctx context.Context, a *attempt) error {
	for p.Sched.Wait(ctx, nil, p.period()); ctx.Err() == nil; p.Sched.Wait(ctx, nil, p.period()) {
		if err := p.sight(ctx); err != nil {
			return err
		}
		a.working()
	}
	return nil
}

func (p *prober) watchExchange(ctx context.Context, a *attempt) error {
	defer p.board.report("group offsets", nil)
	for p.Sched.Wait(ctx, nil, p.period()); ctx.Err() == nil; p.Sched.Wait(ctx, nil, p.period()) {
		bounds, err := p.site.ExchangeBounds(ctx, p.generation)
		if err != nil {
			return err
		}
		p.meter.observe(bounds)
		p.board.post(func() { p.board.posted.ExchangeBytes = p.meter.bytes() })
		a.working()
		if positions := p.positions.Swap(nil); positions != nil {
			p.board.report("group offsets", control.Blame(control.Source, p.site.Source.Commit(ctx, p.generation.Topics, *positions)))
		}
	}
	return nil
}
