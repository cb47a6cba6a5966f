package sample

import (
	"cmp"

	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/frame"
)

// Linger is how many milliseconds of arrivals share a frame, as in a worker.
const Linger = 500

// clock gets the watermark from the engine itself: from a reader, and a shard that has no rules but time.
type clock struct {
	Moment
	reader     *engine.Reader
	shard      *engine.Shard
	partitions []*engine.Partition
	flushed    int64
	err        error
}

// timeOnly is as much of a workload, and of its shard, as a shard that is never saved uses.
type timeOnly struct {
	engine.Workload
	engine.Logic
	timing engine.Timing
}

func (t timeOnly) Timing() engine.Timing { return t.timing }
func (t timeOnly) OpenShard(engine.Origin, []byte, engine.Disk) (engine.ShardLogic, error) {
	return t, nil
}
func (timeOnly) Apply([]engine.Record) error { return nil }
func (timeOnly) Advance(int64)               {}
func (timeOnly) Buffered() int               { return 0 }
func (timeOnly) Drain(func([]byte))          {}

func newClock(timing engine.Timing, partitions int) (_ *clock, err error) {
	c := &clock{Moment: Moment{engine.None, engine.None}}
	origin := engine.Origin{Generation: 1, Shards: 1, Topics: []string{"sample"}}
	c.reader = engine.NewReader(timing, origin, engine.FrameBytes, func(_ int, frame []byte) {
		_, err := c.shard.Process(exchange.Message{Offset: c.shard.State().Offset, Value: frame})
		c.Watermark, c.err = c.shard.State().Watermark, cmp.Or(c.err, err)
	})
	for i := range partitions {
		c.partitions = append(c.partitions, c.reader.Add(0, i, engine.NewInput(0), 0))
	}
	c.shard, err = engine.OpenShard(timeOnly{timing: timing}, origin, 0, engine.NewState(origin.Generation, engine.Inputs{nil}), engine.Disk{})
	return c, err
}

// advance moves on to an arrival. It stops on the way where the last partition turns idle, from when on the
// watermark follows the clock.
func (c *clock) advance(to int64) {
	if to <= c.Clock {
		return
	} else if c.Clock == engine.None {
		for _, p := range c.partitions {
			p.Advanced, p.CaughtUp = to, engine.None
		}
	}
	if c.Clock = to; to < c.flushed+Linger {
		return
	}
	quiet := c.flushed
	for _, p := range c.partitions {
		if p.Flags&frame.Ended == 0 {
			quiet = max(quiet, c.reader.IdleAt(p))
		}
	}
	if quiet < to {
		c.reader.Flush(quiet)
	}
	c.flushed = to
	c.reader.Flush(to)
}

func (c *clock) propose(partition int, proposal engine.Proposal) error {
	p := c.partitions[partition]
	c.reader.Propose(p, p.To, 0, nil, proposal, max(c.Clock, 0))
	return c.err
}

func (c *clock) end(partition int) { c.partitions[partition].Flags |= frame.Ended }
