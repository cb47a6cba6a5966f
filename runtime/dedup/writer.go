package dedup

import (
	"bufio"
	"errors"
	"hash/crc32"
	"slices"
	"sync"

	"github.com/cockroachdb/pebble/v2/sstable"

	"tidemark.dev/tidemark/runtime/statedir"
)

// scratch is the working memory of a writer. All sets share a few, so an idle set keeps none.
type scratch struct {
	output  *bufio.Writer
	order   []uint32
	cursors []uint32
	entries []Entry
	chunk   []byte
}

var scratches = sync.Pool{New: func() any { return &scratch{output: bufio.NewWriterSize(nil, 256<<10)} }}

// writer fills a file from its first page to its last.
type writer struct {
	*file
	*scratch
	table *sstable.Writer
	page  int // the next to write
}

// write makes a file of the entries that fill adds, which must have the extent x.
func write(dir *statedir.Dir, x extent, fill func(*writer) error) (*file, error) {
	out, err := dir.Create()
	if err != nil {
		return nil, err
	}
	f := &file{header: header{layout: layoutOf(x)}, filter: newFilter(x.count)}
	f.before = make([]uint32, f.pages()+1)
	f.times = make([]int64, 0, min(x.count, timeSamples))

	w := &writer{file: f, scratch: scratches.Get().(*scratch)}
	defer scratches.Put(w.scratch)
	w.output.Reset(out)
	w.table = sstable.NewWriter(tableOutput{w.output}, tableOptions)
	if err = fill(w); err == nil {
		err = w.finish()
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
	if err := f.locate(dir); err != nil {
		return nil, errors.Join(err, dir.Remove(f.File))
	}
	return f, nil
}

// locate asks the finished table where it put the values.
func (f *file) locate(dir *statedir.Dir) error {
	content, err := f.open(dir)
	if err != nil {
		return err
	}
	defer closeContent(content)
	if f.ends, _, err = readTable(content, f.Size); err != nil {
		return f.corrupt(err)
	}
	return nil
}

// add writes the next pages, which are whole chunks. entries holds, in any order, all that belongs in them.
func (w *writer) add(entries []Entry, pages int) error {
	order, end := w.sort(entries, pages), w.page+pages
	for w.page < end {
		first, to := w.page, w.chunkEnd(w.page)
		// Gathering in a loop of its own lets the cache misses overlap.
		n := int(w.before[to] - w.before[first])
		w.entries = slices.Grow(w.entries[:0], n)[:n]
		gathered := w.entries
		for i, position := range order[:n] {
			gathered[i] = entries[position]
		}
		order = order[n:]

		w.filter.add(gathered)
		w.sample(gathered, int(w.before[first]))
		w.chunk = w.chunk[:0]
		for ; w.page < to; w.page++ {
			n := w.before[w.page+1] - w.before[w.page]
			w.chunk, gathered = w.appendPage(w.chunk, w.page, gathered[:n]), gathered[n:]
		}
		if err := w.table.Set(tableKey(chunkKey, first/chunkPages), w.chunk); err != nil {
			return err
		}
	}
	return nil
}

// sort counts the entries of the next pages, and returns their positions in page order.
func (w *writer) sort(entries []Entry, pages int) []uint32 {
	w.cursors = slices.Grow(w.cursors[:0], pages)[:pages]
	w.order = slices.Grow(w.order[:0], len(entries))[:len(entries)]
	cursors, order, first, all := w.cursors, w.order, w.page, w.pages()
	clear(cursors)
	for i := range entries {
		cursors[scale(entries[i].Hi, all)-first]++
	}
	for i, n := range cursors {
		cursors[i] = w.before[first+i] - w.before[first]
		w.before[first+i+1] = w.before[first+i] + n
	}
	for i := range entries {
		cursor := &cursors[scale(entries[i].Hi, all)-first]
		order[*cursor] = uint32(i)
		*cursor++
	}
	return order
}

// sample keeps the times of evenly spaced entries. done entries precede these in the file.
func (w *writer) sample(entries []Entry, done int) {
	for want := min(w.count, timeSamples); len(w.times) < want; {
		i := len(w.times)*w.count/want - done
		if i >= len(entries) {
			return
		}
		w.times = append(w.times, entries[i].Time)
	}
}

func (w *writer) finish() error {
	for i, piece := range slices.Collect(slices.Chunk(w.filter, filterPieceBytes)) {
		if err := w.table.Set(tableKey(filterKey, i), piece); err != nil {
			return err
		}
	}
	w.filterChecksum = crc32.Checksum(w.filter, castagnoli)
	slices.Sort(w.times)
	return w.table.Set(tableKey(headerKey, 0), w.encode())
}
