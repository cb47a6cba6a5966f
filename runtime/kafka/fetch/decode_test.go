package fetch

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark.dev/tidemark/runtime/kafka/kafkatest"
	"tidemark.dev/tidemark/runtime/source"
)

// batch encodes values from an offset on, under leader epoch 3.
func batch(first int64, edit func(*kmsg.RecordBatch), values ...string) []byte {
	b := kmsg.RecordBatch{FirstOffset: first, PartitionLeaderEpoch: 3, Magic: 2, ProducerID: -1, NumRecords: int32(len(values)), LastOffsetDelta: int32(len(values) - 1)}
	for i, value := range values {
		r := kmsg.Record{OffsetDelta: int32(i), Value: []byte(value)}
		r.Length = int32(len(r.AppendTo(nil)) - 1)
		b.Records = r.AppendTo(b.Records)
	}
	if edit != nil {
		edit(&b)
	}
	b.Length = int32(headerBytes - epochAt + len(b.Records))
	return sign(b.AppendTo(nil))
}

func sign(raw []byte) []byte {
	binary.BigEndian.PutUint32(raw[magicAt+1:], crc32.Checksum(raw[checksummedFrom:], castagnoli))
	return raw
}

func compressed(t testing.TB, codec kgo.CompressionCodec) func(*kmsg.RecordBatch) {
	compressor, err := kgo.DefaultCompressor(codec)
	kafkatest.Must(t, err)
	return func(b *kmsg.RecordBatch) {
		records, used := compressor.Compress(new(bytes.Buffer), b.Records)
		b.Records, b.Attributes = records, int16(used)
	}
}

// offline returns a fetcher whose streams are fed by hand.
func offline(t testing.TB) *Fetcher {
	f, err := New(kafkatest.Kafka{Addrs: []string{"127.0.0.1:1"}}.Cluster(), Options{OneReader: true})
	kafkatest.Must(t, err)
	t.Cleanup(f.Close)
	return f
}

func fed(f *Fetcher, from int64, batches ...[]byte) *Stream {
	s := &Stream{fetcher: f, taken: source.Position{Offset: from, Epoch: -1}}
	if c := newChunk(&kmsg.FetchResponseTopicPartition{RecordBatches: slices.Concat(batches...)}, s.taken, 0); c != nil {
		s.push(c)
	}
	return s
}

func take(s *Stream, limit int) (values []string, err error) {
	_, err = s.Take(limit, func(r *Record) { values = append(values, string(r.Value)) })
	return values, err
}

func TestThePositionFollowsBatchesNotRecords(t *testing.T) {
	through := func(delta int32) func(*kmsg.RecordBatch) {
		return func(b *kmsg.RecordBatch) { b.LastOffsetDelta = delta }
	}
	cutOff := batch(30, nil, "e")
	s := fed(offline(t), 1, batch(0, nil, "a", "b"), batch(5, through(4), "c"), batch(20, through(2)), cutOff[:len(cutOff)-1])
	for _, want := range []struct {
		values []string
		next   int64
	}{{[]string{"b"}, 2}, {[]string{"c"}, 10}, {nil, 23}} {
		got, err := take(s, 1)
		if err != nil || !slices.Equal(got, want.values) || s.Position() != (source.Position{Offset: want.next, Epoch: 3}) {
			t.Fatalf("got %q, %v up to %v, want %v", got, err, s.Position(), want)
		}
	}
}

func TestABatchThatCannotBeReadEndsTheStreamAfterThoseBefore(t *testing.T) {
	f := offline(t)
	flipped := batch(1, nil, "value")
	flipped[len(flipped)-2] ^= 1
	inflating := func(b *kmsg.RecordBatch) {
		b.Records = make([]byte, maxBatchBytes+1)
		compressed(t, kgo.SnappyCompression())(b)
	}
	for phrase, bad := range map[string][]byte{
		"checksum":         flipped,
		"format 1":         batch(1, func(b *kmsg.RecordBatch) { b.Magic = 1 }, "value"),
		"malformed":        batch(1, func(b *kmsg.RecordBatch) { b.Records = b.Records[:3] }, "value"),
		"gzip":             batch(1, func(b *kmsg.RecordBatch) { b.Attributes = int16(kgo.CodecGzip) }, "some value"),
		"more than 64 MiB": batch(1, inflating, "value"),
	} {
		s := fed(f, 0, batch(0, nil, "good"), bad, batch(2, nil, "after"))
		got, err := take(s, math.MaxInt)
		kafkatest.WantError(t, err, "", "offset 1", phrase)
		if more, again := take(s, math.MaxInt); !slices.Equal(got, []string{"good"}) || more != nil || again == nil || s.Position().Offset != 1 {
			t.Errorf("%s: got %q, then %q and %v", phrase, got, more, again)
		}
	}
}

func TestDecompressedRecordsLastUntilRecycle(t *testing.T) {
	f := offline(t)
	for _, codec := range []kgo.CompressionCodec{kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
		const size = arenaBytes / 5 // the last ones do not fit
		var batches, values [][]byte
		for i := range 7 {
			batches = append(batches, batch(int64(i), compressed(t, codec), string(bytes.Repeat([]byte{byte(i + 1)}, size))))
		}
		f.Recycle()
		_, err := fed(f, 0, batches...).Take(math.MaxInt, func(r *Record) { values = append(values, r.Value) })
		kafkatest.Must(t, err)
		for i := range batches {
			if bytes.Count(values[i], []byte{byte(i + 1)}) != size {
				t.Fatalf("codec %v: record %d was overwritten", codec, i)
			}
		}
	}
}

func FuzzBatches(f *testing.F) {
	f.Add(slices.Concat(batch(0, nil, "a", "b"), batch(2, nil, "c")))
	f.Add(batch(0, compressed(f, kgo.SnappyCompression()), "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa", "b"))
	fetcher := offline(f)
	f.Fuzz(func(t *testing.T, data []byte) {
		if size := batchSize(data); size >= headerBytes {
			sign(data[:size])
		}
		fetcher.Recycle()
		last := int64(0)
		// Any error will do. A panic, a hang or offsets out of order will not.
		_, _ = fed(fetcher, 1, data).Take(math.MaxInt, func(r *Record) {
			if r.Offset <= last {
				t.Fatalf("offset %d follows %d", r.Offset, last)
			}
			last = r.Offset
		})
	})
}
