package dedup

import (
	"slices"
	"sync"

	"tidemark.dev/tidemark/runtime/pages"
	"tidemark.dev/tidemark/runtime/statedir"
)

// scratch is the working memory of a writer. All sets share a few, so an idle set keeps none.
type scratch struct {
	order   []uint32
	cursors []uint32
	entries []Entry
}

var scratches = sync.Pool{New: func() any { return new(scratch) }}

// writer sorts entries into the pages of a file.
type writer struct {
	*header
	*scratch
	out *pages.Writer
}

// write makes a file of the entries that fill adds, which must have the extent x.
func write(dir *statedir.Dir, x extent, fill func(*writer) error) (_ *file, err error) {
	f := &file{header: header{layout: layoutOf(x)}}
	f.makeIndex()
	f.times = make([]int64, 0, min(x.count, timeSamples))
	f.File, err = pages.Write(dir, &f.header, x.count, func(out *pages.Writer) ([]byte, error) {
		w := &writer{&f.header, scratches.Get().(*scratch), out}
		defer scratches.Put(w.scratch)
		if err := fill(w); err != nil {
			return nil, err
		}
		f.filterChecksum = out.Filter.Checksum()
		slices.Sort(f.times)
		return f.encode(), nil
	})
	return f, err
}

// add writes the next few pages. entries holds, in any order, all that belongs in them.
func (w *writer) add(entries []Entry, few int) error {
	out := w.out
	order, end := w.sort(entries, few), out.Page+few
	for out.Page < end {
		first, to := out.Page, min(end, out.Page+pages.PerChunk)
		// Gathering in a loop of its own lets the cache misses overlap.
		n := int(w.before[to] - w.before[first])
		w.entries = slices.Grow(w.entries[:0], n)[:n]
		gathered := w.entries
		for i, position := range order[:n] {
			gathered[i] = entries[position]
		}
		order = order[n:]

		for i := range gathered {
			out.Filter.Block(gathered[i].Hi).Add(gathered[i].Lo)
		}
		w.sample(gathered, int(w.before[first]))
		for out.Page < to {
			n := w.before[out.Page+1] - w.before[out.Page]
			out.Chunk, gathered = w.appendPage(out.Chunk, gathered[:n]), gathered[n:]
			if err := out.EndPage(); err != nil {
				return err
			}
		}
	}
	return nil
}

// sort counts the entries of the next pages, and returns their positions in page order.
func (w *writer) sort(entries []Entry, few int) []uint32 {
	w.cursors = slices.Grow(w.cursors[:0], few)[:few]
	w.order = slices.Grow(w.order[:0], len(entries))[:len(entries)]
	cursors, order, first, all := w.cursors, w.order, w.out.Page, w.Pages()
	clear(cursors)
	for i := range entries {
		cursors[pages.Scale(entries[i].Hi, all)-first]++
	}
	for i, n := range cursors {
		cursors[i] = w.before[first+i] - w.before[first]
		w.before[first+i+1] = w.before[first+i] + n
	}
	for i := range entries {
		cursor := &cursors[pages.Scale(entries[i].Hi, all)-first]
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
