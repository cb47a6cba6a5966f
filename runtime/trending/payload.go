package trending

import (
	"iter"

	"tidemark.dev/tidemark/runtime/verdict"
	"tidemark.dev/tidemark/runtime/wire"
)

// These are the payloads that shards send beside those of every workload.
const (
	kindCounts = verdict.KindOwn + iota // a slide's start, and see counts.Table.Append
	kindNewest                          // see buffer.newest
)

// post is a decoded verdict.KindEvent.
type post struct {
	// delay is how long after time the post arrived, or 0 if that is not known. It is negative for a post from the future.
	time, delay int64
	id          verdict.ID
	// keys holds each key after its length. No two are the same.
	keys []byte
}

func (p *post) read(in *wire.Reader) {
	p.time, p.delay = in.Int(), in.Int()
	p.id, p.keys = verdict.ReadID(in), in.Rest()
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
