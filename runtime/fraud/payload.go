package fraud

import (
	"tidemark.dev/tidemark/runtime/fraud/cards"
	"tidemark.dev/tidemark/runtime/verdict"
	"tidemark.dev/tidemark/runtime/wire"
)

// kindDecisions is the payload that shards send beside those of every workload. For each swipe it holds the
// reader's payload and the fix that contradicts it, which is empty for an approval.
const kindDecisions = verdict.KindOwn

// swipe is a decoded verdict.KindEvent.
type swipe struct {
	transaction, card verdict.ID
	cards.Fix
	// delay is how long after its time the swipe arrived, or 0.
	delay int64
	// identity holds both IDs, and content the fix.
	identity, content []byte
}

func (s *swipe) read(in *wire.Reader) {
	start := in.Rest()
	s.transaction, s.card = verdict.ReadID(in), verdict.ReadID(in)
	rest := in.Rest()
	if s.identity = start[:len(start)-len(rest)]; in.Skip(cards.FixBytes) {
		s.content, s.Fix, s.delay = rest[:cards.FixBytes], cards.ReadFix(rest), in.Uint()
	}
}

// decisions is a shard's verdict.Buffer: nothing, or one payload of kindDecisions.
type decisions []byte

func (d *decisions) open() []byte {
	if len(*d) == 0 {
		return append(*d, kindDecisions)
	}
	return *d
}

func (d *decisions) add(payload, contradiction []byte) {
	*d = wire.AppendBytes(wire.AppendBytes(d.open(), payload), contradiction)
}

func (d *decisions) Bytes() int { return len(*d) }

func (d *decisions) Each(emit func(payload []byte)) {
	if len(*d) > 0 {
		emit(*d)
	}
}

func (d *decisions) Reset() { *d = (*d)[:0] }

func (d *decisions) Restore(kind int64, in *wire.Reader) {
	if *d = append(d.open(), in.Rest()...); kind != kindDecisions {
		in.Fail()
	}
}
