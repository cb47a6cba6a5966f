//go:build !linux

package offheap

// Workers run on Linux. Elsewhere the heap will do.
func mapMemory(int) []byte { return nil }

func unmapMemory([]byte) {}
