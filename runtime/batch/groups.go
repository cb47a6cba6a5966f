package batch

import (
	"math/bits"
	"slices"
)

// Grouper finds the records of a bucket that have the same hash. It reuses its memory from bucket to bucket.
type Grouper struct {
	// slots is an open-addressed table of the last entry of each hash, counted from 1.
	slots   []int32
	entries []entry
	records [][]byte
	group   [][]byte
}

type entry struct {
	hash uint64
	// previous is the entry before this one with the same hash, counted from 1.
	previous int32
	followed bool
}

// Each visits the records of each hash, in the bucket's order. The bucket must not be Hot. Different keys can
// have one hash, so whoever needs to be exact compares them.
func (g *Grouper) Each(b *Bucket, visit func(records [][]byte) error) error {
	size := 1 << bits.Len64(uint64(b.Records)*3/2)
	g.slots = slices.Grow(g.slots[:0], size)[:size]
	clear(g.slots)
	g.entries, g.records = slices.Grow(g.entries[:0], int(b.Records)), slices.Grow(g.records[:0], int(b.Records))
	defer func() { clear(g.records) }()
	err := b.Each(func(hash uint64, record []byte) error {
		slot := int(hash) & (size - 1)
		for g.slots[slot] != 0 && g.entries[g.slots[slot]-1].hash != hash {
			slot = (slot + 1) & (size - 1)
		}
		previous := g.slots[slot]
		if previous != 0 {
			g.entries[previous-1].followed = true
		}
		g.entries, g.records = append(g.entries, entry{hash: hash, previous: previous}), append(g.records, record)
		g.slots[slot] = int32(len(g.entries))
		return nil
	})
	for i := 0; err == nil && i < len(g.entries); i++ {
		switch e := g.entries[i]; {
		case e.followed:
		case e.previous == 0:
			err = visit(g.records[i : i+1 : i+1])
		default:
			g.group = g.group[:0]
			for n := int32(i + 1); n != 0; n = g.entries[n-1].previous {
				g.group = append(g.group, g.records[n-1])
			}
			slices.Reverse(g.group)
			err = visit(g.group)
		}
	}
	return err
}
