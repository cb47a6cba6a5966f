package world

import (
	"context"
	"errors"
	"io"
	"slices"
	"syscall"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
)

// DataDir is where a worker keeps its files.
const DataDir = "data"

// Disk is a pod's volume, which may outlive a process.
type Disk struct {
	// FullUntil is the elapsed time until which nothing can be written.
	FullUntil time.Duration
	world     *World
	fs        *vfs.MemFS
}

// NewDisk returns an empty disk.
func (w *World) NewDisk() *Disk { return &Disk{world: w, fs: vfs.NewMem()} }

// Damage removes, shortens or changes about half of the files, as a machine that loses power may.
func (d *Disk) Damage() {
	for _, dir := range d.list(DataDir) {
		for _, path := range d.list(dir) {
			if d.world.OneIn(2) {
				d.world.Fail(d.damage(path))
			}
		}
	}
}

func (d *Disk) list(dir string) []string {
	names, _ := d.fs.List(dir) // A directory that is not there yet is empty.
	slices.Sort(names)
	for i, name := range names {
		names[i] = d.fs.PathJoin(dir, name)
	}
	return names
}

func (d *Disk) damage(path string) error {
	file, err := d.fs.OpenReadWrite(path, vfs.WriteCategoryUnspecified)
	if err != nil {
		return err
	}
	content, err := io.ReadAll(file)
	if err != nil || len(content) == 0 || d.world.OneIn(4) {
		return errors.Join(err, file.Close(), d.fs.Remove(path))
	}
	at := d.world.Rand.IntN(len(content))
	if d.world.OneIn(4) {
		short, err := d.fs.Create(path, vfs.WriteCategoryUnspecified)
		if err != nil {
			return err
		}
		_, err = short.Write(content[:at])
		return errors.Join(err, short.Close(), file.Close())
	}
	_, err = file.WriteAt([]byte{content[at] ^ 0x10}, int64(at))
	return errors.Join(err, file.Close())
}

// mounted is a disk as a process sees it. Other activities may run before each change of a directory.
type mounted struct {
	vfs.FS
	link *Link
	disk *Disk
}

// Mount gives a process a disk.
func (l *Link) Mount(d *Disk) vfs.FS { return mounted{d.fs, l, d} }

func (m mounted) pause() {
	m.link.process.Wait(context.Background(), nil, m.link.world.Between(0, time.Millisecond))
}

func (m mounted) Create(name string, category vfs.DiskWriteCategory) (vfs.File, error) {
	m.pause()
	file, err := m.FS.Create(name, category)
	return fillable{file, m.disk}, err
}

func (m mounted) Rename(from, to string) error {
	m.pause()
	return m.FS.Rename(from, to)
}

func (m mounted) RemoveAll(name string) error {
	if _, err := m.Stat(name); err == nil {
		m.pause()
	}
	return m.FS.RemoveAll(name)
}

type fillable struct {
	vfs.File
	disk *Disk
}

func (f fillable) Write(p []byte) (int, error) {
	if f.disk.world.Elapsed() < f.disk.FullUntil {
		n, _ := f.File.Write(p[:len(p)/2])
		return n, syscall.ENOSPC
	}
	return f.File.Write(p)
}
