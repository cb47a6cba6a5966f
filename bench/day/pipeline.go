//go:build linux

package main

import (
	"context"
	"fmt"
	"path/filepath"
	"runtime"

	"golang.org/x/sync/errgroup"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/revenue"
)

const spec = `
apiVersion: tidemark.dev/v1alpha1
kind: RevenuePipeline
metadata: {name: day}
spec:
  fields: {dimensions: {country: country}}
  window: {size: 1h, allowedLateness: 23h}
  deduplication: {retention: %v}
`

const (
	partitions = 12
	// frameRecords is a shard's share of one second of a peak day. The reader flushes that often.
	frameRecords = peakRate / peakShards
	// blockRecords is how many records are generated at a time.
	blockRecords = 500
)

// pipeline is one reader, the shards and the merger, joined by channels in place of the exchange.
type pipeline struct {
	options
	rules  engine.Workload
	origin engine.Origin
	input  purchases
	books  books
	meter  meter

	parser     engine.Parser
	reader     *engine.Reader
	partitions []*engine.Partition
	records    int64
	block      []byte
	payload    []byte

	// tasks are the shards and then the merger.
	tasks  []*task
	merger *engine.Merger
	frames [][]message
}

func (p *pipeline) volume() string    { return filepath.Join(p.root, "volume") }
func (p *pipeline) storePath() string { return filepath.Join(p.root, "store") }

func newPipeline(o options) (*pipeline, error) {
	resource, err := manifest.LoadForFiles(fmt.Appendf(nil, spec, retention))
	if err != nil {
		return nil, err
	}
	p := &pipeline{
		options: o, input: purchases{ids: o.ids}, books: books{}, frames: make([][]message, o.shards),
		origin: engine.Origin{Pipeline: "day", Generation: 1, Shards: o.shards, Topics: []string{"purchases"}, ClosedThrough: engine.None, CoveredFrom: engine.None},
	}
	if p.rules, err = revenue.New(&resource.Spec); err != nil {
		return nil, err
	}
	p.reader = engine.NewReader(p.rules.Timing(), p.origin, engine.FrameBytes, func(shard int, frame []byte) {
		p.frames[shard] = append(p.frames[shard], frame)
	})
	for i := range partitions {
		p.partitions = append(p.partitions, p.reader.Add(0, i, engine.NewInput(0), firstDay))
	}
	p.parser, err = p.rules.NewParser(decode.JSONFormat)
	return p, err
}

// session opens every task, as a worker does when it starts, runs them while feed does, and stops them.
func (p *pipeline) session(ctx context.Context, feed func(context.Context) error) error {
	running, ctx := errgroup.WithContext(ctx)
	var opening errgroup.Group
	p.tasks = make([]*task, p.shards+1)
	for i := range p.tasks {
		inputs := make(engine.Inputs, len(p.origin.Topics))
		if i == p.shards {
			inputs = engine.ShardInputs(p.shards)
		}
		opening.Go(func() (err error) {
			p.tasks[i], err = p.openTask(ctx, i, engine.NewState(p.origin.Generation, inputs))
			return err
		})
	}
	if err := opening.Wait(); err != nil {
		return err
	}
	shards, merger := p.tasks[:p.shards], p.tasks[p.shards]
	running.Go(func() error { return merger.run(ctx) })
	running.Go(func() error {
		defer close(merger.inbox)
		group, ctx := errgroup.WithContext(ctx)
		for _, shard := range shards {
			group.Go(func() error { return shard.run(ctx) })
		}
		group.Go(func() error {
			// The meter tells the generator's CPU time by the clock of this thread.
			runtime.LockOSThread()
			defer runtime.UnlockOSThread()
			err := feed(ctx)
			for _, shard := range shards {
				close(shard.inbox)
			}
			return err
		})
		return group.Wait()
	})
	return running.Wait()
}

// round sends each shard about frameRecords of the records that next appends, and orders a checkpoint if one is due.
func (p *pipeline) round(ctx context.Context, next func([]byte) []byte) error {
	before := p.records
	for left := frameRecords * p.shards; left > 0; left -= blockRecords {
		began := threadCPU()
		p.block = p.block[:0]
		for range min(left, blockRecords) {
			p.block = next(p.block)
		}
		p.meter.generating += threadCPU() - began
		if err := p.read(p.block); err != nil {
			return err
		}
	}
	p.flush(ctx)
	if between := p.ids / p.checkpoints; p.records/between > before/between {
		for _, t := range p.tasks {
			t.send(ctx, nil)
		}
	}
	return ctx.Err()
}

func (p *pipeline) read(block []byte) (err error) {
	record := decode.Record{Topic: p.origin.Topics[0]}
	record.Timestamp = p.input.now()
	for ; len(block) > 0; block, p.records = block[len(template):], p.records+1 {
		record.Value, record.Partition, record.Offset = block[:len(template)], int(p.records%partitions), p.records/partitions
		var proposal engine.Proposal
		if p.payload, proposal, err = p.parser.Parse(p.payload[:0], &record, record.Timestamp); err != nil {
			return err
		}
		p.reader.Propose(p.partitions[record.Partition], record.Offset, 0, p.payload, proposal, record.Timestamp)
	}
	return nil
}

func (p *pipeline) flush(ctx context.Context) {
	p.reader.Flush(p.input.now())
	for shard, frames := range p.frames {
		for _, frame := range frames {
			p.tasks[shard].send(ctx, frame)
		}
		p.frames[shard] = frames[:0]
	}
}
