package pages

import (
	"bufio"
	"errors"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2/sstable"

	"tidemark.dev/tidemark/runtime/statedir"
)

// Writer fills a file from its first page to its last.
type Writer struct {
	// Filter is to be given each key.
	Filter Filter
	// Page is the number of the page under way. Its content is appended to Chunk.
	Page  int
	Chunk []byte

	pageStart int
	layout    Layout
	output    *bufio.Writer
	table     *sstable.Writer
}

// writers are shared by all tables, so an idle one keeps no buffers.
var writers = sync.Pool{New: func() any { return &Writer{output: bufio.NewWriterSize(nil, 256<<10)} }}

// Write makes a file with a filter for some keys. fill writes every page, and returns the header.
func Write(dir *statedir.Dir, layout Layout, keys int, fill func(*Writer) (header []byte, err error)) (_ *File, err error) {
	out, err := dir.Create()
	if err != nil {
		return nil, err
	}
	f, w := &File{dir: dir, layout: layout}, writers.Get().(*Writer)
	f.makeFilter(keys)
	defer func() {
		if err != nil {
			f.Close()
		}
		*w = Writer{Chunk: w.Chunk[:0], output: w.output}
		writers.Put(w)
	}()
	w.output.Reset(out)
	w.Filter, w.layout, w.table = f.Filter, layout, sstable.NewWriter(tableOutput{w.output}, tableOptions)
	header, err := fill(w)
	if err == nil {
		err = w.finish(header)
	}
	if closeErr := w.table.Close(); err == nil {
		err = closeErr
	}
	if err != nil {
		out.Abort()
		return nil, err
	}
	if f.File, err = out.Finish(); err != nil {
		return nil, err
	}
	if err := f.locate(); err != nil {
		return nil, errors.Join(err, dir.Remove(f.File))
	}
	return f, nil
}

// EndPage moves on to the next page.
func (w *Writer) EndPage() (err error) {
	w.Chunk = le.AppendUint32(w.Chunk, checksum(w.Page, w.Chunk[w.pageStart:]))
	if w.Page++; w.Page%PerChunk == 0 || w.Page == w.layout.Pages() {
		err = w.table.Set(tableKey(chunkKey, (w.Page-1)/PerChunk), w.Chunk)
		w.Chunk = w.Chunk[:0]
	}
	w.pageStart = len(w.Chunk)
	return err
}

func (w *Writer) finish(header []byte) error {
	for i, piece := range slices.Collect(slices.Chunk(w.Filter, filterPieceBytes)) {
		if err := w.table.Set(tableKey(filterKey, i), piece); err != nil {
			return err
		}
	}
	return w.table.Set(tableKey(headerKey, 0), header)
}

// locate asks the finished table where it put the values.
func (f *File) locate() error {
	r, err := f.NewReader()
	if err != nil {
		return err
	}
	defer r.Close()
	if f.ends, _, err = readTable(r.content, f.Size); err != nil {
		return f.Corrupt(err)
	}
	return nil
}
