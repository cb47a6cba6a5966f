package recount

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tidemark.dev/tidemark/runtime/archive"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/generation"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/store"
)

const (
	// sinkTask has a mark of its own in each sink, so a recount and the merger never fence each other.
	sinkTask = "recount"
	// statePrefix is where the journal and the reports live below a pipeline's state.
	statePrefix = "recounts/"
)

// pipeline is the Raw and the Books of a pipeline in a cluster. What was published is read from its first sink.
type pipeline struct {
	*generation.Site
	sink.Scanner
	topics []string
	shards int
}

// OfSite returns a pipeline as a subject. The configuration must be the one that it runs under, and need not have its UID.
func OfSite(ctx context.Context, site *generation.Site, config control.Config) (Subject, error) {
	record, err := site.Record(ctx)
	if err != nil {
		return Subject{}, err
	} else if record.Running == nil {
		return Subject{}, fmt.Errorf("no pipeline has run with its state at %s", site.URL(""))
	}
	if config.UID == "" {
		config.UID = record.UID
	}
	if !record.Satisfies(&config) {
		return Subject{}, errors.New("the pipeline does not run under this spec's rules, topics and sinks; wait until it is Ready, and use the spec that is applied")
	}
	scanner, ok := site.Sinks[0].(sink.Scanner)
	if !ok {
		return Subject{}, fault.Errorf(fault.SinkIncompatible, "%s cannot be read back; list another sink first", site.Sinks[0])
	}
	p := pipeline{site, scanner, config.Pipeline().Source.Topics, record.Running.Shards}
	return Subject{
		Pipeline: config.Name, Spec: config.Revenue, Format: site.Format, Raw: p, Books: p,
		Store: store.Sub(site.Store, statePrefix), URL: func(key string) string { return site.URL(statePrefix + key) }, Now: site.Sched.Now(),
	}, nil
}

// Plan implements Raw.
func (p pipeline) Plan(ctx context.Context, need, want int64) (Reading, error) {
	var states []engine.State
	for shard := range p.shards {
		_, state, err := p.Checkpoint(ctx, shard, p.shards)
		if err != nil {
			return Reading{}, err
		}
		states = append(states, state)
	}
	plan, err := archive.NewPlan(ctx, store.Sub(p.Store, archive.Prefix), p.Source, p.topics, need, want)
	if err != nil {
		return Reading{}, err
	}
	return Reading{Missing: plan.Missing, Reached: reached(states), Read: plan.Read}, nil
}

// reached returns the least of the shards' marks in each partition that all of them know.
func reached(shards []engine.State) map[Place]int64 {
	marks := map[Place][]int64{}
	for _, state := range shards {
		for topic, partitions := range state.Inputs {
			for partition, input := range partitions {
				place := Place{state.Sources[topic].Name, partition}
				marks[place] = append(marks[place], input.Mark)
			}
		}
	}
	least := map[Place]int64{}
	for place, all := range marks {
		if len(all) == len(shards) {
			least[place] = slices.Min(all)
		}
	}
	return least
}

// ClosedThrough implements Books.
func (p pipeline) ClosedThrough(ctx context.Context) (int64, error) {
	closed := engine.End
	for _, s := range p.Sinks {
		mark, err := s.Peek(ctx, generation.MergerTask)
		if err != nil {
			return 0, fmt.Errorf("%s: %w", s, err)
		}
		closed = min(closed, mark.ClosedThrough)
	}
	return closed, nil
}

// Reserve implements Books.
func (p pipeline) Reserve(ctx context.Context, above int64) (int64, error) {
	for _, s := range p.Sinks {
		mark, err := s.Peek(ctx, sinkTask)
		if err != nil {
			return 0, fmt.Errorf("%s: %w", s, err)
		}
		above = max(above, mark.Generation)
	}
	return p.Site.Reserve(ctx, sinkTask+"@"+p.Sched.Now().Format(time.RFC3339Nano), above)
}

// Publish implements Books. A generation has one write, after which its mark's offset is 1.
func (p pipeline) Publish(ctx context.Context, number int64, rows []sink.Row) error {
	for _, s := range p.Sinks {
		if err := publish(ctx, s, sink.Owner{Generation: number}, rows); err != nil {
			return fmt.Errorf("%s: %w", s, err)
		}
	}
	return nil
}

func publish(ctx context.Context, s sink.Sink, owner sink.Owner, rows []sink.Row) error {
	// Even if the mark says that the rows are there, a claim is what makes a files sink finish storing them.
	session, mark, err := s.Claim(ctx, sinkTask, owner)
	if err != nil {
		return err
	}
	defer session.Close()
	if mark.Offset > 0 {
		return nil
	}
	mark.Offset = 1
	rejected, err := session.Write(ctx, rows, mark)
	if err == nil && rejected > 0 {
		err = fmt.Errorf("it has later revisions of %d rows; run the recount again", rejected)
	}
	return err
}
