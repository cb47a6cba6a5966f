package census

import (
	"math/bits"
	"sort"
	"sync/atomic"
)

const (
	second = 1000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
)

// Bounds are the greatest durations of a Histogram's buckets, in milliseconds. One more bucket holds the rest.
var Bounds = [...]int64{
	0, 100, 250, 500, second, 2500, 5 * second, 10 * second, 30 * second, minute, 2 * minute, 5 * minute, 10 * minute, 30 * minute,
	hour, 2 * hour, 4 * hour, 8 * hour, 12 * hour, day, 2 * day, 7 * day, 30 * day,
}

// firstBucket holds the lowest bucket of the durations of each length in bits, which spares a search.
var firstBucket = func() (first [64]uint8) {
	for length := 1; length < len(first); length++ {
		first[length] = uint8(sort.Search(len(Bounds), func(i int) bool { return Bounds[i] >= 1<<(length-1) }))
	}
	return first
}()

// Histogram counts durations. It is safe for concurrent use.
type Histogram struct {
	counts [len(Bounds) + 1]atomic.Int64
	millis atomic.Int64
}

// Add counts a duration some number of times. A negative one counts as zero.
func (h *Histogram) Add(millis, times int64) {
	millis = max(millis, 0)
	i := int(firstBucket[bits.Len64(uint64(millis))])
	for i < len(Bounds) && millis > Bounds[i] {
		i++
	}
	h.counts[i].Add(times)
	h.millis.Add(millis * times)
}

// Distribution is a Histogram at one moment.
type Distribution struct {
	Counts [len(Bounds) + 1]int64
	// Millis is the sum of the durations.
	Millis int64
}

// Read returns the counts so far.
func (h *Histogram) Read() Distribution {
	d := Distribution{Millis: h.millis.Load()}
	for i := range h.counts {
		d.Counts[i] = h.counts[i].Load()
	}
	return d
}
