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
// A record that changes its size moves, and leaves a hole for the next of the old size.
type table struct {
	records []byte
	slots   []uint64
	count   int
	// holes has, for each number of fixes, one more than the position of a hole, which starts with the same of the next.
	holes [MaxFixes + 1]uint32
}

func (t *table) bytes() int { return len(t.records) + len(t.slots)*slotBytes }

func (t *table) record(slot uint64) record { return recordAt(t.records[slot&positionMask-1:]) }

// home returns the first slot to look at, for a slot or the high half of a key.
func (t *table) home(hi uint64) int { return pages.Scale(hi&^positionMask, len(t.slots)) }

// find returns a key's record, or nil, and its slot.
func (t *table) find(key Key) (record, *uint64) {
	tag := key.Hi &^ positionMask
	for i := t.home(tag); ; {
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

// touch loads the starts of some slots' records, in a loop whose cache misses overlap.
// Go has no prefetch; the result and the directive keep the compiler from removing the loads.
//
//go:noinline
func (t *table) touch(slots []uint64) (sum byte) {
	const cacheLine = 64
	for _, slot := range slots {
		if at := int(slot&positionMask) - 1; at >= 0 {
			sum += t.records[at] + t.records[min(at+cacheLine, len(t.records)-1)] + t.records[min(at+2*cacheLine, len(t.records)-1)]
		}
	}
	return sum
}

func (t *table) put(key Key, h History) {
	old, slot := t.find(key)
	if old != nil {
		n := old.history().Len()
		le.PutUint32(old, t.holes[n])
		t.holes[n] = uint32(*slot & positionMask)
	}
	position := t.holes[h.Len()]
	if position == 0 {
		position, t.records = uint32(len(t.records)+1), appendRecord(t.records, key, h)
	} else {
		t.holes[h.Len()] = le.Uint32(t.records[position-1:])
		appendRecord(t.records[:position-1], key, h)
	}
	*slot = key.Hi&^positionMask | uint64(position)
	if old == nil {
		if t.count++; 3*t.count > 2*len(t.slots) {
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
		i := t.home(slot)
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
	clear(t.holes[:])
	t.records, t.count = t.records[:0], 0
}

func compare(a, b Key) int { return cmp.Or(cmp.Compare(a.Hi, b.Hi), cmp.Compare(a.Lo, b.Lo)) }
