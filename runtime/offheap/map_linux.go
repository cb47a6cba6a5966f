package offheap

import "golang.org/x/sys/unix"

// mapMemory returns nil if the kernel refuses, as it does past vm.max_map_count.
func mapMemory(size int) []byte {
	// Every page is about to be written, and one call is cheaper than a fault for each.
	memory, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON|unix.MAP_POPULATE)
	if err != nil {
		return nil
	}
	return memory
}

// unmapMemory ignores the error, which costs only memory.
func unmapMemory(memory []byte) { _ = unix.Munmap(memory) }
