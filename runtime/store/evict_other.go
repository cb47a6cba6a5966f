//go:build !linux

package store

// Evict advises that an object will not be read soon, which only Linux makes use of.
func Evict(Store, string) {}
