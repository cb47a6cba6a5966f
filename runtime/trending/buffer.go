package trending

import (
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/trending/counts"
	"tidemark.dev/tidemark/runtime/wire"
)

// buffer is a shard's verdict.Buffer. A key is in it once for each slide, however many
// posts have it, so a viral key is no more work for the merger than any other.
type buffer struct {
	// newest is the latest time that a post has shown to have come, or engine.None.
	newest int64
	// slides are in the order of first use, and recent is the last one used.
	slides  []*slideCounts
	byStart map[int64]*slideCounts
	recent  *slideCounts
	// spare is the first slide's of the last frame, kept for its memory.
	spare   *slideCounts
	bytes   int
	scratch []byte
}

type slideCounts struct {
	start int64
	counts.Table
}

// These stand for what a slide and a key add to a frame, apart from the key's own bytes.
const slideBytes, keyBytes = 16, 4

func newBuffer() buffer {
	return buffer{newest: engine.None, byStart: map[int64]*slideCounts{}}
}

func (b *buffer) add(start int64, key []byte, count int64) {
	if b.recent == nil || b.recent.start != start {
		if b.recent = b.byStart[start]; b.recent == nil {
			if b.recent, b.spare = b.spare, nil; b.recent == nil {
				b.recent = new(slideCounts)
			}
			b.recent.start, b.byStart[start], b.slides = start, b.recent, append(b.slides, b.recent)
			b.bytes += slideBytes
		}
	}
	if b.recent.Add(key, count) {
		b.bytes += keyBytes + len(key)
	}
}

func (b *buffer) Bytes() int { return b.bytes }

func (b *buffer) Each(emit func(payload []byte)) {
	if b.newest != engine.None {
		b.scratch = wire.AppendInt(append(b.scratch[:0], kindNewest), b.newest)
		emit(b.scratch)
	}
	for _, slide := range b.slides {
		b.scratch = slide.Append(wire.AppendInt(append(b.scratch[:0], kindCounts), slide.start))
		emit(b.scratch)
	}
}

func (b *buffer) Reset() {
	if len(b.slides) > 0 {
		b.spare = b.slides[0]
		b.spare.Reset()
	}
	clear(b.byStart)
	b.newest, b.slides, b.recent, b.bytes = engine.None, nil, nil, 0
}

func (b *buffer) Restore(kind int64, in *wire.Reader) {
	switch kind {
	case kindNewest:
		b.newest = in.Int()
	case kindCounts:
		start := in.Int()
		if counts.Each(in.Rest(), func(key []byte, count int64) { b.add(start, key, count) }) != nil {
			in.Fail()
		}
	default:
		in.Fail()
	}
}
