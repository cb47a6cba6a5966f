package cards

import (
	"math"

	"tidemark.dev/tidemark/runtime/pages"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/runtime/wire"
)

// The constants of the file format. Changing either, or a record, takes a new formatVersion.
const (
	formatVersion = 1
	// pageRecords is how many records a page holds on average.
	pageRecords = 8
)

// file holds records in the order of their keys, so the high half of a key picks the page.
type file struct {
	*pages.File
	// keys is the estimate of count by which the filter and the pages were laid out.
	keys, count int
	// newest is the time of the latest fix.
	newest int64
	// before holds the size of the pages before each, and of all.
	before []int
}

func (f *file) Pages() int             { return f.keys/pageRecords + 1 }
func (f *file) Bytes(from, to int) int { return f.before[to] - f.before[from] }

func (f *file) encodeHeader(filter pages.Filter) []byte {
	header := wire.AppendUint(wire.AppendUint(wire.AppendUint(nil, formatVersion), f.keys), f.count)
	header = wire.AppendUint(wire.AppendInt(header, f.newest), int64(filter.Checksum()))
	for page := range f.Pages() {
		header = wire.AppendUint(header, f.Bytes(page, page+1))
	}
	return header
}

func (f *file) decodeHeader(data []byte) (pages.Header, error) {
	in := wire.NewReader(data)
	if in.Uint() != formatVersion {
		return pages.Header{}, pages.ErrFormat
	}
	f.keys, f.count, f.newest, f.before = int(in.Uint()), int(in.Uint()), in.Int(), []int{0}
	header := pages.Header{Layout: f, Keys: f.keys, FilterChecksum: uint32(in.Uint())}
	for len(in.Rest()) > 0 {
		f.before = append(f.before, f.before[len(f.before)-1]+int(in.Uint()))
	}
	if in.Err() != nil || len(f.before) != f.Pages()+1 {
		return header, pages.ErrHeader
	}
	return header, nil
}

func load(dir *statedir.Dir, stored statedir.File) (_ *file, err error) {
	f := new(file)
	f.File, err = pages.Open(dir, stored, f.decodeHeader)
	return f, err
}

// write makes a file of about so many records. next returns them in the order of their keys, and then nil.
func write(dir *statedir.Dir, keys int, forgotten int64, next func() (record, error)) (_ *file, err error) {
	f := &file{keys: keys, newest: math.MinInt64}
	f.before = make([]int, f.Pages()+1)
	f.File, err = pages.Write(dir, f, keys, func(w *pages.Writer) ([]byte, error) {
		size := 0
		for {
			r, err := next()
			page := f.Pages()
			if r != nil {
				page = pages.Scale(r.key().Hi, f.Pages())
			}
			for err == nil && w.Page < page {
				size += pages.ChecksumBytes
				f.before[w.Page+1] = size
				err = w.EndPage()
			}
			if err != nil {
				return nil, err
			} else if r == nil {
				return f.encodeHeader(w.Filter), nil
			}
			if key, live := r.key(), r.history().after(forgotten); len(live) > 0 {
				w.Filter.Block(key.Hi).Add(key.Lo)
				w.Chunk = appendRecord(w.Chunk, key, live)
				size, f.count, f.newest = size+historyAt+len(live), f.count+1, max(f.newest, r.newest())
			}
		}
	})
	return f, err
}

// find returns a key's record, in buffer, or nil.
func (f *file) find(key Key, buffer *[]byte) (record, error) {
	if !f.Filter.Block(key.Hi).MayHold(key.Lo) {
		return nil, nil
	}
	data, err := f.Page(pages.Scale(key.Hi, f.Pages()), buffer)
	for len(data) > pages.ChecksumBytes+pages.Slack {
		r := recordAt(data)
		if r.key() == key {
			return r, nil
		}
		data = data[len(r):]
	}
	return nil, err
}

// cursor reads a file's records in order.
type cursor struct {
	file    *file
	content *pages.Reader
	// current is nil at the end. rest holds the rest of its chunk, and left counts the rest of its page.
	current      record
	rest, buffer []byte
	left, page   int
}

func (c *cursor) advance() (err error) {
	for c.left == 0 {
		if c.page == c.file.Pages() {
			c.current = nil
			return nil
		} else if c.page%pages.PerChunk != 0 {
			c.rest = c.rest[pages.ChecksumBytes:]
		} else if c.rest, err = c.content.Read(c.page, c.file.ChunkEnd(c.page), &c.buffer); err != nil {
			return err
		}
		c.left = c.file.Bytes(c.page, c.page+1) - pages.ChecksumBytes
		c.page++
	}
	c.current = recordAt(c.rest)
	c.rest, c.left = c.rest[len(c.current):], c.left-len(c.current)
	return nil
}
