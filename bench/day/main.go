//go:build linux

// Command day measures a pipeline whose deduplication state is full. It streams generated purchases through the
// parser, a reader, the shards and the merger, with merges and checkpoints, until expiry balances arrival. It then
// restarts them, and checks the counters and the revenue. docs/state.md has the method and the figures.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"
	"time"

	"tidemark.dev/tidemark/runtime/frame"
)

const (
	// A peak day has peakRate events a second over peakShards, which checkpoint every peakInterval seconds.
	peakRate, peakShards, peakInterval = 20_000, 24, 10
	retention                          = 24 * time.Hour

	// A sample is taken after each step. The state counts as empty for emptySteps, and as balanced from balanceSteps.
	stepsPerRetention                  = 100
	emptySteps, balanceSteps, allSteps = 2, 110, 130
	stepsPerLine                       = 10

	// retriesAfterRestart is how many old records must still be known after each restart.
	retriesAfterRestart = 10_000
)

type options struct {
	ids, checkpoints int64
	shards           int
	upload           bool
	root, profile    string
}

func main() {
	var o options
	flag.Int64Var(&o.ids, "ids", 20_000_000, "the IDs in one retention; a peak day has 1728000000, or 72000000 in each of its shards")
	flag.IntVar(&o.shards, "shards", peakShards, "the number of shards")
	flag.Int64Var(&o.checkpoints, "checkpoints", 0, "the checkpoints in one retention (default: so many that each is as large as on a peak day, which has 8640)")
	flag.BoolVar(&o.upload, "upload", false, "copy files to the store, in place of linking them; it takes twice the disk")
	flag.StringVar(&o.root, "dir", os.TempDir(), "where to make the volume and the store, which need about 32 bytes for each ID")
	flag.StringVar(&o.profile, "cpuprofile", "", "write a CPU profile of the time at balance to this file")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	r, err := run(ctx, o)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "day:", err)
		os.Exit(1)
	}
	fmt.Print("\n", r)
}

func run(ctx context.Context, o options) (r result, err error) {
	if least := int64(o.shards) * frameRecords * stepsPerRetention; o.shards < 1 || o.ids < least {
		return r, fmt.Errorf("-shards must be positive, and -ids at least %d for each shard", frameRecords*stepsPerRetention)
	} else if most := o.ids / int64(o.shards*frameRecords); o.checkpoints < 0 || o.checkpoints > most {
		return r, fmt.Errorf("-checkpoints must be from 1 to %d for so many IDs and shards", most)
	}
	o.checkpoints = cmp.Or(o.checkpoints, o.ids*peakShards/int64(o.shards*peakRate*peakInterval))
	if o.root, err = os.MkdirTemp(o.root, "tidemark-day-"); err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(o.root)) }()
	p, err := newPipeline(o)
	if err != nil {
		return r, err
	}
	r.options = o
	if err := p.session(ctx, func(ctx context.Context) error { return p.fill(ctx, &r) }); err != nil {
		return r, err
	}
	if r.cached, err = p.restart(ctx, false); err != nil {
		return r, err
	}
	if err := eachFile(o.root, evict); err != nil {
		return r, err
	}
	if r.uncached, err = p.restart(ctx, true); err != nil {
		return r, err
	}
	r.records, r.cents = p.records, p.input.cents
	return r, p.books.check(p.merger.Totals().Counters, &p.input)
}

// fill streams purchases from the empty state to the end of the time at balance.
func (p *pipeline) fill(ctx context.Context, r *result) error {
	fmt.Println(progressHeader)
	shown := 0
	for step := range allSteps + 1 {
		for p.input.unique < p.ids*int64(step)/stepsPerRetention {
			if err := p.round(ctx, p.input.appendNext); err != nil {
				return err
			}
		}
		s, err := p.sample()
		if err != nil {
			return err
		}
		if r.samples = append(r.samples, s); step == emptySteps || step > 0 && step%stepsPerLine == 0 {
			fmt.Println(r.samples[shown:].progress(p.ids))
			shown = step
		}
		if step == balanceSteps && p.profile != "" {
			stop, err := startProfile(p.profile)
			if err != nil {
				return err
			}
			defer stop()
		}
	}
	return nil
}

func startProfile(path string) (stop func(), err error) {
	file, err := os.Create(path)
	if err != nil {
		return nil, err
	}
	return func() { pprof.StopCPUProfile(); _ = file.Close() }, pprof.StartCPUProfile(file)
}

// restart returns how long it takes to open every task. It then sends old retries, and ends the input if it is the last.
func (p *pipeline) restart(ctx context.Context, last bool) (took time.Duration, err error) {
	began := time.Now()
	err = p.session(ctx, func(ctx context.Context) error {
		took = time.Since(began)
		for end := p.records + retriesAfterRestart; p.records < end; {
			if err := p.round(ctx, func(dst []byte) []byte { return p.input.appendRetry(dst, oldestRetry) }); err != nil {
				return err
			}
		}
		if last {
			for _, partition := range p.partitions {
				partition.Flags |= frame.Ended
			}
			p.flush(ctx)
		}
		return nil
	})
	return took, err
}
