package pages

import (
	"encoding/binary"
	"hash/crc32"
	"math/bits"
)

const (
	// filterBitsPerKey gives one false positive in about 3,700 lookups, so under 1% over 32 files.
	filterBitsPerKey = 20
	// BlockBytes is a cache line.
	BlockBytes = 64
)

var le = binary.LittleEndian

// Scale maps a hash onto [0, n), keeping its order.
func Scale(hash uint64, n int) int {
	i, _ := bits.Mul64(hash, uint64(n))
	return int(i)
}

// Filter is a Bloom filter in blocks of one cache line. The high half of a key picks the block, so keys in page
// order fill the blocks in order. Six bits of the low half pick one bit in each of the block's eight words.
type Filter []byte

// FilterBytes returns the size of a filter with room for some keys.
func FilterBytes(keys int) int { return (keys*filterBitsPerKey/8/BlockBytes + 1) * BlockBytes }

// Checksum is for the file's header.
func (f Filter) Checksum() uint32 { return crc32.Checksum(f, castagnoli) }

// Block is the part of a filter that answers for a key.
type Block [BlockBytes]byte

// Block returns the block for the high half of a key.
func (f Filter) Block(hi uint64) *Block {
	at := Scale(hi, len(f)/BlockBytes) * BlockBytes
	return (*Block)(f[at : at+BlockBytes])
}

// Add takes the low half of a key.
func (b *Block) Add(lo uint64) {
	b.set(0, lo)
	b.set(1, lo)
	b.set(2, lo)
	b.set(3, lo)
	b.set(4, lo)
	b.set(5, lo)
	b.set(6, lo)
	b.set(7, lo)
}

func (b *Block) set(word int, lo uint64) {
	le.PutUint64(b[8*word:], le.Uint64(b[8*word:])|1<<(lo>>(6*word)&63))
}

// Glance is 0 for 96% of the keys that were not added, and 1 for the rest and all that were. It has no branch.
func (b *Block) Glance(lo uint64) uint8 {
	return uint8(le.Uint64(b[:]) >> (lo & 63) & (le.Uint64(b[8:]) >> (lo >> 6 & 63)) & (le.Uint64(b[16:]) >> (lo >> 12 & 63)) & 1)
}

// MayHold reports whether a key may have been added.
func (b *Block) MayHold(lo uint64) bool {
	return b.Glance(lo) != 0 && b.get(3, lo)&b.get(4, lo)&b.get(5, lo)&b.get(6, lo)&b.get(7, lo)&1 != 0
}

// get returns the chosen bit of a word in its lowest bit.
func (b *Block) get(word int, lo uint64) uint64 {
	return le.Uint64(b[8*word:]) >> (lo >> (6 * word) & 63)
}
