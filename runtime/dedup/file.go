package dedup

import (
	"tidemark.dev/tidemark/runtime/pages"
	"tidemark.dev/tidemark/runtime/statedir"
)

// file is a finished file with its header.
type file struct {
	*pages.File
	header
}

func load(dir *statedir.Dir, stored statedir.File) (_ *file, err error) {
	f := new(file)
	f.File, err = pages.Open(dir, stored, func(data []byte) (_ pages.Header, err error) {
		err = f.read(data)
		return pages.Header{Layout: &f.header, Keys: f.count, FilterChecksum: f.filterChecksum}, err
	})
	return f, err
}

// Close gives up the file's memory and its descriptor.
func (f *file) Close() {
	f.File.Close()
	f.before = nil
	f.free()
}

// lookup judges e against the live entries of the file, with one read.
func (f *file) lookup(e *Entry, forgotten int64, buffer *[]byte, ages ages) (Verdict, error) {
	page := f.pageOf(e.Hi)
	data, err := f.Page(page, buffer)
	if err != nil {
		return New, err
	}
	for ; len(data) > pages.ChecksumBytes+pages.Slack; data = data[f.width:] {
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
func (f *file) appendLive(out []Entry, content *pages.Reader, first, last uint64, forgotten int64, buffer *[]byte) ([]Entry, error) {
	for page, end := f.pageOf(first), f.pageOf(last)+1; page < end; {
		to := min(end, f.ChunkEnd(page))
		data, err := content.Read(page, to, buffer)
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
			data = data[pages.ChecksumBytes:]
		}
	}
	return out, nil
}
