package batch

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"slices"

	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/runtime/wire"
)

// Runs carry records between processes. Each writer stores one object that is sorted by bucket, and each reader
// takes one Slice of every such object.
const (
	runBits = 10
	// RunBuckets is the number of buckets in a Run.
	RunBuckets = 1 << runBits
)

// RunBucket returns the bucket of a hash.
func RunBucket(hash uint64) int { return int(hash >> (64 - runBits)) }

// RunWriter collects a Run in memory. The zero value is empty.
type RunWriter struct {
	buckets [RunBuckets][]byte
	object  []byte
}

// Add copies a record in.
func (w *RunWriter) Add(hash uint64, record []byte) {
	bucket := &w.buckets[RunBucket(hash)]
	*bucket = wire.AppendBytes(*bucket, record)
}

// Reset empties the writer and keeps its memory.
func (w *RunWriter) Reset() {
	for i := range w.buckets {
		w.buckets[i] = w.buckets[i][:0]
	}
}

// Store writes the records as one object.
func (w *RunWriter) Store(ctx context.Context, s store.Store, key string) (Run, error) {
	run := Run{Key: key}
	w.object = w.object[:0]
	for _, bucket := range w.buckets {
		run.Sizes, run.Checksums = append(run.Sizes, int64(len(bucket))), append(run.Checksums, crc32.ChecksumIEEE(bucket))
		w.object = append(w.object, bucket...)
	}
	return run, s.Put(ctx, key, bytes.NewReader(w.object))
}

// Run is the index of a stored object, by bucket.
type Run struct {
	Key       string   `json:"key"`
	Sizes     []int64  `json:"sizes"`
	Checksums []uint32 `json:"checksums"`
}

// Bytes is the size of the object.
func (r Run) Bytes() int64 { return total(r.Sizes) }

func total(sizes []int64) (sum int64) {
	for _, size := range sizes {
		sum += size
	}
	return sum
}

// load reads what the run has in a slice, and appends one piece to the list of each bucket.
func (r Run) load(ctx context.Context, s store.Ranged, slice Slice, into []byte, pieces [][][]byte) error {
	if len(into) == 0 {
		return nil
	}
	content, err := s.GetRange(ctx, r.Key, total(r.Sizes[:slice.From]), int64(len(into)))
	if err != nil {
		return err
	}
	_, err = io.ReadFull(content, into)
	if err = errors.Join(err, content.Close()); err != nil {
		return fmt.Errorf("read %s: %w", r.Key, err)
	}
	for i, size := range r.Sizes[slice.From:slice.To] {
		if crc32.ChecksumIEEE(into[:size]) != r.Checksums[slice.From+i] {
			return fmt.Errorf("read %s: %w: a checksum does not match", r.Key, wire.ErrMalformed)
		}
		pieces[i], into = append(pieces[i], into[:size]), into[size:]
	}
	return nil
}

// RunReader reads slices into memory, which it reuses.
type RunReader struct {
	Store store.Ranged
	// Hash returns the hash under which a record was added.
	Hash func(record []byte) uint64

	loaded, hashed []byte
	grouper        Grouper
}

// Groups visits the records of each hash in a slice of some runs, as a Grouper does.
func (r *RunReader) Groups(ctx context.Context, runs []Run, slice Slice, visit func(records [][]byte) error) error {
	var size int64
	for _, run := range runs {
		size += total(run.Sizes[slice.From:slice.To])
	}
	// A split bucket is too large to hold, so its runs take turns in the buffer and only its part is kept.
	if slice.Parts == 1 {
		r.loaded = slices.Grow(r.loaded[:0], int(size))
	}
	var bucket Bucket
	pieces, used := make([][][]byte, slice.To-slice.From), 0
	r.hashed = r.hashed[:0]
	for _, run := range runs {
		end := used + int(total(run.Sizes[slice.From:slice.To]))
		r.loaded = slices.Grow(r.loaded[:used], end-used)[:end]
		if err := run.load(ctx, r.Store, slice, r.loaded[used:], pieces); err != nil {
			return err
		}
		if used = end; slice.Parts > 1 {
			bucket.Records += r.keep(slice, pieces[0])
			pieces[0], used = pieces[0][:0], 0
		}
	}
	for _, parts := range pieces {
		bucket.Records += r.keep(slice, parts)
		if bucket.chunks = []chunk{{data: r.hashed}}; bucket.Records > 0 {
			if err := cmp.Or(ctx.Err(), r.grouper.Each(&bucket, visit)); err != nil {
				return err
			}
		}
		r.hashed, bucket.Records = r.hashed[:0], 0
	}
	return nil
}

// keep copies the records in the slice's part, each after its hash as in a chunk, and counts them.
func (r *RunReader) keep(slice Slice, pieces [][]byte) (kept int64) {
	hashed := r.hashed
	for _, piece := range pieces {
		for len(piece) > 0 {
			size, n := binary.Uvarint(piece)
			end := n + int(size)
			if hash := r.Hash(piece[n:end]); slice.holds(hash) {
				hashed, kept = append(binary.LittleEndian.AppendUint64(hashed, hash), piece[:end]...), kept+1
			}
			piece = piece[end:]
		}
	}
	r.hashed = hashed
	return kept
}

// Slice is one reader's share: the buckets [From, To), or one of several Parts of a single bucket.
type Slice struct{ From, To, Part, Parts int }

// Everything is the slice of a lone reader.
var Everything = Slice{To: RunBuckets, Parts: 1}

// holds reports whether a record in the slice's buckets is in its part. It goes by the bits below the bucket's.
func (s Slice) holds(hash uint64) bool { return int(hash<<runBits>>32*uint64(s.Parts)>>32) == s.Part }

// Slices divides runs into shares of about target bytes. Small buckets are joined, and one of more than twice
// the target is split.
func Slices(runs []Run, target int64) []Slice {
	var sizes [RunBuckets]int64
	for _, run := range runs {
		for i, size := range run.Sizes {
			sizes[i] += size
		}
	}
	var shares []Slice
	from, held := 0, int64(0)
	closeAt := func(to int) {
		if held > 0 {
			shares = append(shares, Slice{From: from, To: to, Parts: 1})
		}
		from, held = to, 0
	}
	for i, size := range sizes {
		if size > 2*target {
			closeAt(i)
			parts := int((size + target - 1) / target)
			for part := range parts {
				shares = append(shares, Slice{From: i, To: i + 1, Part: part, Parts: parts})
			}
			from = i + 1
		} else if held += size; held >= target {
			closeAt(i + 1)
		}
	}
	closeAt(RunBuckets)
	return shares
}
