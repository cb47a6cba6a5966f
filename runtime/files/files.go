// Package files reads files of events as blocks of numbered records, which can be parsed in parallel.
// It tells a file's format from its first bytes, so a pipe or an object without a suffix will do.
package files

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"tidemark.dev/tidemark/api/v1alpha1"
)

// headBytes is how much of a file is looked at to find its format and its header.
const headBytes = 64 << 10

// Options say what a file is expected to hold.
type Options struct {
	// Columns are the paths that a CSV or Parquet file must have. In CSV, the first row that has them all is the header.
	Columns []string
	// Wanted are all the paths that will be read. If there are any, the other columns of a Parquet file are skipped.
	Wanted []string
	CSV    *v1alpha1.CSVFormat
}

// File is read once, from start to end, by one goroutine.
type File struct {
	name   string
	size   int64
	raw    counter
	format format
	opened *os.File
	err    error
}

// format cuts a file into blocks.
type format interface {
	// fill gives a block the next records, and returns io.EOF with the last of them.
	fill(b *Block, size int) error
}

// counter counts the bytes of a file as stored. It repeats an error, which a look ahead may have dropped.
type counter struct {
	io.Reader
	bytes int64
	err   error
}

func (c *counter) Read(p []byte) (n int, err error) {
	if c.err == nil {
		n, c.err = c.Reader.Read(p)
	}
	c.bytes += int64(n)
	return n, c.err
}

// Open opens the file or pipe at a path.
func Open(path string, options Options) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		err = fmt.Errorf("%s is a directory; name the files in it", path)
	}
	var f *File
	if err == nil && info.Mode().IsRegular() {
		f, err = New(path, io.NewSectionReader(file, 0, info.Size()), options)
	} else if err == nil {
		f, err = New(path, file, options)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	f.opened = file
	return f, nil
}

// sizedReaderAt is what Parquet needs, and what *io.SectionReader and *bytes.Reader are.
type sizedReaderAt interface {
	io.ReaderAt
	Size() int64
}

// New reads a file from r, which it does not close. The name goes into errors and into each Record's Topic.
func New(name string, r io.Reader, options Options) (*File, error) {
	f := &File{name: name, raw: counter{Reader: r}}
	if sized, ok := r.(sizedReaderAt); ok {
		f.size = sized.Size()
	}
	if err := f.start(r, options); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return f, nil
}

func (f *File) start(stored io.Reader, options Options) error {
	in, err := f.unpack()
	if err != nil {
		return err
	}
	head, err := in.Peek(headBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return explain(err)
	}
	if bytes.HasPrefix(head, []byte(parquetMagic)) && bytes.IndexByte(head, 0) >= 0 {
		f.format, err = newParquet(stored, &f.raw, options)
		return err
	}
	if bytes.HasPrefix(head, []byte(byteOrderMark)) {
		head = head[len(byteOrderMark):]
		_, _ = in.Discard(len(byteOrderMark)) // They are buffered.
	}
	f.format, err = textFormat(in, head, options)
	return err
}

const byteOrderMark = "\ufeff"

// unpack returns the content without its compression, and text as UTF-8.
func (f *File) unpack() (*bufio.Reader, error) {
	in := bufio.NewReaderSize(&f.raw, headBytes)
	starts := func(magic string) bool {
		head, _ := in.Peek(len(magic)) // An error comes again with the next read.
		return string(head) == magic
	}
	switch {
	case starts("\x1f\x8b"):
		unpacked, err := gzip.NewReader(in)
		if err != nil {
			return nil, explain(err)
		}
		in = bufio.NewReaderSize(unpacked, headBytes)
	case starts("\x28\xb5\x2f\xfd"), starts("\x50\x2a\x4d\x18"):
		// Without concurrency it starts no goroutine, and needs no closing.
		unpacked, err := zstd.NewReader(in, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		in = bufio.NewReaderSize(unpacked, headBytes)
	}
	if starts("\xff\xfe") || starts("\xfe\xff") {
		in = bufio.NewReaderSize(unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Reader(in), headBytes)
	}
	return in, nil
}

func explain(err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return fmt.Errorf("the file is cut short; copy or export it again: %w", err)
	}
	return err
}

// Size is that of the file as stored, or 0 if it is not known.
func (f *File) Size() int64 { return f.size }

// Next fills a block, whose memory it reuses, with about size bytes of whole records. It returns io.EOF with the
// last block, which may hold records or none. After any other error the block holds nothing of use.
// The same content and sizes give the same blocks.
func (f *File) Next(b *Block, size int) error {
	b.name, b.Data, b.spans = f.name, b.Data[:0], b.spans[:0]
	if f.err != nil {
		return f.err
	}
	if f.err = f.format.fill(b, size); f.err != nil && !errors.Is(f.err, io.EOF) {
		f.err = fmt.Errorf("%s: %w", f.name, explain(f.err))
	}
	b.Read = f.raw.bytes
	return f.err
}

// Close may be called while another goroutine is in Next, which then fails.
func (f *File) Close() {
	if f.opened != nil {
		_ = f.opened.Close() // It was only read.
	}
}
