package dedup

import "tidemark.dev/tidemark/runtime/pages"

const (
	entryBytes    = 32
	slotsPerEntry = 2
	slotBytes     = 4

	// A slot is zero, or a tag from the hash above the entry's position plus one.
	positionBits = 24
	positionMask = 1<<positionBits - 1

	tableGrowth      = 4
	smallestCapacity = passSize
)

// table is the memory table: entries in the order of arrival, and an open-addressing index over them.
// Only the index, a fifth of the memory, is touched at random.
type table struct {
	entries []Entry
	slots   []uint32
	limit   int // the most entries that it may grow to hold
}

func newTable(memoryBytes int) table {
	return table{limit: min(max(1, memoryBytes/(entryBytes+slotsPerEntry*slotBytes)), positionMask)}
}

// reserve makes room for n more entries. If it cannot, the table is at its limit and has room once it is reset.
func (t *table) reserve(n int) bool {
	need := len(t.entries) + n
	if need > cap(t.entries) && cap(t.entries) < t.limit {
		t.resize(need)
	}
	return need <= cap(t.entries)
}

// resize moves to the smallest capacity that holds need entries. Capacities are the limit divided by powers of
// tableGrowth, so the last step is as large as the others and all the steps together leave little garbage.
func (t *table) resize(need int) {
	capacity := t.limit
	for capacity/tableGrowth >= max(need, smallestCapacity) {
		capacity /= tableGrowth
	}
	t.entries = append(make([]Entry, 0, capacity), t.entries...)
	t.slots = make([]uint32, capacity*slotsPerEntry)
	for i := range t.entries {
		slot, _ := t.find(&t.entries[i])
		*slot = tagOf(&t.entries[i]) | uint32(i+1)
	}
}

// shrink gives back the memory of an empty table that held only used entries, as after a backlog.
func (t *table) shrink(used int) {
	if cap(t.entries) > tableGrowth*tableGrowth*max(used, smallestCapacity) {
		t.resize(used)
	}
}

func (t *table) reset() {
	if len(t.entries) > 0 {
		t.entries = t.entries[:0]
		clear(t.slots)
	}
}

func tagOf(e *Entry) uint32 { return uint32(e.Lo) &^ positionMask }

// find returns the entry with the ID of e, or else the free slot for it.
func (t *table) find(e *Entry) (*uint32, *Entry) {
	for i := pages.Scale(e.Hi, len(t.slots)); ; {
		slot := &t.slots[i]
		if *slot == 0 {
			return slot, nil
		}
		if *slot&^positionMask == tagOf(e) {
			if stored := &t.entries[*slot&positionMask-1]; stored.Hi == e.Hi && stored.Lo == e.Lo {
				return nil, stored
			}
		}
		if i++; i == len(t.slots) {
			i = 0
		}
	}
}

// touch loads the first slot of each entry in a loop without branches, so that the cache misses overlap.
// Go has no prefetch; the result and the directive keep the compiler from removing the loads.
//
//go:noinline
func (t *table) touch(entries []Entry) (sum uint32) {
	slots := t.slots
	for i := range entries {
		sum += slots[pages.Scale(entries[i].Hi, len(slots))]
	}
	return sum
}

// observe judges the entries that are still New, and stores those that remain so. Their room is reserved.
func (t *table) observe(entries []Entry, verdicts []Verdict, forgotten int64, ages ages) {
	t.touch(entries)
	for i := range entries {
		e := &entries[i]
		if verdicts[i] != New || e.Time <= forgotten {
			continue
		}
		switch slot, stored := t.find(e); {
		case stored == nil:
			t.entries = append(t.entries, *e)
			*slot = tagOf(e) | uint32(len(t.entries))
		case stored.Time <= forgotten:
			*stored = *e
		default:
			verdicts[i] = ages.repeat(e, stored)
		}
	}
}
