package batch

import (
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// indexBytes is about what a record costs a Grouper.
const indexBytes = 48

// Bucket holds every record of some hashes. Those of one Writer are in the order in which they were added.
type Bucket struct {
	// Records and Bytes are its size.
	Records, Bytes int64
	// Hot says that the records have one hash and are too many for memory. Each then reads them from disk, and a
	// record is valid only while it is being visited. Otherwise all are valid until the bucket has been processed.
	Hot bool

	worker *worker
	chunks []chunk
}

// Each visits the records, and stops at the first error. It may be called more than once.
func (b *Bucket) Each(visit func(hash uint64, record []byte) error) error {
	for _, c := range b.chunks {
		data := c.data
		if data == nil {
			b.worker.buffer = slices.Grow(b.worker.buffer[:0], c.size)
			data = b.worker.buffer[:c.size]
			if err := b.worker.read(c, data); err != nil {
				return err
			}
		}
		for len(data) > 0 {
			size, n := binary.Uvarint(data[hashBytes:])
			start := hashBytes + n
			end := start + int(size)
			if err := visit(binary.LittleEndian.Uint64(data), data[start:end:end]); err != nil {
				return err
			}
			data = data[end:]
		}
	}
	return nil
}

type worker struct {
	*Shuffle
	ctx     context.Context
	process func(*Bucket) error
	buffer  []byte
}

// Process hands each bucket that has records to one of Options.Workers functions, which start makes before any runs.
// A function is never called concurrently with itself.
func (s *Shuffle) Process(ctx context.Context, start func() func(*Bucket) error) error {
	group, ctx := errgroup.WithContext(ctx)
	workers := make([]*worker, s.Workers)
	for i := range workers {
		workers[i] = &worker{Shuffle: s, ctx: ctx, process: start()}
	}
	var next atomic.Int64
	for _, w := range workers {
		group.Go(func() error {
			for i := next.Add(1) - 1; i < fanOut; i = next.Add(1) - 1 {
				if err := w.take(&s.top.piles[i], fanBits); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// take processes a pile whose hashes agree in their first bits, and frees it.
func (w *worker) take(p *pile, bits int) error {
	if err := w.ctx.Err(); err != nil || p.records == 0 {
		return err
	}
	b := &Bucket{Records: p.records, Bytes: p.bytes, worker: w, chunks: p.chunks}
	*p = pile{}
	var held int64
	for _, c := range b.chunks {
		held += int64(cap(c.data))
	}
	if b.Bytes+b.Records*indexBytes <= w.MemoryBytes/4/int64(w.Workers) {
		defer w.room.Add(held)
		if err := w.load(b); err != nil {
			return err
		}
		return w.process(b)
	}
	majority, only, err := vote(b)
	if err != nil {
		return err
	} else if only {
		defer w.room.Add(held)
		w.hot.Add(1)
		b.Hot = true
		return w.process(b)
	}
	parts, err := w.split(b, bits, majority)
	b.chunks = nil
	w.room.Add(held)
	for i := 0; err == nil && i < len(parts.piles); i++ {
		err = w.take(&parts.piles[i], bits+fanBits)
	}
	return err
}

// vote returns the hash that most records have if there is one, and whether all have it.
func vote(b *Bucket) (majority uint64, only bool, err error) {
	var lead int64
	err = b.Each(func(hash uint64, _ []byte) error {
		if lead == 0 {
			majority = hash
		}
		if lead--; hash == majority {
			lead += 2
		}
		return nil
	})
	return majority, lead == b.Records, err
}

// split spreads a bucket by the next bits. A hot hash is set aside at once, or each level would copy it again.
func (w *worker) split(b *Bucket, bits int, majority uint64) (*level, error) {
	w.splits.Add(1)
	writer := &Writer{shuffle: w.Shuffle, to: new(level)}
	err := b.Each(func(hash uint64, record []byte) error {
		if hash == majority {
			return writer.add(fanOut, hash, record)
		}
		return writer.add(int(hash<<bits>>(64-fanBits)), hash, record)
	})
	if err != nil {
		return writer.to, err
	}
	return writer.to, writer.Flush()
}

// load reads a bucket's spilled chunks into the worker's buffer.
func (w *worker) load(b *Bucket) error {
	size := 0
	for _, c := range b.chunks {
		size += c.size - len(c.data)
	}
	w.buffer = slices.Grow(w.buffer[:0], size)
	free := w.buffer[:size]
	for i, c := range b.chunks {
		if c.data != nil {
			continue
		}
		b.chunks[i].data, free = free[:c.size], free[c.size:]
		if err := w.read(c, b.chunks[i].data); err != nil {
			return err
		}
	}
	return nil
}

func (w *worker) read(c chunk, into []byte) error {
	if _, err := w.file.ReadAt(into, c.offset); err != nil {
		return fmt.Errorf("read spilled records back: %w", err)
	}
	return w.ctx.Err()
}
