// Package batch brings together the records that have the same hash, in linear time and bounded memory.
// Writers spread records over buckets, which spill to disk beyond a budget; the buckets are then processed in parallel.
package batch

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
)

const (
	// Each level of buckets goes by the next fanBits of the hash, from the top.
	fanBits = 8
	fanOut  = 1 << fanBits
	// A chunk is the unit of memory and of I/O.
	leastChunkBytes, greatestChunkBytes = 256, 64 << 10
	hashBytes                           = 8
)

// Options size a Shuffle.
type Options struct {
	// MemoryBytes bounds the records in memory. Half of it holds records between writing and processing, an eighth
	// is the writers' buffers, and a quarter holds the buckets that are being processed.
	MemoryBytes int64
	// Dir takes what does not fit. Default: the directory for temporary files. Nothing is left there, even by a kill.
	Dir string
	// Workers is how many buckets are processed at a time, and about how many writers there are. Default: GOMAXPROCS.
	Workers int
}

// Shuffle is written, and then processed once.
type Shuffle struct {
	Options
	chunkBytes int
	// room is what is left of the memory for full chunks.
	room atomic.Int64

	spill   func() (*os.File, error)
	file    *os.File
	spilled atomic.Int64

	// splits counts the buckets that were too large, and hot the hashes that were on their own.
	splits, hot atomic.Int64
	top         level
}

// New returns an empty Shuffle, which the caller closes.
func New(o Options) *Shuffle {
	o.Workers = cmp.Or(o.Workers, runtime.GOMAXPROCS(0))
	s := &Shuffle{Options: o}
	s.chunkBytes = int(min(max(o.MemoryBytes/8/fanOut/int64(o.Workers), leastChunkBytes), greatestChunkBytes))
	s.room.Store(o.MemoryBytes / 2)
	s.spill = sync.OnceValues(func() (_ *os.File, err error) {
		if s.file, err = os.CreateTemp(o.Dir, "tidemark-spill-"); err == nil {
			err = os.Remove(s.file.Name())
		}
		return s.file, err
	})
	return s
}

// Close frees the disk space.
func (s *Shuffle) Close() {
	if s.file != nil {
		_ = s.file.Close() // Nothing in it is needed any more.
	}
}

// chunk holds whole records, each after its hash and length. It is in data, or else in the file.
type chunk struct {
	data   []byte
	offset int64
	size   int
}

// pile is the records of one bucket.
type pile struct {
	chunks         []chunk
	bytes, records int64
}

// level is a set of buckets. The last is for a hash that a split has singled out.
type level struct {
	mu    sync.Mutex
	piles [fanOut + 1]pile
}

// Writer adds records. One goroutine uses it.
type Writer struct {
	shuffle *Shuffle
	to      *level
	open    [fanOut + 1]struct {
		data    []byte
		records int64
	}
}

// Writer returns a new writer. Each must be flushed before Process.
func (s *Shuffle) Writer() *Writer { return &Writer{shuffle: s, to: &s.top} }

// Add copies a record in. All 64 bits of the hash must be well mixed.
func (w *Writer) Add(hash uint64, record []byte) error {
	return w.add(int(hash>>(64-fanBits)), hash, record)
}

func (w *Writer) add(bucket int, hash uint64, record []byte) error {
	open := &w.open[bucket]
	if size := hashBytes + binary.MaxVarintLen32 + len(record); size > cap(open.data)-len(open.data) {
		if err := w.seal(bucket); err != nil {
			return err
		}
		if size > cap(open.data) {
			open.data = make([]byte, 0, max(size, w.shuffle.chunkBytes))
		}
	}
	open.data = append(binary.AppendUvarint(binary.LittleEndian.AppendUint64(open.data, hash), uint64(len(record))), record...)
	open.records++
	// A record larger than a chunk must not pin its buffer.
	if cap(open.data) > w.shuffle.chunkBytes {
		defer func() { open.data = nil }()
		return w.seal(bucket)
	}
	return nil
}

// seal hands a bucket's open chunk over, in memory if there is room.
func (w *Writer) seal(bucket int) error {
	s, open := w.shuffle, &w.open[bucket]
	if open.records == 0 {
		return nil
	}
	sealed := chunk{size: len(open.data)}
	if held := int64(cap(open.data)); s.room.Add(-held) >= 0 {
		sealed.data, open.data = open.data, nil
	} else {
		s.room.Add(held)
		file, err := s.spill()
		if err == nil {
			sealed.offset = s.spilled.Add(int64(sealed.size)) - int64(sealed.size)
			_, err = file.WriteAt(open.data, sealed.offset)
		}
		if err != nil {
			return fmt.Errorf("spill records that do not fit in memory: %w", err)
		}
		open.data = open.data[:0]
	}
	w.to.mu.Lock()
	defer w.to.mu.Unlock()
	p := &w.to.piles[bucket]
	p.chunks, p.bytes, p.records = append(p.chunks, sealed), p.bytes+int64(sealed.size), p.records+open.records
	open.records = 0
	return nil
}

// Flush hands over what the writer holds, and frees its buffers.
func (w *Writer) Flush() error {
	for bucket := range w.open {
		if err := w.seal(bucket); err != nil {
			return err
		}
		w.open[bucket].data = nil
	}
	return nil
}
