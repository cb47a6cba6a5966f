package counts

import (
	"bytes"
	"cmp"
	"math/bits"
	"math/rand/v2"
	"slices"
	"unsafe"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/runtime/wire"
)

// Table counts keys in memory, and keeps them in the order of their first use. The zero value is empty.
type Table struct {
	// A slot holds 1 plus an index of entries, or 0. At most half are in use.
	slots   []uint32
	entries []entry
	keys    []byte
}

type entry struct {
	hash     uint64
	count    int64
	at, size uint32
}

const leastSlots = 8

// salt keeps whoever writes the keys from aiming them at one slot. Nothing else depends on it.
var salt = rand.Uint64() | 1

func (t *Table) key(e *entry) []byte { return t.keys[e.at : e.at+e.size] }

// slot returns the slot that has a key, or the empty one where it belongs.
func (t *Table) slot(hash uint64, key []byte) *uint32 {
	for i, _ := bits.Mul64(hash*salt, uint64(len(t.slots))); ; i = (i + 1) & uint64(len(t.slots)-1) {
		slot := &t.slots[i]
		if *slot == 0 {
			return slot
		}
		if e := &t.entries[*slot-1]; e.hash == hash && bytes.Equal(t.key(e), key) {
			return slot
		}
	}
}

// Add raises a key's count, and reports whether the key is new.
func (t *Table) Add(key []byte, count int64) bool { return t.add(xxh3.Hash(key), key, count) }

func (t *Table) add(hash uint64, key []byte, count int64) bool {
	if 2*len(t.entries) >= len(t.slots) {
		t.slots = make([]uint32, max(leastSlots, 2*len(t.slots)))
		for i := range t.entries {
			*t.slot(t.entries[i].hash, t.key(&t.entries[i])) = uint32(i + 1)
		}
	}
	slot := t.slot(hash, key)
	if *slot != 0 {
		t.entries[*slot-1].count += count
		return false
	}
	t.entries = append(t.entries, entry{hash, count, uint32(len(t.keys)), uint32(len(key))})
	t.keys, *slot = append(t.keys, key...), uint32(len(t.entries))
	return true
}

func (t *Table) count(hash uint64, key []byte) int64 {
	if len(t.entries) > 0 {
		if slot := *t.slot(hash, key); slot != 0 {
			return t.entries[slot-1].count
		}
	}
	return 0
}

// Reset empties the table and keeps its memory.
func (t *Table) Reset() {
	clear(t.slots)
	t.entries, t.keys = t.entries[:0], t.keys[:0]
}

// Append appends the keys and their counts, as Store.Add takes them.
func (t *Table) Append(dst []byte) []byte {
	for i := range t.entries {
		dst = appendCount(dst, t.key(&t.entries[i]), t.entries[i].count)
	}
	return dst
}

func appendCount(dst, key []byte, count int64) []byte {
	return wire.AppendUint(wire.AppendBytes(dst, key), count)
}

// Each visits what Append wrote.
func Each(encoded []byte, visit func(key []byte, count int64)) error {
	in := wire.NewReader(encoded)
	for len(in.Rest()) > 0 {
		if key, count := in.Bytes(), in.Uint(); in.Err() == nil {
			visit(key, count)
		}
	}
	return in.Err()
}

// byHash returns the entries in the order of their hashes, in the memory of spare.
func (t *Table) byHash(spare []entry) []entry {
	sorted := append(spare[:0], t.entries...)
	slices.SortFunc(sorted, func(a, b entry) int { return cmp.Compare(a.hash, b.hash) })
	return sorted
}

func (t *Table) memory() int {
	return 4*cap(t.slots) + int(unsafe.Sizeof(entry{}))*cap(t.entries) + cap(t.keys)
}
