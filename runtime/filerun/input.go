package filerun

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/files"
)

// block is some whole records of a file, on their way through a parser.
type block struct {
	files.Block
	from *input
	// count is how many of the file's blocks end with this one, and hash covers them all.
	count int64
	hash  uint64
	// err ends the file after this block. It is io.EOF if all went well.
	err error

	parsed   sync.WaitGroup
	records  []record
	payloads []byte
}

type record struct {
	engine.Proposal
	// line counts from the block's first. payloadEnd is an offset into payloads.
	line, payloadEnd int32
}

var blocks = sync.Pool{New: func() any { return new(block) }}

func (b *block) failed() bool { return b.err != nil && !errors.Is(b.err, io.EOF) }

func (b *block) parse(parser engine.Parser, now int64) {
	defer b.parsed.Done()
	if b.records, b.payloads = b.records[:0], b.payloads[:0]; b.failed() {
		return
	}
	var err error
	for source := range b.Records() {
		if source.Offset < b.from.firstLine {
			continue
		}
		source.Topic = b.from.name
		r := record{line: int32(source.Offset - b.First)}
		if b.payloads, r.Proposal, err = parser.Parse(b.payloads, source, now); err != nil {
			b.err = fmt.Errorf("%s, line %d: %w", b.from.name, source.Offset, err)
			return
		}
		r.payloadEnd = int32(len(b.payloads))
		b.records = append(b.records, r)
	}
}

// input is a file that is read once from start to end, so a pipe will do.
type input struct {
	file *files.File
	info os.FileInfo
	// name is the one in the side outputs.
	name       string
	blockBytes int
	count      int64
	hash       xxh3.Hasher
	// An earlier run stopped within the block resumed, before firstLine.
	resumed   *block
	firstLine int64
}

// openInput opens one of some files, which share the memory for reading ahead.
func openInput(path, name string, among int, options files.Options) (*input, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	file, err := files.Open(path, options)
	return &input{file: file, info: info, name: name, blockBytes: min(max(readAheadBytes/among, leastBlock), greatestBlock)}, err
}

// skip passes over what an earlier run has read, and reports whether that is still the same.
func (in *input) skip(at position) (bool, error) {
	if in.file.Size() != at.Size {
		return false, nil
	}
	for b := in.next(); ; b = in.next() {
		if b.failed() {
			return false, b.err
		}
		if b.count >= at.Blocks || b.err != nil {
			in.resumed, in.firstLine = b, at.Line
			return b.count == at.Blocks && b.hash == at.Hash && (!at.Ended || b.err != nil), nil
		}
		blocks.Put(b)
	}
}

func (in *input) next() *block {
	if b := in.resumed; b != nil {
		in.resumed = nil
		return b
	}
	b := blocks.Get().(*block)
	b.err = in.file.Next(&b.Block, in.blockBytes)
	// Writing to a hash never fails.
	if table := b.Table(); table != nil && in.count == 0 {
		_, _ = fmt.Fprintf(&in.hash, "%q", table.Header)
	}
	_, _ = in.hash.Write(b.Data)
	in.count++
	b.from, b.count, b.hash = in, in.count, in.hash.Sum64()
	return b
}

// read sends each block both to the parsers and, in order, to the replay.
func (in *input) read(ctx context.Context, parsers, replay chan<- *block) {
	for last := false; !last; {
		b := in.next()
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
