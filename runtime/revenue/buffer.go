package revenue

import "tidemark.dev/tidemark/runtime/wire"

// buffer is a shard's verdict.Buffer.
type buffer struct {
	// groups is keyed by window start and dimensions. Empty ones are kept for reuse.
	groups  map[string]*partial
	touched []*partial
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
	key string
	sum
}

const (
	windowStartBytes = 8
	// sumBytes stands for the size of a sum's payload without its key.
	sumBytes = 24
	// tallyBytes stands for the size of a tally's payload.
	tallyBytes = 48
	// keptGroups bounds the empty groups kept for reuse.
	keptGroups = 1 << 12
)

func (b *buffer) add(key []byte, more sum) {
	group := b.groups[string(key)]
	if group == nil {
		group = &partial{key: string(key)}
		b.groups[group.key] = group
	}
	if group.count == 0 {
		b.touched = append(b.touched, group)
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
	for _, group := range b.touched {
		b.scratch = append(group.append(append(b.scratch[:0], kindSum)), group.key...)
		emit(b.scratch)
	}
	for _, t := range b.tallies {
		b.scratch = t.append(append(b.scratch[:0], kindTally))
		emit(b.scratch)
	}
}

func (b *buffer) Reset() {
	for _, group := range b.touched {
		group.sum = sum{}
	}
	if len(b.groups) > keptGroups {
		clear(b.groups)
	}
	clear(b.byBooking)
	b.tallies, b.recent = b.tallies[:0], nil
	b.touched, b.found, b.bytes = b.touched[:0], 0, 0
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
