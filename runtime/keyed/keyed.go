// Package keyed is a table from keys of bytes to values, for sums in which many keys are new. Unlike a map it keeps
// the order of first use, and a new key allocates nothing once the table has grown.
package keyed

import (
	"bytes"
	"math/bits"
	"math/rand/v2"
	"unsafe"
)

// Table is empty as its zero value. The caller hashes the keys, always in the same way.
type Table[V any] struct {
	// Entries are in the order of first use.
	Entries []Entry[V]
	// A slot holds 1 plus an index of Entries, or 0. At most half are in use.
	slots []uint32
	keys  []byte
}

// Entry is a key's hash and value. Table.Key returns the key.
type Entry[V any] struct {
	Hash     uint64
	Value    V
	at, size uint32
}

const leastSlots = 8

// salt keeps whoever writes the keys from aiming them at one slot. Nothing else depends on it.
var salt = rand.Uint64() | 1

// Key returns the key of one of the table's entries, or of a copy of one.
func (t *Table[V]) Key(e *Entry[V]) []byte { return t.keys[e.at : e.at+e.size] }

// slot returns the slot that has a key, or the empty one where it belongs.
func (t *Table[V]) slot(hash uint64, key []byte) *uint32 {
	for i, _ := bits.Mul64(hash*salt, uint64(len(t.slots))); ; i = (i + 1) & uint64(len(t.slots)-1) {
		slot := &t.slots[i]
		if *slot == 0 {
			return slot
		}
		if e := &t.Entries[*slot-1]; e.Hash == hash && bytes.Equal(t.Key(e), key) {
			return slot
		}
	}
}

// Put returns a key's value, which is zero if the key is new. The pointer is valid until the next Put.
func (t *Table[V]) Put(hash uint64, key []byte) (value *V, isNew bool) {
	if 2*len(t.Entries) >= len(t.slots) {
		t.slots = make([]uint32, max(leastSlots, 2*len(t.slots)))
		for i := range t.Entries {
			*t.slot(t.Entries[i].Hash, t.Key(&t.Entries[i])) = uint32(i + 1)
		}
	}
	slot := t.slot(hash, key)
	if isNew = *slot == 0; isNew {
		t.Entries = append(t.Entries, Entry[V]{Hash: hash, at: uint32(len(t.keys)), size: uint32(len(key))})
		t.keys, *slot = append(t.keys, key...), uint32(len(t.Entries))
	}
	return &t.Entries[*slot-1].Value, isNew
}

// Get returns a key's value, or zero.
func (t *Table[V]) Get(hash uint64, key []byte) (value V) {
	if len(t.Entries) > 0 {
		if slot := *t.slot(hash, key); slot != 0 {
			return t.Entries[slot-1].Value
		}
	}
	return value
}

// Reset empties the table and keeps its memory.
func (t *Table[V]) Reset() {
	clear(t.slots)
	t.Entries, t.keys = t.Entries[:0], t.keys[:0]
}

// Memory returns the bytes that the table holds.
func (t *Table[V]) Memory() int {
	return 4*cap(t.slots) + int(unsafe.Sizeof(Entry[V]{}))*cap(t.Entries) + cap(t.keys)
}
