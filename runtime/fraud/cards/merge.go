package cards

import (
	"context"
	"math"
	"slices"

	"tidemark.dev/tidemark/runtime/statedir"
)

const (
	// fanIn is how many times its size the newer files must be for a file to be merged with them. A record is then
	// rewritten about once each time that the store grows fourfold, and a store has about three files of each size.
	fanIn = 3
	// sampleRecords is how many of a merge's records are counted to estimate them all, to within about 2%.
	sampleRecords = 4096
)

// due returns the newest files, as many as are worth merging.
func due(files []*file) (inputs []*file) {
	var newer int64
	for i, f := range slices.Backward(files) {
		if newer >= fanIn*f.Size {
			inputs = files[i:]
		}
		newer += f.Size
	}
	return inputs
}

// Merge implements statedir.Table.
func (s *Store) Merge() (run func(context.Context) error, finish func()) {
	if s.merging != nil {
		return nil, nil
	} else if s.merging = slices.Clone(due(s.files)); s.merging == nil {
		return nil, nil
	}
	inputs, forgotten, succeeded := s.merging, s.forgotten, false
	var outputs []*file
	run = func(ctx context.Context) (err error) {
		outputs, err = merge(ctx, s.dir, inputs, forgotten)
		succeeded = err == nil
		return err
	}
	return run, func() {
		if s.merging = nil; succeeded {
			at := slices.Index(s.files, inputs[0])
			s.files = slices.Replace(s.files, at, at+len(inputs), outputs...)
			for _, f := range inputs {
				s.release(f)
			}
		}
		s.expire()
	}
}

// merge returns one file with the latest record of each card, or none if all are forgotten.
func merge(ctx context.Context, dir *statedir.Dir, inputs []*file, forgotten int64) ([]*file, error) {
	m := &merger{forgotten: forgotten}
	for _, f := range slices.Backward(inputs) {
		content, err := f.NewReader()
		if err != nil {
			return nil, err
		}
		defer content.Close()
		m.cursors = append(m.cursors, cursor{file: f, content: content})
	}
	keys, err := m.estimate(ctx)
	if err != nil || keys == 0 {
		return nil, err
	}
	if err := m.rewind(); err != nil {
		return nil, err
	}
	output, err := write(dir, keys, forgotten, func() (record, error) { return m.next(ctx) })
	return []*file{output}, err
}

type merger struct {
	// cursors has the newest file's first.
	cursors   []cursor
	forgotten int64
	record    record
}

func (m *merger) rewind() error {
	for i := range m.cursors {
		c := &m.cursors[i]
		c.page, c.left = 0, 0
		if err := c.advance(); err != nil {
			return err
		}
	}
	return nil
}

// estimate relies on the keys being spread evenly.
func (m *merger) estimate(ctx context.Context) (int, error) {
	if err := m.rewind(); err != nil {
		return 0, err
	}
	most := 0
	for _, c := range m.cursors {
		most += c.file.count
	}
	for count := 0; ; count++ {
		r, err := m.next(ctx)
		if r == nil {
			return count, err
		} else if count == sampleRecords {
			return int(min(sampleRecords*math.MaxUint64/float64(r.key().Hi+1), float64(most))), nil
		}
	}
}

// next returns the latest record of the next card that is not forgotten, or nil.
func (m *merger) next(ctx context.Context) (record, error) {
	for ctx.Err() == nil {
		var least record
		for i := range m.cursors {
			if r := m.cursors[i].current; r != nil && (least == nil || compare(r.key(), least.key()) < 0) {
				least = r
			}
		}
		if least == nil {
			return nil, nil
		}
		m.record = append(m.record[:0], least...)
		for i := range m.cursors {
			if c := &m.cursors[i]; c.current != nil && c.current.key() == m.record.key() {
				if err := c.advance(); err != nil {
					return nil, err
				}
			}
		}
		if m.record.newest() > m.forgotten {
			return m.record, nil
		}
	}
	return nil, ctx.Err()
}
