package revenue

import (
	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/runtime/keyed"
	"tidemark.dev/tidemark/runtime/wire"
)

// buffer is a shard's verdict.Buffer.
type buffer struct {
	// groups is keyed by window start and dimensions.
	groups keyed.Table[sum]
	// tallies are in the order of first use, and recent is the last one used.
	tallies   []*bookedTally
	byBooking map[booking]*bookedTally
	recent    *bookedTally
	// found is the payload of kindFound.
	found   int64
	bytes   int
	scratch []byte
}

const (
	windowStartBytes = 8
	// sumBytes stands for the size of a sum's payload without its key.
	sumBytes = 24
	// tallyBytes stands for the size of a tally's payload.
	tallyBytes = 48
)

func (b *buffer) add(key []byte, more sum) {
	group, isNew := b.groups.Put(xxh3.Hash(key), key)
	if isNew {
		b.bytes += sumBytes + len(key)
	}
	group.add(more)
}

func (b *buffer) tally(at booking) *tally {
	if b.recent == nil || b.recent.booking != at {
		if b.recent = b.byBooking[at]; b.recent == nil {
			b.recent = &bookedTally{booking: at}
			b.byBooking[at], b.tallies = b.recent, append(b.tallies, b.recent)
			b.bytes += tallyBytes
		}
	}
	return &b.recent.tally
}

func (b *buffer) Bytes() int { return b.bytes }

func (b *buffer) Each(emit func(payload []byte)) {
	if b.found != 0 {
		b.scratch = wire.AppendUint(append(b.scratch[:0], kindFound), b.found)
		emit(b.scratch)
	}
	for _, group := range b.groups.Entries {
		b.scratch = append(group.Value.append(append(b.scratch[:0], kindSum)), b.groups.Key(&group)...)
		emit(b.scratch)
	}
	for _, t := range b.tallies {
		b.scratch = t.append(append(b.scratch[:0], kindTally))
		emit(b.scratch)
	}
}

func (b *buffer) Reset() {
	b.groups.Reset()
	clear(b.byBooking)
	b.tallies, b.recent = b.tallies[:0], nil
	b.found, b.bytes = 0, 0
}

func (b *buffer) Restore(kind int64, in *wire.Reader) {
	switch kind {
	case kindSum:
		more := readSum(in)
		b.add(in.Rest(), more)
	case kindTally:
		more := readBookedTally(in)
		b.tally(more.booking).add(&more.tally)
	case kindFound:
		b.found |= in.Uint()
	default:
		in.Fail()
	}
}
