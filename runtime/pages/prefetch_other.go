//go:build !amd64

package pages

// Prefetch loads the blocks for the high halves of some keys, in a loop whose cache misses overlap.
func Prefetch(f Filter, his []uint64) { touch(f, his) }

// The result and the directive keep the compiler from removing the loads.
//
//go:noinline
func touch(f Filter, his []uint64) (sum byte) {
	for _, hi := range his {
		sum += f.Block(hi)[0]
	}
	return sum
}
