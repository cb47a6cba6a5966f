package batch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math/bits"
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

// WithinRun returns a hash whose top bits vary within a Slice, as a Shuffle needs.
func WithinRun(hash uint64) uint64 { return bits.RotateLeft64(hash, runBits) }

// RunWriter collects a Run in memory. The zero value is empty.
type RunWriter struct{ buckets [RunBuckets][]byte }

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
	var parts []io.Reader
	for _, bucket := range w.buckets {
		run.Sizes, run.Checksums = append(run.Sizes, int64(len(bucket))), append(run.Checksums, crc32.ChecksumIEEE(bucket))
		parts = append(parts, bytes.NewReader(bucket))
	}
	return run, s.Put(ctx, key, io.MultiReader(parts...))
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

// Each visits the records in a slice's buckets. A record is valid only during its visit.
func (r Run) Each(ctx context.Context, s store.Ranged, slice Slice, visit func(record []byte) error) (err error) {
	sizes := r.Sizes[slice.From:slice.To]
	if total(sizes) == 0 {
		return nil
	}
	content, err := s.GetRange(ctx, r.Key, total(r.Sizes[:slice.From]), total(sizes))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, content.Close()) }()
	buffer := make([]byte, slices.Max(sizes))
	for i, size := range sizes {
		bucket := buffer[:size]
		if _, err := io.ReadFull(content, bucket); err != nil {
			return fmt.Errorf("read %s: %w", r.Key, err)
		}
		if crc32.ChecksumIEEE(bucket) != r.Checksums[slice.From+i] {
			return fmt.Errorf("read %s: %w: a checksum does not match", r.Key, wire.ErrMalformed)
		}
		for records := wire.NewReader(bucket); len(records.Rest()) > 0; {
			if err := visit(records.Bytes()); err != nil {
				return err
			}
		}
	}
	return nil
}

// Slice is one reader's share: the buckets [From, To), or one of several Parts of a single bucket.
type Slice struct{ From, To, Part, Parts int }

// Everything is the slice of a lone reader.
var Everything = Slice{To: RunBuckets, Parts: 1}

// Holds reports whether a record in the slice's buckets is in its part.
func (s Slice) Holds(hash uint64) bool { return int(uint64(uint32(hash))*uint64(s.Parts)>>32) == s.Part }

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
