package columnar

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math/bits"

	"github.com/klauspost/compress/s2"
	"github.com/parquet-go/parquet-go/encoding/delta"
	"github.com/parquet-go/parquet-go/encoding/rle"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"tidemark.dev/tidemark/runtime/money"
)

// A page is small enough to be compressed while it is still in the processor's cache.
const (
	pageValues = 8192
	pageBytes  = 60 << 10
)

// Column takes the values of one field.
type Column struct {
	field Field

	// The open page. present has a 1 for each value and a 0 for each null.
	present []byte
	plain   []byte
	longs   []int64
	indexes []int32

	labels    []string
	labelAt   map[string]int32
	lastLabel int32

	// The closed pages.
	pages                       []byte
	closed, nulls, uncompressed int64
	err                         error

	page, encoded, compressed []byte
}

// Null adds a null to a column of any type.
func (c *Column) Null() { c.added(0) }

// Text adds valid UTF-8.
func (c *Column) Text(text []byte) {
	c.plain = append(binary.LittleEndian.AppendUint32(c.plain, uint32(len(text))), text...)
	c.added(1)
}

// Label adds valid UTF-8.
func (c *Column) Label(label string) {
	if len(c.labels) == 0 || c.labels[c.lastLabel] != label {
		c.lastLabel = c.find(label)
	}
	c.indexes = append(c.indexes, c.lastLabel)
	c.added(1)
}

// Long adds an integer.
func (c *Column) Long(n int64) {
	c.longs = append(c.longs, n)
	c.added(1)
}

// Amount adds an amount.
func (c *Column) Amount(a money.Amount) {
	c.plain = a.AppendFixed(c.plain)
	c.added(1)
}

func (c *Column) added(present byte) {
	c.present = append(c.present, present)
	if len(c.present) == pageValues || len(c.plain) >= pageBytes {
		c.closePage()
	}
}

func (c *Column) find(label string) int32 {
	index, known := c.labelAt[label]
	if !known {
		if c.labelAt == nil {
			c.labelAt = map[string]int32{}
		}
		index = int32(len(c.labels))
		c.labels, c.labelAt[label] = append(c.labels, label), index
	}
	return index
}

func (c *Column) count() int64 { return c.closed + int64(len(c.present)) }

func (c *Column) reset() {
	c.clearPage()
	clear(c.labelAt)
	c.labels, c.pages, c.closed, c.nulls, c.uncompressed, c.err = c.labels[:0], c.pages[:0], 0, 0, 0, nil
}

func (c *Column) clearPage() {
	c.present, c.plain, c.longs, c.indexes = c.present[:0], c.plain[:0], c.longs[:0], c.indexes[:0]
}

func (c *Column) encoding() format.Encoding {
	switch c.field.Type {
	case Label:
		return format.RLEDictionary
	case Long:
		return format.DeltaBinaryPacked
	default:
		return format.Plain
	}
}

func (c *Column) closePage() {
	var errLevels, errValues error
	c.encoded, errLevels = (&rle.Encoding{BitWidth: 1}).EncodeLevels(c.encoded, c.present)
	c.page = append(binary.LittleEndian.AppendUint32(c.page[:0], uint32(len(c.encoded))), c.encoded...)
	switch c.field.Type {
	case Label:
		width := max(1, bits.Len(uint(len(c.labels))))
		c.encoded, errValues = (&rle.Encoding{BitWidth: width}).EncodeInt32(c.encoded, c.indexes)
		c.page = append(append(c.page, byte(width)), c.encoded...)
	case Long:
		c.encoded, errValues = new(delta.BinaryPackedEncoding).EncodeInt64(c.encoded, c.longs)
		c.page = append(c.page, c.encoded...)
	default:
		c.page = append(c.page, c.plain...)
	}
	c.err = errors.Join(c.err, errLevels, errValues)
	nulls := int64(bytes.Count(c.present, []byte{0}))
	c.nulls += nulls
	c.pages = c.appendPage(c.pages, format.PageHeader{Type: format.DataPage, DataPageHeader: thrift.New(format.DataPageHeader{
		NumValues: int32(len(c.present)), Encoding: c.encoding(), DefinitionLevelEncoding: format.RLE, RepetitionLevelEncoding: format.RLE,
		Statistics: format.Statistics{NullCount: nulls},
	})})
	c.closed += int64(len(c.present))
	c.clearPage()
}

// appendPage appends c.page, compressed, after its header.
func (c *Column) appendPage(dst []byte, header format.PageHeader) []byte {
	c.compressed = s2.EncodeSnappy(c.compressed[:cap(c.compressed)], c.page)
	header.UncompressedPageSize, header.CompressedPageSize = int32(len(c.page)), int32(len(c.compressed))
	header.CRC = int32(crc32.ChecksumIEEE(c.compressed))
	head, err := thrift.Marshal(new(thrift.CompactProtocol), &header)
	c.err = errors.Join(c.err, err)
	c.uncompressed += int64(len(head) + len(c.page))
	return append(append(dst, head...), c.compressed...)
}

// finish closes a column that starts at offset in its file. It returns what goes before c.pages.
func (c *Column) finish(offset, rows int64) (dictionary []byte, meta format.ColumnMetaData, err error) {
	if c.count() != rows {
		return nil, meta, fmt.Errorf("the column %s has %d values for %d rows", c.field.Name, c.count(), rows)
	}
	if len(c.present) > 0 || c.closed == 0 {
		c.closePage()
	}
	meta.Encoding = []format.Encoding{format.RLE, c.encoding()}
	if c.field.Type == Label {
		c.page = c.page[:0]
		for _, label := range c.labels {
			c.page = append(binary.LittleEndian.AppendUint32(c.page, uint32(len(label))), label...)
		}
		dictionary = c.appendPage(nil, format.PageHeader{Type: format.DictionaryPage, DictionaryPageHeader: thrift.New(format.DictionaryPageHeader{
			NumValues: int32(len(c.labels)), Encoding: format.Plain,
		})})
		meta.DictionaryPageOffset, meta.Encoding = offset, append(meta.Encoding, format.Plain)
	}
	meta.Type, meta.PathInSchema, meta.Codec = c.field.element().Type.V, []string{c.field.Name}, format.Snappy
	meta.NumValues, meta.DataPageOffset = rows, offset+int64(len(dictionary))
	meta.TotalUncompressedSize, meta.TotalCompressedSize = c.uncompressed, int64(len(dictionary)+len(c.pages))
	meta.Statistics.NullCount = c.nulls
	return dictionary, meta, c.err
}
