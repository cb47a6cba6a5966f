package store

import "golang.org/x/sys/unix"

// Evict advises that an object will not be read soon. A directory then gives its pages in the kernel's cache back,
// so that gigabytes of output reuse the same few pages and push nothing else out.
func Evict(s Store, key string) {
	d, isDir := s.(*Dir)
	if !isDir || CheckKey(key) != nil {
		return
	}
	// Advice that is not taken costs only speed.
	if file, err := openFile(d.path(key)); err == nil {
		_ = unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED)
		_ = file.Close()
	}
}
