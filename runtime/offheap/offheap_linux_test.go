package offheap

import (
	"math"
	"runtime"
	"runtime/debug"
	"slices"
	"testing"
	"time"
)

type owner struct{ _ *int }

func limit(t *testing.T, bytes int64) {
	before := debug.SetMemoryLimit(bytes)
	t.Cleanup(func() { debug.SetMemoryLimit(before) })
}

func expectLimit(t *testing.T, want int64) {
	t.Helper()
	if got := debug.SetMemoryLimit(-1); got != want {
		t.Errorf("the heap's limit is %d, want %d", got, want)
	}
}

func TestArraysAreZeroAndWritable(t *testing.T) {
	limit(t, math.MaxInt64)
	o := new(owner)
	for _, n := range []int{1, leastBytes/4 - 1, leastBytes / 4, 1<<20 + 1} {
		items, free := Make[uint32](o, n)
		if len(items) != n || slices.Max(items) != 0 {
			t.Errorf("%d items for %d, of which the greatest is %d", len(items), n, slices.Max(items))
		}
		items[n-1] = math.MaxUint32
		expectLimit(t, math.MaxInt64)
		free()
	}
	runtime.KeepAlive(o)
}

func TestArraysCountAgainstTheMemoryLimit(t *testing.T) {
	const all = 64 << 20
	limit(t, all)
	o := new(owner)
	_, freeFirst := Make[uint32](o, 1<<20)
	expectLimit(t, all-4<<20)
	_, freeSecond := Make[byte](o, all)
	expectLimit(t, all/heapParts)
	freeSecond()
	freeSecond()
	expectLimit(t, all-4<<20)
	freeFirst()
	expectLimit(t, all)
	runtime.KeepAlive(o)
}

func TestAnArrayGoesWithItsOwner(t *testing.T) {
	const all = 1 << 30
	limit(t, all)
	Make[byte](new(owner), leastBytes)
	for tries := 0; debug.SetMemoryLimit(-1) != all && tries < 10_000; tries++ {
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
	expectLimit(t, all)
}
