package engine

import (
	"math/bits"

	"tidemark.dev/tidemark/runtime/frame"
)

// FrameBytes is the usual size at which a reader sends its frames whatever the time.
const FrameBytes = 64 << 10

// A shard may send all of a frame's records on to side outputs, each with its position and its topic's name.
// That, its buffer and one large record must fit in a message, so long names make frames smaller.
const divertedBytes, leastRecordBytes, positionBytes = 560 << 10, 14, 16

// Reader bundles the records of some source partitions into one frame per shard, and keeps their watermarks.
// Every flush sends a frame to every shard. The caller supplies the clock.
type Reader struct {
	timing     Timing
	frameBytes int
	send       func(shard int, frame []byte)

	header     frame.Header
	partitions []*Partition
	// listed are the partitions that the next frames cover: at least those that have moved.
	listed  []*Partition
	bodies  [][]byte
	scratch []byte
}

// Partition is a reader's view of one source partition.
type Partition struct {
	// Range is what the next frames will cover.
	frame.Range
	// Advanced is the last time at which a record moved the watermark.
	Advanced int64
	// CaughtUp is the time since which the caller has known the partition to be at the end of its log, or End.
	CaughtUp int64
	// Goal is the offset below which the partition is frame.Behind.
	Goal int64
	// Idled counts the times that the partition has turned idle.
	Idled int64

	// index is its place in listed, or unlisted.
	index    int
	boundary int64
}

const unlisted = -1

// NewReader returns a reader with no partitions. It hands each frame over to send.
func NewReader(timing Timing, origin Origin, frameBytes int, send func(shard int, frame []byte)) *Reader {
	for _, topic := range origin.Topics {
		frameBytes = min(frameBytes, divertedBytes*leastRecordBytes/(leastRecordBytes+positionBytes+len(topic)))
	}
	return &Reader{
		timing: timing, frameBytes: frameBytes, send: send,
		header: frame.Header{Generation: origin.Generation, Lineage: origin.Lineage, Partitions: make([]int, len(origin.Topics))},
		bodies: make([][]byte, origin.Shards),
	}
}

// Count tells the reader how many partitions a topic has, its own and others'.
func (r *Reader) Count(topic, partitions int) {
	r.header.Partitions[topic] = max(r.header.Partitions[topic], partitions)
}

// Add starts a partition where a shard's input stands.
func (r *Reader) Add(topic, number int, at Input, now int64) *Partition {
	p := &Partition{
		Range:    frame.Range{Topic: topic, Partition: number, From: at.Mark, To: at.Mark, Cursor: at.Cursor, Watermark: at.Watermark},
		Advanced: now, CaughtUp: End,
		index: unlisted, boundary: r.timing.NextBoundary(at.Watermark),
	}
	r.Count(topic, number+1)
	r.partitions = append(r.partitions, p)
	return p
}

// Propose adds a partition's next record. It flushes when the watermark crosses a boundary, so that whether
// the following records are late does not depend on where frames happen to end.
func (r *Reader) Propose(p *Partition, offset, cursor int64, payload []byte, proposal Proposal, now int64) {
	route := proposal.Route
	if !proposal.Routed {
		route = uint64(offset) * 0x9e3779b97f4a7c15
	}
	shard, _ := bits.Mul64(route, uint64(len(r.bodies)))
	r.list(p)
	body := frame.AppendRecord(r.bodies[shard], p.index, offset-p.From, payload)
	r.bodies[shard] = body
	r.Pass(p, offset+1, cursor)
	if watermark := proposal.Time - r.timing.OutOfOrderness; watermark > p.Watermark {
		p.Watermark, p.Advanced = watermark, now
	}
	if len(body) >= r.frameBytes || p.Watermark >= p.boundary {
		r.FlushMoved(now)
	}
}

// Pass moves a partition on to an offset, over offsets that hold no record.
func (r *Reader) Pass(p *Partition, next, cursor int64) {
	if next > p.To {
		p.To, p.Cursor = next, cursor
		r.list(p)
	}
}

func (r *Reader) list(p *Partition) {
	if p.index == unlisted {
		p.index, r.listed = len(r.listed), append(r.listed, p)
	}
}

// Buffered reports whether any partition has moved since the last flush.
func (r *Reader) Buffered() bool { return len(r.listed) > 0 }

// IdleAt returns the time at which a partition turns idle if nothing changes.
func (r *Reader) IdleAt(p *Partition) int64 {
	return max(p.Advanced, p.CaughtUp) + r.timing.IdleTimeout
}

// Flush sends the buffered records, and each partition's control as of now.
func (r *Reader) Flush(now int64) {
	for _, p := range r.partitions {
		r.list(p)
	}
	r.FlushMoved(now)
}

// FlushMoved leaves out the partitions that have not moved, so it renews no lease of theirs. With them, the headers
// of the frames at each partition's boundaries would grow with the square of the partitions.
func (r *Reader) FlushMoved(now int64) {
	r.header.Tick, r.header.Ranges = now, r.header.Ranges[:0]
	for _, p := range r.listed {
		was := p.Flags
		p.Flags &= frame.Ended
		if p.To < p.Goal {
			p.Flags |= frame.Behind
		} else if now >= r.IdleAt(p) {
			if p.Flags |= frame.Idle; was&frame.Idle == 0 {
				p.Idled++
			}
		}
		r.header.Ranges = append(r.header.Ranges, p.Range)
		p.From, p.index = p.To, unlisted
		if p.Watermark >= p.boundary {
			p.boundary = r.timing.NextBoundary(p.Watermark)
		}
	}
	r.scratch = r.header.Append(r.scratch[:0])
	for shard, body := range r.bodies {
		r.send(shard, append(append(make([]byte, 0, len(r.scratch)+len(body)), r.scratch...), body...))
		r.bodies[shard] = body[:0]
	}
	r.listed = r.listed[:0]
}
