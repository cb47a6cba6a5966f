// Package archive keeps a copy of the source's raw records in the object store, each record once, and reads a
// source from the archive and Kafka together.
package archive

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/klauspost/compress/zstd"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/source"
	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/runtime/wire"
)

// Prefix is where the archive lives below a pipeline's state.
const Prefix = "archive/"

const (
	formatVersion = 1
	recordsDir    = "records/"
	// goneDir takes the place of a date for the segments that stand for records that are not there.
	goneDir = "gone"
)

// log is one unbroken history of a partition. Branch rises when the log is truncated and its offsets are reused.
type log struct {
	topic, topicID    string
	partition, branch int
}

func (l log) dir() string {
	return fmt.Sprintf("%s%s/%s/%d.%d/", recordsDir, l.topic, url.PathEscape(l.topicID), l.partition, l.branch)
}

// segment is the committed records with offsets in [from, to). Its key says all of this, so a listing is the index.
type segment struct {
	log
	from, to int64
	// newest is the latest timestamp among the records, and no later than when they were read.
	newest int64
	// gone says that the object is empty: the records have expired, or are in the previous branch.
	gone bool
}

func (s segment) key() string {
	dir := time.UnixMilli(s.newest).UTC().Format(time.DateOnly)
	if s.gone {
		dir = goneDir
	}
	return fmt.Sprintf("%s%s/%d-%d-%d.seg", s.dir(), dir, s.from, s.to, s.newest)
}

func parseKey(key string) (s segment, ok bool) {
	parts := strings.Split(strings.TrimPrefix(key, recordsDir), "/")
	if len(parts) != 5 {
		return s, false
	}
	// Whatever does not parse fails the comparison.
	partition, branch, _ := strings.Cut(parts[2], ".")
	s.topic, s.gone = parts[0], parts[3] == goneDir
	s.topicID, _ = url.PathUnescape(parts[1])
	s.partition, _ = strconv.Atoi(partition)
	s.branch, _ = strconv.Atoi(branch)
	_, _ = fmt.Sscanf(parts[4], "%d-%d-%d", &s.from, &s.to, &s.newest)
	return s, s.key() == key
}

// list returns each log's segments, in the order of their offsets.
func list(ctx context.Context, s store.Store) (map[log][]segment, error) {
	keys, err := s.List(ctx, recordsDir)
	logs := map[log][]segment{}
	for _, key := range keys {
		if found, ok := parseKey(key); ok {
			logs[found.log] = append(logs[found.log], found)
		}
	}
	for _, segments := range logs {
		slices.SortFunc(segments, func(a, b segment) int { return cmp.Or(cmp.Compare(a.from, b.from), cmp.Compare(a.to, b.to)) })
	}
	return logs, err
}

// appendNullable keeps a tombstone apart from an empty value.
func appendNullable(dst, data []byte) []byte {
	if data == nil {
		return append(dst, 0)
	}
	return wire.AppendBytes(append(dst, 1), data)
}

func readNullable(in *wire.Reader) []byte {
	if in.Uint() == 0 {
		return nil
	}
	return in.Bytes()
}

func appendRecord(dst []byte, r *source.Record) []byte {
	dst = wire.AppendInt(wire.AppendUint(dst, r.Offset), r.Timestamp)
	dst = wire.AppendUint(appendNullable(appendNullable(dst, r.Key), r.Value), len(r.Headers))
	for _, header := range r.Headers {
		dst = appendNullable(wire.AppendBytes(dst, header.Key), header.Value)
	}
	return dst
}

var (
	compressor = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithZeroFrames(true))
	})
	decompressor = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderConcurrency(0), zstd.WithDecoderMaxMemory(1<<30))
	})
)

// seal returns the stored form of some records: the version, and a zstd frame with its checksum.
func seal(records []byte) ([]byte, error) {
	encoder, err := compressor()
	if err != nil {
		return nil, err
	}
	return encoder.EncodeAll(records, []byte{formatVersion}), nil
}

// unseal visits the records of a stored segment. It reuses the buffer.
func unseal(key string, data []byte, buffer *[]byte, visit func(*source.Record) error) error {
	if len(data) > 0 && data[0] != formatVersion {
		return fault.Errorf(fault.StateIncompatible, "%s%s has format %d, but this release knows %d: run the release that wrote it", Prefix, key, data[0], formatVersion)
	}
	decoder, err := decompressor()
	if err != nil {
		return err
	} else if len(data) <= 1 {
		err = wire.ErrMalformed
	} else {
		*buffer, err = decoder.DecodeAll(data[1:], (*buffer)[:0])
	}
	var r source.Record
	for in := wire.NewReader(*buffer); err == nil && len(in.Rest()) > 0; {
		r = source.Record{Offset: in.Uint(), Epoch: -1, Timestamp: in.Int(), Key: readNullable(&in), Value: readNullable(&in), Headers: r.Headers[:0]}
		for range in.Count() {
			r.Headers = append(r.Headers, source.Header{Key: string(in.Bytes()), Value: readNullable(&in)})
		}
		if err = in.Err(); err == nil {
			if err := visit(&r); err != nil {
				return err
			}
		}
	}
	if err != nil {
		return fault.Errorf(fault.CheckpointCorrupt, "%s%s is damaged (%w): put it back, or delete it if Kafka still has its offsets", Prefix, key, err)
	}
	return nil
}
