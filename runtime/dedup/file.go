package dedup

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/statedir"
)

// file is a finished file and what is kept of it in memory. Only content ever changes, and a merge does not use it.
type file struct {
	statedir.File
	header
	filter  filter
	ends    []int64  // the offset at which each value ends; chunks come first
	content vfs.File // opened by the first lookup
}

func (f *file) corrupt(err error) error { return &statedir.CorruptError{File: f.File, Err: err} }

func (f *file) open(dir *statedir.Dir) (vfs.File, error) {
	content, err := dir.Open(f.File)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, f.corrupt(err)
	}
	return content, err
}

// closeContent ignores the error, which can lose nothing when a file was only read.
func closeContent(content vfs.File) { _ = content.Close() }

func (f *file) close() {
	if f.content != nil {
		closeContent(f.content)
		f.content = nil
	}
}

// load reads the header and the filter of a file. Its pages are checked when they are read.
func load(dir *statedir.Dir, stored statedir.File) (*file, error) {
	f := &file{File: stored}
	content, err := f.open(dir)
	if err != nil {
		return nil, err
	}
	defer closeContent(content)
	err = f.read(content)
	if errors.Is(err, errFormat) {
		// Damage can look like another format. The checksum in the name tells them apart.
		if _, err = io.Copy(io.Discard, statedir.Verify(stored, content)); err == nil {
			return nil, fault.Errorf(fault.StateIncompatible,
				"the state file %s is not in deduplication format %d: run the version of Tidemark that wrote it, or a newer one",
				stored.Name, formatVersion)
		}
	}
	if err != nil {
		return nil, f.corrupt(err)
	}
	return f, nil
}

func (f *file) read(content vfs.File) error {
	ends, last, err := readTable(content, f.Size)
	if err != nil {
		return err
	}
	if f.header, err = decodeHeader(last); err != nil {
		return err
	}
	f.ends, f.filter = ends, newFilter(f.count)
	value := (f.pages() + chunkPages - 1) / chunkPages
	if len(ends) != value+(len(f.filter)+filterPieceBytes-1)/filterPieceBytes+1 {
		return errHeader
	}
	for piece := range slices.Chunk(f.filter, filterPieceBytes) {
		if _, err := content.ReadAt(piece, ends[value]-int64(len(piece))); err != nil {
			return err
		}
		value++
	}
	if crc32.Checksum(f.filter, castagnoli) != f.filterChecksum {
		return errors.New("its filter does not match its checksum")
	}
	return nil
}

// chunkEnd returns the page after the last of the chunk that holds page.
func (f *file) chunkEnd(page int) int { return min(f.pages(), (page/chunkPages+1)*chunkPages) }

// readPages reads and checks the pages [from, to) of one chunk. The result is in buffer and ends with slack.
func (f *file) readPages(content io.ReaderAt, from, to int, buffer *[]byte) ([]byte, error) {
	size := f.pageBytes(from, to)
	*buffer = slices.Grow((*buffer)[:0], size+slack)
	data := (*buffer)[:size+slack]
	if _, err := content.ReadAt(data[:size], f.ends[from/chunkPages]-int64(f.pageBytes(from, f.chunkEnd(from)))); err != nil {
		return nil, f.corrupt(err)
	}
	for page, rest := from, data; page < to; page++ {
		end := f.pageBytes(page, page+1) - checksumBytes
		if le.Uint32(rest[end:]) != pageChecksum(page, rest[:end]) {
			return nil, f.corrupt(fmt.Errorf("page %d does not match its checksum", page))
		}
		rest = rest[end+checksumBytes:]
	}
	return data, nil
}

// lookup judges e against the live entries of the file, with one read.
func (f *file) lookup(dir *statedir.Dir, e *Entry, forgotten int64, buffer *[]byte, ages ages) (Verdict, error) {
	if f.content == nil {
		content, err := f.open(dir)
		if err != nil {
			return New, err
		}
		f.content = content
	}
	page := f.pageOf(e.Hi)
	data, err := f.readPages(f.content, page, page+1, buffer)
	if err != nil {
		return New, err
	}
	for ; len(data) > checksumBytes+slack; data = data[f.width:] {
		if le.Uint64(data) != e.Lo {
			continue
		}
		if stored := f.decode(page, data); stored.Hi == e.Hi && stored.Time > forgotten {
			return ages.repeat(e, &stored), nil
		}
	}
	return New, nil
}

// appendLive appends the live entries whose Hi is in [first, last].
func (f *file) appendLive(out []Entry, content io.ReaderAt, first, last uint64, forgotten int64, buffer *[]byte) ([]Entry, error) {
	for page, end := f.pageOf(first), f.pageOf(last)+1; page < end; {
		to := min(end, f.chunkEnd(page))
		data, err := f.readPages(content, page, to, buffer)
		if err != nil {
			return nil, err
		}
		for ; page < to; page++ {
			for range f.before[page+1] - f.before[page] {
				if e := f.decode(page, data); e.Time > forgotten && e.Hi >= first && e.Hi <= last {
					out = append(out, e)
				}
				data = data[f.width:]
			}
			data = data[checksumBytes:]
		}
	}
	return out, nil
}
