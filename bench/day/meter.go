//go:build linux

package main

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"tidemark.dev/tidemark/test/measure"
)

func clock(id int32) time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(id, &now) // It fails only for an unknown clock.
	return time.Duration(now.Nano())
}

func threadCPU() time.Duration { return clock(unix.CLOCK_THREAD_CPUTIME_ID) }

// meter counts what only the pipeline can tell.
type meter struct {
	// generating is the generator's CPU time, and sampling that of the measurements.
	generating, sampling time.Duration

	mu       sync.Mutex
	took     []time.Duration
	uploaded int64
}

func (m *meter) checkpointed(took time.Duration, bytes int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.took, m.uploaded = append(m.took, took), m.uploaded+bytes
}

// sample is the process at one moment.
type sample struct {
	// These count from the start. cpu is that of the product alone.
	records, ids, written, uploaded int64
	cpu                             time.Duration

	resident, peakResident, disk, files, descriptors int64
	// checkpoints are the times of those since the previous sample.
	checkpoints []time.Duration
}

// sample must be called on the generator's thread.
func (p *pipeline) sample() (s sample, err error) {
	m, began := &p.meter, threadCPU()
	defer func() { m.sampling += threadCPU() - began }()
	s.records, s.ids, s.cpu = p.records, p.input.unique, clock(unix.CLOCK_PROCESS_CPUTIME_ID)-m.generating-m.sampling
	m.mu.Lock()
	s.uploaded, s.checkpoints, m.took = m.uploaded, m.took, nil
	m.mu.Unlock()

	descriptors, err := os.ReadDir("/proc/self/fd")
	s.descriptors = int64(len(descriptors))
	transfers, transfersErr := os.ReadFile("/proc/self/io")
	var writtenErr, memoryErr error
	s.written, writtenErr = measure.Field(string(transfers), "wchar:")
	s.resident, s.peakResident, memoryErr = measure.Memory(os.Getpid())
	return s, errors.Join(err, transfersErr, writtenErr, memoryErr, eachFile(p.volume(), func(_ string, size int64) error {
		s.files, s.disk = s.files+1, s.disk+size
		return nil
	}))
}

// eachFile visits the files below root. One that is removed meanwhile is left out.
func eachFile(root string, visit func(path string, size int64) error) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		info, err := entry.Info()
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		return visit(path, info.Size())
	})
}

// evict drops a file from the page cache, as a reboot or a move to another node would.
func evict(path string, _ int64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED), file.Close())
}
