package pages

// Prefetch has the processor fetch the blocks for the high halves of some keys, and does not wait for them.
// Loads would do only a third as well, because the processor stalls behind the first that misses.
//
//go:noescape
func Prefetch(f Filter, his []uint64)
