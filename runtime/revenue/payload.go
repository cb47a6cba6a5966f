package revenue

import (
	"encoding/binary"

	"tidemark.dev/tidemark/runtime/money"
	"tidemark.dev/tidemark/runtime/verdict"
	"tidemark.dev/tidemark/runtime/wire"
)

// These are the payloads that shards send beside those of every workload.
const (
	kindSum   = verdict.KindOwn + iota // count, amount, window start, dimensions
	kindTally                          // see bookedTally
	kindFound                          // a bit for each path of the fingerprint that some counted event had
)

// purchase is a decoded verdict.KindEvent.
type purchase struct {
	id          verdict.ID
	fingerprint uint64
	// lacking has a bit for each path of deduplication.fingerprint that had no value.
	lacking int64
	// delay is how long after time the purchase arrived, or 0.
	time, delay int64
	amount      money.Amount
	// dimensions holds each value after its length, in the order of the names.
	dimensions []byte
}

// Times through the year 9999 and fingerprints both fit 48 bits.
const uint48Bytes = 6

func appendUint48(dst []byte, n uint64) []byte {
	return binary.LittleEndian.AppendUint64(dst, n)[:len(dst)+uint48Bytes]
}

func readUint48(r *wire.Reader) uint64 {
	b := r.Rest()
	if !r.Skip(uint48Bytes) {
		return 0
	}
	return uint64(binary.LittleEndian.Uint32(b)) | uint64(binary.LittleEndian.Uint16(b[4:]))<<32
}

func readAmount(r *wire.Reader) money.Amount {
	amount, n := money.Decode(r.Rest())
	r.Skip(n)
	return amount
}

// appendHead starts a purchase. Few lack a part of their fingerprint, so only those say which, after an empty ID.
func appendHead(dst, id []byte, lacking int64) []byte {
	if lacking != 0 {
		dst = wire.AppendUint(verdict.AppendID(dst, nil), lacking)
	}
	return verdict.AppendID(dst, id)
}

func readHead(r *wire.Reader) (id verdict.ID, lacking int64) {
	if id = verdict.ReadID(r); len(id.Packed) == 0 {
		lacking, id = r.Uint(), verdict.ReadID(r)
	}
	return id, lacking
}

func (p *purchase) read(r *wire.Reader) {
	p.id, p.lacking = readHead(r)
	p.fingerprint = readUint48(r)
	p.delay = r.Uint()
	p.time = int64(readUint48(r))
	p.amount = readAmount(r)
	p.dimensions = r.Rest()
}

// sum is the money and the number of events in a group.
type sum struct {
	amount money.Amount
	count  int64
}

func (s *sum) add(other sum) { s.amount, s.count = s.amount.Add(other.amount), s.count+other.count }

func (s sum) append(dst []byte) []byte { return s.amount.AppendBinaryTo(wire.AppendUint(dst, s.count)) }

func readSum(r *wire.Reader) sum { return sum{count: r.Uint(), amount: readAmount(r)} }
