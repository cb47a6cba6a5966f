// Package pages keeps state that is looked up by 128-bit hashes in immutable Pebble tables. A file holds pages,
// of which the hash picks one, a filter and a header. A miss reads nothing, and a hit reads one page.
// What is in the pages and the header is the caller's. docs/state.md describes the format.
package pages

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/offheap"
	"tidemark.dev/tidemark/runtime/statedir"
)

// The constants of the format. Changing any of them, or the filter, takes a new version of every caller's header.
const (
	// PerChunk is how many pages make one value of the Pebble table.
	PerChunk = 64
	// ChecksumBytes follow each page.
	ChecksumBytes    = 4
	filterPieceBytes = 256 << 10

	// The first byte of a key. The values are in the table in this order.
	chunkKey  = 'e'
	filterKey = 'f'
	headerKey = 'h'
)

// Slack is the spare room after the pages that are read, which lets narrow fields be loaded as whole words.
const Slack = 8

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// ErrFormat says that a header has a version that this release does not know, and ErrHeader that it makes no sense.
var (
	ErrFormat = errors.New("its format is unknown")
	ErrHeader = errors.New("its header is inconsistent")
)

// checksum starts from the page's number, so that a page in the wrong place does not pass.
func checksum(page int, content []byte) uint32 {
	return crc32.Update(uint32(page), castagnoli, content)
}

// Layout says where a file's pages lie.
type Layout interface {
	Pages() int
	// Bytes returns the size of the pages [from, to), with their checksums.
	Bytes(from, to int) int
}

// Header is what a file's header must tell.
type Header struct {
	Layout
	// Keys is what the filter was made for.
	Keys           int
	FilterChecksum uint32
}

// File is a finished file and what is kept of it in memory.
type File struct {
	statedir.File
	// Filter lies outside the heap. A copy of it is valid only while the File is open and in use.
	Filter Filter

	free    func()
	dir     *statedir.Dir
	layout  Layout
	ends    []int64 // the offset at which each value ends; chunks come first
	lookups *Reader // opened by the first lookup
}

func (f *File) makeFilter(keys int) { f.Filter, f.free = offheap.Make[byte](f, FilterBytes(keys)) }

// Corrupt blames the local copy of the file.
func (f *File) Corrupt(err error) error { return &statedir.CorruptError{File: f.File, Err: err} }

// Open reads the header and the filter of a file. Its pages are checked when they are read.
func Open(dir *statedir.Dir, stored statedir.File, decode func(header []byte) (Header, error)) (*File, error) {
	f := &File{File: stored, dir: dir}
	r, err := f.NewReader()
	if err != nil {
		return nil, err
	}
	defer r.Close()
	err = f.load(r.content, decode)
	if errors.Is(err, ErrFormat) {
		// Damage can look like another format. The checksum in the name tells them apart.
		if _, err = io.Copy(io.Discard, statedir.Verify(stored, r.content)); err == nil {
			return nil, fault.Errorf(fault.StateIncompatible,
				"the state file %s is in a format that this release does not know: run the release that wrote it, or a newer one", stored.Name)
		}
	}
	if err != nil {
		f.Close()
		return nil, f.Corrupt(err)
	}
	return f, nil
}

func (f *File) load(content vfs.File, decode func([]byte) (Header, error)) error {
	ends, last, err := readTable(content, f.Size)
	if err != nil {
		return err
	}
	h, err := decode(last)
	if err != nil {
		return err
	}
	f.layout, f.ends = h.Layout, ends
	f.makeFilter(h.Keys)
	value := (h.Pages() + PerChunk - 1) / PerChunk
	if len(ends) != value+(len(f.Filter)+filterPieceBytes-1)/filterPieceBytes+1 {
		return ErrHeader
	}
	for piece := range slices.Chunk(f.Filter, filterPieceBytes) {
		if _, err := content.ReadAt(piece, ends[value]-int64(len(piece))); err != nil {
			return err
		}
		value++
	}
	if f.Filter.Checksum() != h.FilterChecksum {
		return errors.New("its filter does not match its checksum")
	}
	return nil
}

// Page returns one page, as Reader.Read does. It and Close are for one goroutine.
func (f *File) Page(page int, buffer *[]byte) (_ []byte, err error) {
	if f.lookups == nil {
		if f.lookups, err = f.NewReader(); err != nil {
			return nil, err
		}
	}
	return f.lookups.Read(page, page+1, buffer)
}

// Close gives up the filter, and the descriptor that Page uses.
func (f *File) Close() {
	if f.Filter != nil {
		f.Filter = nil
		f.free()
	}
	if f.lookups != nil {
		f.lookups.Close()
		f.lookups = nil
	}
}

// ChunkEnd returns the page after the last of the chunk that holds a page.
func (f *File) ChunkEnd(page int) int { return min(f.layout.Pages(), (page/PerChunk+1)*PerChunk) }

// Reader reads pages through a descriptor of its own, so a merge can use it beside lookups.
type Reader struct {
	file    *File
	content vfs.File
}

// NewReader opens the file.
func (f *File) NewReader() (*Reader, error) {
	content, err := f.dir.Open(f.File)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, f.Corrupt(err)
	} else if err != nil {
		return nil, err
	}
	return &Reader{f, content}, nil
}

// Close ignores the error, which can lose nothing when a file was only read.
func (r *Reader) Close() { _ = r.content.Close() }

// Read reads and checks the pages [from, to) of one chunk. The result is in buffer, and ends with Slack.
func (r *Reader) Read(from, to int, buffer *[]byte) ([]byte, error) {
	f := r.file
	size := f.layout.Bytes(from, to)
	*buffer = slices.Grow((*buffer)[:0], size+Slack)
	data := (*buffer)[:size+Slack]
	if _, err := r.content.ReadAt(data[:size], f.ends[from/PerChunk]-int64(f.layout.Bytes(from, f.ChunkEnd(from)))); err != nil {
		return nil, f.Corrupt(err)
	}
	for page, rest := from, data; page < to; page++ {
		end := f.layout.Bytes(page, page+1) - ChecksumBytes
		if le.Uint32(rest[end:]) != checksum(page, rest[:end]) {
			return nil, f.Corrupt(fmt.Errorf("page %d does not match its checksum", page))
		}
		rest = rest[end+ChecksumBytes:]
	}
	return data, nil
}
