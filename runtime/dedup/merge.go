package dedup

import (
	"context"
	"math"
	"slices"
	"sync"

	"tidemark.dev/tidemark/runtime/pages"
	"tidemark.dev/tidemark/runtime/statedir"
)

// mergeStepPages is how many pages' worth of entries a merge holds at once: about 256 KiB.
const mergeStepPages = 4 * pages.PerChunk

// Merge rewrites neighbouring files as one, without their forgotten entries.
type Merge struct {
	dir       *statedir.Dir
	inputs    []*file
	forgotten int64
	succeeded bool
	output    *file // nil if nothing was live
}

// NextMerge returns the merge that is due, or nil if there is none or one is under way. Each merge must be given
// to Finish. One that failed is not proposed again before the next flush.
func (s *Set) NextMerge() *Merge {
	if s.planned || s.merge != nil {
		return nil
	}
	s.planned = true
	if inputs := plan(s.files, s.forgotten, s.table.limit); inputs != nil {
		s.merge = &Merge{dir: s.dir, inputs: slices.Clone(inputs), forgotten: s.forgotten}
	}
	return s.merge
}

// Merge implements statedir.Table.
func (s *Set) Merge() (run func(context.Context) error, finish func()) {
	m := s.NextMerge()
	if m == nil {
		return nil, nil
	}
	return m.Run, func() { s.Finish(m) }
}

// Run writes the merged file. It may run on another goroutine while the Set is used.
func (m *Merge) Run(ctx context.Context) error {
	r := mergeReader{Merge: m, mergeBuffers: spareMergeBuffers.Get().(*mergeBuffers)}
	defer spareMergeBuffers.Put(r.mergeBuffers)
	for _, f := range m.inputs {
		content, err := f.NewReader()
		if err != nil {
			return err
		}
		defer content.Close()
		r.contents = append(r.contents, content)
	}
	x, err := r.liveExtent(ctx)
	if err == nil && x.count > 0 {
		m.output, err = write(m.dir, x, func(w *writer) error {
			steps := stepsFor(x)
			return r.scan(ctx, steps, func(entries []Entry) error { return w.add(entries, w.Pages()/steps) })
		})
	}
	m.succeeded = err == nil
	return err
}

// Finish ends a merge whose Run has returned or will never be called. If it succeeded, its output replaces its inputs.
func (s *Set) Finish(m *Merge) {
	s.merge = nil
	if m.succeeded {
		at := slices.Index(s.files, m.inputs[0])
		s.files = slices.Delete(s.files, at, at+len(m.inputs))
		if m.output != nil {
			s.files = slices.Insert(s.files, at, m.output)
		}
		for _, f := range m.inputs {
			s.release(f)
		}
	}
	m.inputs, m.output = nil, nil // a caller that keeps m does not keep their filters
	s.expire()
}

// mergeReader reads the inputs of a merge through descriptors of its own.
type mergeReader struct {
	*Merge
	*mergeBuffers
	contents []*pages.Reader
}

type mergeBuffers struct {
	entries []Entry
	buffer  []byte
}

var spareMergeBuffers = sync.Pool{New: func() any { return new(mergeBuffers) }}

// stepsFor returns into how many equal ranges of hashes to cut x. It is a power of two, so each is whole chunks.
func stepsFor(x extent) int {
	l := layoutOf(x)
	return max(1, l.Pages()/mergeStepPages)
}

// liveExtent reads the inputs only if their headers cannot tell, because some entries are forgotten.
func (r *mergeReader) liveExtent(ctx context.Context) (extent, error) {
	all := emptyExtent
	for _, f := range r.inputs {
		all = all.plus(f.extent)
	}
	if all.minTime > r.forgotten {
		return all, nil
	}
	live := emptyExtent
	err := r.scan(ctx, stepsFor(all), func(entries []Entry) error {
		live = live.plus(extentOf(entries))
		return nil
	})
	return live, err
}

// scan visits the live entries of each range of hashes in turn.
func (r *mergeReader) scan(ctx context.Context, steps int, visit func([]Entry) error) error {
	width := math.MaxUint64 / uint64(steps) // less one
	for step := range uint64(steps) {
		err := ctx.Err()
		if err != nil {
			return err
		}
		first := step * (width + 1)
		r.entries = r.entries[:0]
		for i, f := range r.inputs {
			if r.entries, err = f.appendLive(r.entries, r.contents[i], first, first+width, r.forgotten, &r.buffer); err != nil {
				return err
			}
		}
		if err := visit(r.entries); err != nil {
			return err
		}
	}
	return nil
}
