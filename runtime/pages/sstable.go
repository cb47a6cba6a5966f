package pages

import (
	"bufio"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"

	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/sstable/block"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// This file holds all that the package knows of Pebble's tables.

// tableOptions put each value, uncompressed, in a block of its own, where a part of it can be read directly.
var tableOptions = sstable.WriterOptions{
	TableFormat:    sstable.TableFormatPebblev2,
	Compression:    sstable.NoCompression,
	Checksum:       block.ChecksumTypeCRC32c,
	BlockSize:      1,
	IndexBlockSize: math.MaxInt32,
}

const (
	// A block with one value ends with one restart point and their count.
	blockSuffixBytes = 8

	// A footer is the checksum type, two block handles, padding, the table format and a magic number.
	footerBytes  = 53
	footerSuffix = "\x02\x00\x00\x00\xf0\x9f\xaa\xb3\xf0\x9f\xaa\xb3"
)

func tableKey(kind byte, n int) []byte { return binary.BigEndian.AppendUint32([]byte{kind}, uint32(n)) }

// tableOutput lets Pebble write to a buffer. The file below it is finished or aborted by its owner.
type tableOutput struct{ buffer *bufio.Writer }

func (o tableOutput) Write(p []byte) error {
	_, err := o.buffer.Write(p)
	return err
}
func (o tableOutput) Finish() error { return o.buffer.Flush() }
func (o tableOutput) Abort()        {}

// borrowed keeps Pebble from closing a file.
type borrowed struct{ vfs.File }

func (borrowed) Close() error { return nil }

// readTable returns the offset at which each value of a table ends, and the last value.
func readTable(content vfs.File, size int64) (ends []int64, last []byte, err error) {
	if err := checkFooter(content, size); err != nil {
		return nil, nil, err
	}
	readable, err := sstable.NewSimpleReadable(borrowed{content})
	if err != nil {
		return nil, nil, err
	}
	if readable.Size() != size {
		return nil, nil, errors.New("its size has changed")
	}
	table, err := sstable.NewReader(context.Background(), readable, sstable.ReaderOptions{})
	if err != nil {
		return nil, nil, err
	}
	defer func() { err = errors.Join(err, table.Close()) }()
	blocks, err := table.Layout()
	if err != nil {
		return nil, nil, err
	}
	ends = make([]int64, len(blocks.Data))
	for i, b := range blocks.Data {
		ends[i] = int64(b.Offset+b.Length) - blockSuffixBytes
	}
	values, err := table.NewIter(sstable.NoTransforms, nil, nil, sstable.AssertNoBlobHandles)
	if err != nil {
		return nil, nil, err
	}
	if pair := values.Last(); pair != nil {
		last = append(last, pair.InPlaceValue()...)
	}
	return ends, last, values.Close()
}

// checkFooter guards the one part of a table that has no checksum. Pebble would allocate whatever length
// it finds there, and read the blocks in whatever format it names.
func checkFooter(content io.ReaderAt, size int64) error {
	footer := make([]byte, footerBytes)
	if size < footerBytes {
		return ErrFormat
	}
	if _, err := content.ReadAt(footer, size-footerBytes); err != nil {
		return err
	}
	if footer[0] != byte(tableOptions.Checksum) || string(footer[footerBytes-len(footerSuffix):]) != footerSuffix {
		return ErrFormat
	}
	handles := footer[1:]
	for range 2 {
		handle, n := block.DecodeHandle(handles)
		if n <= 0 || handle.Offset > uint64(size) || handle.Length > uint64(size)-handle.Offset {
			return errors.New("its footer points outside the file")
		}
		handles = handles[n:]
	}
	return nil
}
