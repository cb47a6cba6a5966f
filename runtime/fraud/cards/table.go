package cards

import (
	"cmp"
	"slices"

	"tidemark.dev/tidemark/runtime/pages"
)

const (
	slotBytes  = 8
	leastSlots = 64
	// A slot is zero, or the top of a key above one more than the position of its record.
	positionMask = 1<<32 - 1
)

// table holds the records that have changed since the last flush, behind an open-addressing index.
// A record that grows is written anew, and the old one is garbage until the flush.
type table struct {
	records []byte
	slots   []uint64
	count   int
}

func (t *table) bytes() int { return len(t.records) + len(t.slots)*slotBytes }

func (t *table) record(slot uint64) record { return recordAt(t.records[slot&positionMask-1:]) }

// find returns a key's record, or nil, and its slot.
func (t *table) find(key Key) (record, *uint64) {
	tag := key.Hi &^ positionMask
	for i := pages.Scale(tag, len(t.slots)); ; {
		slot := &t.slots[i]
		if *slot == 0 {
			return nil, slot
		} else if *slot&^positionMask == tag {
			if r := t.record(*slot); r.key() == key {
				return r, slot
			}
		}
		if i++; i == len(t.slots) {
			i = 0
		}
	}
}

// touch loads what find will, in loops whose cache misses overlap.
//
//go:noinline
func (t *table) touch(keys []Key) (sum uint64) {
	for _, key := range keys {
		sum += t.slots[pages.Scale(key.Hi&^positionMask, len(t.slots))]
	}
	for _, key := range keys {
		if slot := t.slots[pages.Scale(key.Hi&^positionMask, len(t.slots))]; slot != 0 {
			sum += uint64(t.records[slot&positionMask-1])
		}
	}
	return sum
}

func (t *table) put(key Key, h History) {
	old, slot := t.find(key)
	if old != nil && len(h) <= len(old.history()) {
		appendRecord(old[:0], key, h)
		return
	}
	*slot = key.Hi&^positionMask | uint64(len(t.records)+1)
	t.records = appendRecord(t.records, key, h)
	if old == nil {
		if t.count++; 2*t.count > len(t.slots) {
			t.grow()
		}
	}
}

func (t *table) grow() {
	old := t.slots
	t.slots = make([]uint64, 2*len(old))
	for _, slot := range old {
		if slot == 0 {
			continue
		}
		i := pages.Scale(slot&^positionMask, len(t.slots))
		for t.slots[i] != 0 {
			i = (i + 1) % len(t.slots)
		}
		t.slots[i] = slot
	}
}

// sorted returns the used slots in the order of their keys. The table must be reset afterwards.
func (t *table) sorted() []uint64 {
	used := slices.DeleteFunc(t.slots, func(slot uint64) bool { return slot == 0 })
	slices.SortFunc(used, func(a, b uint64) int {
		if order := cmp.Compare(a&^positionMask, b&^positionMask); order != 0 {
			return order
		}
		return compare(t.record(a).key(), t.record(b).key())
	})
	return used
}

// reset empties the table, and gives back memory of which it used little, as after a backlog.
func (t *table) reset() {
	if len(t.slots) == 0 || len(t.slots) > 16*max(t.count, leastSlots) {
		*t = table{slots: make([]uint64, leastSlots)}
	}
	clear(t.slots)
	t.records, t.count = t.records[:0], 0
}

func compare(a, b Key) int { return cmp.Or(cmp.Compare(a.Hi, b.Hi), cmp.Compare(a.Lo, b.Lo)) }
