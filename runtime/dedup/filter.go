package dedup

import "encoding/binary"

const (
	// filterBitsPerEntry gives one false positive in about 3,700 lookups, so under 1% over maxFiles files.
	filterBitsPerEntry = 20
	filterBlockBytes   = 64
)

var le = binary.LittleEndian

// filter is a Bloom filter in blocks of one cache line. Hi picks the block, so entries in page order fill the
// blocks in order. Six bits of Lo pick one bit in each of the block's eight words.
type filter []byte

func newFilter(entries int) filter {
	return make(filter, (entries*filterBitsPerEntry/8/filterBlockBytes+1)*filterBlockBytes)
}

type filterBlock [filterBlockBytes]byte

func (f filter) block(hi uint64) *filterBlock {
	at := scale(hi, len(f)/filterBlockBytes) * filterBlockBytes
	return (*filterBlock)(f[at : at+filterBlockBytes])
}

func (b *filterBlock) set(word int, lo uint64) {
	le.PutUint64(b[8*word:], le.Uint64(b[8*word:])|1<<(lo>>(6*word)&63))
}

// get returns the chosen bit of a word in its lowest bit.
func (b *filterBlock) get(word int, lo uint64) uint64 {
	return le.Uint64(b[8*word:]) >> (lo >> (6 * word) & 63)
}

func (f filter) add(entries []Entry) {
	for i := range entries {
		b, lo := f.block(entries[i].Hi), entries[i].Lo
		b.set(0, lo)
		b.set(1, lo)
		b.set(2, lo)
		b.set(3, lo)
		b.set(4, lo)
		b.set(5, lo)
		b.set(6, lo)
		b.set(7, lo)
	}
}

// touch is to filter blocks what table.touch is to slots.
//
//go:noinline
func (f filter) touch(entries []Entry) (sum byte) {
	for i := range entries {
		sum += f[scale(entries[i].Hi, len(f)/filterBlockBytes)*filterBlockBytes]
	}
	return sum
}

// match returns the positions of the entries that may have been added, using buffer.
func (f filter) match(entries []Entry, buffer *[passSize]uint8) []uint8 {
	f.touch(entries)
	// Three words rule out 96% of the absent entries, without a branch.
	passed := buffer[:len(entries)]
	for i := range entries {
		b, lo := f.block(entries[i].Hi), entries[i].Lo
		passed[i] = uint8(b.get(0, lo) & b.get(1, lo) & b.get(2, lo) & 1)
	}
	matches := buffer[:0]
	for i, pass := range passed {
		if pass == 0 {
			continue
		}
		b, lo := f.block(entries[i].Hi), entries[i].Lo
		if b.get(3, lo)&b.get(4, lo)&b.get(5, lo)&b.get(6, lo)&b.get(7, lo)&1 != 0 {
			matches = append(matches, uint8(i))
		}
	}
	return matches
}
