package revenue

import (
	"bytes"
	"hash/maphash"

	"tidemark.dev/tidemark/runtime/wire"
)

// buffer is a shard's verdict.Buffer.
type buffer struct {
	// groups are in the order of first use. Their keys, a window's start and the dimensions, lie in keys, and
	// byHash finds them. With many groups nearly every event makes a new one, which this way allocates nothing.
	groups []partial
	keys   []byte
	byHash map[uint64]int
	// tallies are in the order of first use, and recent is the last one used.
	tallies   []*bookedTally
	byBooking map[booking]*bookedTally
	recent    *bookedTally
	// found is the payload of kindFound.
	found   int64
	bytes   int
	scratch []byte
}

type partial struct {
	from, to int
	sum
}

const (
	windowStartBytes = 8
	// sumBytes stands for the size of a sum's payload without its key.
	sumBytes = 24
	// tallyBytes stands for the size of a tally's payload.
	tallyBytes = 48
)

var groupSeed = maphash.MakeSeed()

func (b *buffer) add(key []byte, more sum) {
	for hash := maphash.Bytes(groupSeed, key); ; hash++ {
		i, taken := b.byHash[hash]
		if !taken {
			b.byHash[hash] = len(b.groups)
			b.groups = append(b.groups, partial{from: len(b.keys), to: len(b.keys) + len(key), sum: more})
			b.keys, b.bytes = append(b.keys, key...), b.bytes+sumBytes+len(key)
			return
		} else if group := &b.groups[i]; bytes.Equal(b.keys[group.from:group.to], key) {
			group.add(more)
			return
		}
	}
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
	for _, group := range b.groups {
		b.scratch = append(group.append(append(b.scratch[:0], kindSum)), b.keys[group.from:group.to]...)
		emit(b.scratch)
	}
	for _, t := range b.tallies {
		b.scratch = t.append(append(b.scratch[:0], kindTally))
		emit(b.scratch)
	}
}

func (b *buffer) Reset() {
	clear(b.byHash)
	clear(b.byBooking)
	b.tallies, b.recent = b.tallies[:0], nil
	b.groups, b.keys, b.found, b.bytes = b.groups[:0], b.keys[:0], 0, 0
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
