package fetch

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark.dev/tidemark/runtime/source"
)

// Record and its list of headers are valid during the call that they are passed to. The bytes that they refer
// to last longer: see Options.OneReader.
type Record struct {
	source.Record
	// Transaction is the ID of the producer if the record is part of a transaction, and otherwise -1.
	Transaction int64
	// Marker says that the record ends the producer's transaction.
	Marker bool
}

// Commits reports whether a marker ends its transaction with a commit.
func (r *Record) Commits() bool { return len(r.Key) >= 4 && binary.BigEndian.Uint16(r.Key[2:]) == 1 }

// The layout of a record batch, from "Message Format" in Kafka's documentation.
const (
	lengthAt          = 8
	epochAt           = 12
	magicAt           = 16
	checksummedFrom   = 21
	lastOffsetDeltaAt = 23
	headerBytes       = 61

	codecBits         = 0x07
	logAppendTimeBit  = 0x08
	transactionalBit  = 0x10
	controlBit        = 0x20
	batchFormatNumber = 2
)

// What a taker spends on a record and on a header beside their bytes counts towards the limit of Take.
const recordOverhead, headerOverhead = 96, 40

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// chunk is the whole batches of one answer.
type chunk struct {
	batches []byte
	size    int
	next    source.Position
	end     int64
	// aborted lists the aborted transactions that have not begun yet, in order, and skipping the producers of
	// those that have.
	aborted  []kmsg.FetchResponseTopicPartitionAbortedTransaction
	skipping []int64
	detached bool
}

// detach copies the batches, so that a stream that is not read does not keep the whole response alive.
func (c *chunk) detach() {
	if !c.detached {
		c.batches, c.detached = bytes.Clone(c.batches), true
	}
}

// batchSize returns the size of the batch at the start of data, or 0 if it is cut off, as the last of an answer may be.
func batchSize(data []byte) int {
	if len(data) <= magicAt {
		return 0
	}
	size := epochAt + int(binary.BigEndian.Uint32(data[lengthAt:]))
	if size <= magicAt || size > len(data) {
		return 0
	}
	return size
}

// after returns the position after a batch, which its header keeps even when compaction removes its last record.
func after(batch []byte) source.Position {
	first := int64(binary.BigEndian.Uint64(batch))
	if batch[magicAt] != batchFormatNumber || len(batch) < headerBytes {
		return source.Position{Offset: first + 1, Epoch: -1}
	}
	return source.Position{
		Offset: first + int64(int32(binary.BigEndian.Uint32(batch[lastOffsetDeltaAt:]))) + 1,
		Epoch:  int64(int32(binary.BigEndian.Uint32(batch[epochAt:]))),
	}
}

// newChunk returns nil if the answer does not move the position.
func newChunk(p *kmsg.FetchResponseTopicPartition, from source.Position, end int64) *chunk {
	c := chunk{next: from, end: end, aborted: p.AbortedTransactions}
	for size := batchSize(p.RecordBatches); size > 0; size = batchSize(p.RecordBatches[c.size:]) {
		if next := after(p.RecordBatches[c.size:][:size]); next.Offset > c.next.Offset {
			c.next = next
		}
		c.size += size
	}
	if c.next == from {
		return nil
	}
	c.batches = p.RecordBatches[:c.size]
	slices.SortFunc(c.aborted, func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	return &c
}

// decode consumes batches from the front of a chunk until their size reaches limit.
func (s *Stream) decode(c *chunk, limit int, yield func(*Record)) (size int, err error) {
	s.end = c.end
	var batch kmsg.RecordBatch
	var record Record
	for len(c.batches) > 0 && size < limit {
		raw := c.batches[:batchSize(c.batches)]
		if raw[magicAt] != batchFormatNumber {
			return size, fmt.Errorf("it has format %d, and only format 2 (Kafka 0.11 and later) is supported", raw[magicAt])
		}
		if err := batch.ReadFrom(raw); err != nil {
			return size, err
		}
		if crc32.Checksum(raw[checksummedFrom:], castagnoli) != uint32(batch.CRC) {
			return size, errors.New("its checksum is wrong")
		}
		next := after(raw)
		if s.fetcher.options.Uncommitted || c.committed(&batch, next.Offset) {
			n, err := s.decodeBatch(&batch, &record, yield)
			if size += n; err != nil {
				return size, err
			}
		}
		if next.Offset > s.taken.Offset {
			s.taken = next
		}
		c.batches = c.batches[len(raw):]
	}
	if len(c.batches) == 0 {
		s.taken = c.next
	}
	return size, nil
}

// committed reports whether a batch holds data that was not aborted. It must see each batch once, in order.
func (c *chunk) committed(batch *kmsg.RecordBatch, next int64) bool {
	for len(c.aborted) > 0 && c.aborted[0].FirstOffset < next {
		c.skipping = append(c.skipping, c.aborted[0].ProducerID)
		c.aborted = c.aborted[1:]
	}
	if batch.Attributes&controlBit != 0 {
		c.skipping = slices.DeleteFunc(c.skipping, func(producer int64) bool { return producer == batch.ProducerID })
		return false
	}
	return batch.Attributes&transactionalBit == 0 || !slices.Contains(c.skipping, batch.ProducerID)
}

func (s *Stream) decodeBatch(batch *kmsg.RecordBatch, r *Record, yield func(*Record)) (size int, err error) {
	if batch.NumRecords == 0 {
		return 0, nil
	}
	records := kbin.Reader{Src: batch.Records}
	if codec := kgo.CompressionCodecType(batch.Attributes & codecBits); codec != kgo.CodecNone {
		records.Src, err = s.fetcher.decompressor.Decompress(batch.Records, codec)
		if errors.Is(err, kgo.ErrMaxDecompress) {
			return 0, fmt.Errorf("it decompresses to more than %d MiB", maxBatchBytes>>20)
		} else if err != nil {
			return 0, err
		}
		if arena := s.fetcher.arena; arena != nil {
			arena.keep(len(records.Src))
		}
	}
	size = len(records.Src)
	r.Epoch, r.Marker, r.Transaction = int64(batch.PartitionLeaderEpoch), batch.Attributes&controlBit != 0, -1
	if batch.Attributes&transactionalBit != 0 {
		r.Transaction = batch.ProducerID
	}
	for range batch.NumRecords {
		fields := kbin.Reader{Src: records.VarintBytes()}
		fields.Int8() // attributes, unused
		r.Timestamp = batch.FirstTimestamp + fields.Varlong()
		r.Offset = batch.FirstOffset + int64(fields.Varint())
		r.Key, r.Value = fields.VarintBytes(), fields.VarintBytes()
		r.Headers = readHeaders(&fields, r.Headers)
		if !fields.Ok() {
			return size, errMalformed
		}
		if batch.Attributes&logAppendTimeBit != 0 {
			r.Timestamp = batch.MaxTimestamp
		}
		// A position may lie inside a batch.
		if r.Offset >= s.taken.Offset {
			yield(r)
			s.taken = source.Position{Offset: r.Offset + 1, Epoch: r.Epoch}
			size += recordOverhead + headerOverhead*len(r.Headers)
		}
	}
	if len(records.Src) > 0 {
		return size, errMalformed
	}
	return size, nil
}

// readHeaders overwrites the last record's headers. It keeps the names that repeat, and so mostly allocates nothing.
func readHeaders(fields *kbin.Reader, last []source.Header) []source.Header {
	count := max(int(fields.VarintArrayLen()), 0)
	headers := slices.Grow(last[:0], count)[:count]
	for i := range headers {
		if key := fields.VarintBytes(); string(key) != headers[i].Key {
			headers[i].Key = string(key)
		}
		headers[i].Value = fields.VarintBytes()
	}
	return headers
}

var errMalformed = errors.New("its records are malformed")

// arenaBytes holds what one reader takes between two calls of Recycle. Beyond it, batches go to the heap.
const arenaBytes = 4 << 20

// arena is the memory that batches are decompressed into. It implements kgo.PoolDecompressBytes.
type arena struct {
	memory []byte
	used   int
}

func (a *arena) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte {
	if a.memory == nil {
		a.memory = make([]byte, arenaBytes)
	}
	return a.memory[a.used:a.used]
}

// PutDecompressBytes has nothing to do: memory that was not kept is handed out again.
func (*arena) PutDecompressBytes([]byte) {}

func (a *arena) keep(size int) { a.used = min(a.used+size, len(a.memory)) }
func (a *arena) reset()        { a.used = 0 }
