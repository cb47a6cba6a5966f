package filerun

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
)

// block is some whole lines of a file, on their way through a parser.
type block struct {
	// data holds the bytes [start, end) of the file, less the tail of a last line that is too long.
	data       []byte
	start, end int64
	// before and after hash the file up to start and to end.
	before, after xxh3.Hasher
	// err ends the file after this block. It is io.EOF if all went well.
	err error

	parsed sync.WaitGroup
	// lines counts the lines, blank ones too, and records holds the others.
	lines    int64
	records  []record
	payloads []byte
}

type record struct {
	engine.Proposal
	// line counts from 0 within the block. The two ends are offsets into data and payloads.
	line, dataEnd, payloadEnd int32
}

var blocks = sync.Pool{New: func() any { return new(block) }}

func (b *block) parse(parser engine.Parser, now int64) {
	defer b.parsed.Done()
	b.lines, b.records, b.payloads = 0, b.records[:0], b.payloads[:0]
	var err error
	source := new(decode.Record)
	source.Timestamp = engine.None
	for rest := b.data; len(rest) > 0; b.lines++ {
		var line []byte
		line, rest, _ = bytes.Cut(rest, []byte{'\n'})
		if len(line) == 0 || line[0] != '{' && len(line) <= decode.MaxRecordBytes && len(bytes.Trim(line, " \t\r\uFEFF")) == 0 {
			continue
		}
		r := record{line: int32(b.lines), dataEnd: int32(len(b.data) - len(rest))}
		source.Value = bytes.TrimSuffix(line, []byte{'\r'})
		if b.payloads, r.Proposal, err = parser.Parse(b.payloads, source, now); err != nil {
			b.err = err
			return
		}
		r.payloadEnd = int32(len(b.payloads))
		b.records = append(b.records, r)
	}
}

// hashThrough returns the hash of the file up to the end of one of the block's lines.
func (b *block) hashThrough(offset int64) uint64 {
	if offset == b.end {
		return b.after.Sum64()
	}
	hash := b.before
	_, _ = hash.Write(b.data[:offset-b.start]) // never fails
	return hash.Sum64()
}

// input is a file that is read once from start to end, so a pipe will do.
type input struct {
	file   *os.File
	info   os.FileInfo
	reader *bufio.Reader
	hash   xxh3.Hasher
	offset int64
}

func openInput(path string) (*input, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	info, err := file.Stat()
	if err == nil && info.IsDir() {
		err = fmt.Errorf("%s is a directory; name the files in it", path)
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return &input{file: file, info: info, reader: bufio.NewReader(file)}, nil
}

// size is 0 for a pipe.
func (in *input) size() int64 {
	if !in.info.Mode().IsRegular() {
		return 0
	}
	return in.info.Size()
}

// skip passes over what an earlier run has read, and reports whether that is still the same.
func (in *input) skip(at position) (bool, error) {
	if in.size() != at.Size {
		return false, nil
	}
	var err error
	if in.offset, err = io.CopyBuffer(&in.hash, io.LimitReader(in.reader, at.Byte), make([]byte, 256<<10)); err != nil {
		return false, err
	}
	_, err = in.reader.Peek(1)
	return in.offset == at.Byte && in.hash.Sum64() == at.Hash && (!at.Ended || errors.Is(err, io.EOF)), nil
}

// next reads a block of about the given size.
func (in *input) next(size int) *block {
	b := blocks.Get().(*block)
	if cap(b.data) < size {
		b.data = make([]byte, size, size+size/16)
	}
	n, err := io.ReadFull(in.reader, b.data[:size])
	b.data, b.start, b.before = b.data[:n], in.offset, in.hash
	in.consume(b.data)
	for ended := err != nil || b.data[n-1] == '\n'; !ended; {
		var more []byte
		more, err = in.reader.ReadSlice('\n')
		in.consume(more)
		if len(b.data) <= size+decode.MaxRecordBytes+len("\r\n") {
			b.data = append(b.data, more...)
		}
		ended = !errors.Is(err, bufio.ErrBufferFull)
	}
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	b.end, b.after, b.err = in.offset, in.hash, err
	return b
}

func (in *input) consume(data []byte) {
	_, _ = in.hash.Write(data) // never fails
	in.offset += int64(len(data))
}

// read sends each block both to the parsers and, in order, to the replay.
func (in *input) read(ctx context.Context, size int, parsers, replay chan<- *block) {
	for last := false; !last; {
		b := in.next(size)
		last = b.err != nil
		b.parsed.Add(1)
		if !send(ctx, parsers, b) || !send(ctx, replay, b) {
			return
		}
	}
}

func send[T any](ctx context.Context, to chan<- T, value T) bool {
	select {
	case to <- value:
		return true
	case <-ctx.Done():
		return false
	}
}

func receive[T any](ctx context.Context, from <-chan T) (value T, ok bool) {
	select {
	case value, ok = <-from:
	case <-ctx.Done():
	}
	return value, ok
}
