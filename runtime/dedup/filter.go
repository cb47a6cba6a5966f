package dedup

import "tidemark.dev/tidemark/runtime/pages"

// touch is to a filter's blocks what table.touch is to slots.
//
//go:noinline
func touch(f pages.Filter, entries []Entry) (sum byte) {
	for i := range entries {
		sum += f.Block(entries[i].Hi)[0]
	}
	return sum
}

// match returns the positions of the entries that a filter may hold, using buffer.
func match(f pages.Filter, entries []Entry, buffer *[passSize]uint8) []uint8 {
	touch(f, entries)
	passed := buffer[:len(entries)]
	for i := range entries {
		passed[i] = f.Block(entries[i].Hi).Glance(entries[i].Lo)
	}
	matches := buffer[:0]
	for i, pass := range passed {
		if pass != 0 && f.Block(entries[i].Hi).MayHold(entries[i].Lo) {
			matches = append(matches, uint8(i))
		}
	}
	return matches
}
