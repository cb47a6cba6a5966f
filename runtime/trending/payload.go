package trending

import (
	"iter"

	"tidemark.dev/tidemark/runtime/wire"
)

// A payload starts with its kind. Readers send the first three to shards, and shards the rest to the merger.
const (
	kindPost     = iota // time, delay, ID, keys
	kindInvalid         // see verdict.AppendInvalid
	kindFiltered        // nothing
	kindCounts          // a slide's start, and see counts.Table.Append
	kindNewest          // see buffer.newest
	kindCounters        // see verdict.Buffer
	kindSide            // see verdict.Buffer
)

// post is a decoded kindPost.
type post struct {
	// delay is how long after time the post arrived, or 0 if that is not known. It is negative for a post from the future.
	time, delay int64
	id          []byte
	// keys holds each key after its length. No two are the same.
	keys []byte
}

func (p *post) append(dst []byte) []byte {
	dst = wire.AppendInt(wire.AppendInt(append(dst, kindPost), p.time), p.delay)
	return append(wire.AppendBytes(dst, p.id), p.keys...)
}

func (p *post) read(in *wire.Reader) {
	p.time, p.delay = in.Int(), in.Int()
	p.id, p.keys = in.Bytes(), in.Rest()
}

func eachKey(keys []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for in := wire.NewReader(keys); len(in.Rest()) > 0; {
			if !yield(in.Bytes()) {
				return
			}
		}
	}
}
