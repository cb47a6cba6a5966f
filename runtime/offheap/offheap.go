// Package offheap keeps large, long-lived arrays out of Go's heap. The collector lets the heap grow to twice what is
// live, so an array in the heap costs twice its size.
package offheap

import (
	"math"
	"runtime"
	"runtime/debug"
	"sync"
	"unsafe"
)

const (
	// leastBytes is the size below which a mapping would waste too much of its last page.
	leastBytes = 16 << 10
	// The heap keeps at least one part in heapParts of the memory limit, so that the collector never runs without pause.
	heapParts = 8
)

// Make returns n zeros, which are valid until free is called or owner becomes unreachable. A slice of them does
// not keep owner reachable. free may be called more than once.
func Make[T byte | uint32, Owner any](owner *Owner, n int) (items []T, free func()) {
	size := n * int(unsafe.Sizeof(T(0)))
	var memory []byte
	if size >= leastBytes {
		memory = mapMemory(size)
	}
	if memory == nil {
		return make([]T, n), func() {}
	}
	budget.add(int64(size))
	free = sync.OnceFunc(func() {
		unmapMemory(memory)
		budget.add(-int64(size))
	})
	runtime.AddCleanup(owner, func(free func()) { free() }, free)
	return unsafe.Slice((*T)(unsafe.Pointer(&memory[0])), n), free
}

// account makes the process's memory limit, if it has one, cover the arrays too, by lowering that of the heap.
type account struct {
	mu              sync.Mutex
	mapped, lowered int64
}

var budget account

func (a *account) add(bytes int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.mapped += bytes
	if limit := debug.SetMemoryLimit(-1); limit != math.MaxInt64 {
		limit += a.lowered
		a.lowered = min(a.mapped, limit-limit/heapParts)
		debug.SetMemoryLimit(limit - a.lowered)
	}
}
