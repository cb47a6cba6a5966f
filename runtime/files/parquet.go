package files

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/parquet-go/parquet-go"

	"tidemark.dev/tidemark/runtime/decode"
)

const parquetMagic = "PAR1"

// parquetRows reads a Parquet file as JSON Lines.
type parquetRows struct {
	file *parquet.File
	raw  *counter
	root *node
	// groups are the row groups still to be opened, and left counts the rows of the open one.
	groups     []parquet.RowGroup
	left, next int64
}

// damaged turns the library's panics on a damaged file into an error.
func damaged(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("the Parquet file is damaged; copy or export it again: %v", cause)
	}
}

func newParquet(stored io.Reader, raw *counter, options Options) (_ format, err error) {
	defer damaged(&err)
	magic := make([]byte, len(parquetMagic))
	sized, ok := stored.(sizedReaderAt)
	if ok {
		_, err = sized.ReadAt(magic, 0)
	}
	if err != nil {
		return nil, err
	} else if string(magic) != parquetMagic {
		return nil, errors.New("a Parquet file has its index at its end, so it cannot be read from a pipe or through gzip or zstd; name the file itself")
	}
	file, err := parquet.OpenFile(sized, sized.Size(), parquet.SkipPageIndex(true), parquet.SkipBloomFilters(true))
	if err != nil {
		return nil, fmt.Errorf("the Parquet file cannot be opened; if it is cut short, copy or export it again: %w", err)
	}
	p := &parquetRows{file: file, raw: raw, root: new(node), groups: file.RowGroups(), next: 1}
	var names []string
	for _, column := range file.Root().Columns() {
		names = append(names, column.Name())
		if len(options.Wanted) == 0 || slices.ContainsFunc(options.Wanted, func(path string) bool { return decode.FirstKey(path) == column.Name() }) {
			p.root.adopt(newNode(column))
		}
	}
	for _, path := range options.Columns {
		if !slices.Contains(names, decode.FirstKey(path)) {
			return nil, fmt.Errorf("it has no column %s, only %.300q; correct the spec's paths", decode.FirstKey(path), strings.Join(names, ", "))
		}
	}
	return p, nil
}

func (p *parquetRows) fill(b *Block, size int) (err error) {
	defer damaged(&err)
	b.table, b.First = nil, p.next
	for len(b.Data) < size && err == nil {
		if p.left <= 0 {
			err = p.nextGroup()
			continue
		}
		limit := len(b.Data) + keptBytes
		b.Data = p.root.appendValue(b.Data, limit)
		b.Data = append(b.Data[:min(len(b.Data), limit)], '\n')
		for _, leaf := range p.root.leaves {
			if leaf.err != nil {
				return fmt.Errorf("row %d of column %s cannot be read; if the file is damaged, copy or export it again: %w", p.next, leaf.name, leaf.err)
			}
		}
		p.left, p.next = p.left-1, p.next+1
	}
	b.End, p.raw.bytes = p.next, int64(float64(p.file.Size())*float64(p.next-1)/float64(max(p.file.NumRows(), 1)))
	return err
}

func (p *parquetRows) nextGroup() error {
	for _, leaf := range p.root.leaves {
		if leaf.reader == nil {
			continue
		}
		if _, more := leaf.peek(); more {
			return fmt.Errorf("the Parquet file is damaged: column %s has more values than there are rows", leaf.name)
		}
		if err := errors.Join(leaf.err, leaf.reader.Close()); err != nil {
			return err
		}
	}
	if len(p.groups) == 0 {
		if p.next-1 != p.file.NumRows() {
			return fmt.Errorf("the Parquet file is damaged: it has %d rows but claims %d", p.next-1, p.file.NumRows())
		}
		return io.EOF
	}
	group := p.groups[0]
	p.groups, p.left = p.groups[1:], group.NumRows()
	for _, leaf := range p.root.leaves {
		leaf.reader, leaf.ended = parquet.NewColumnChunkValueReader(group.ColumnChunks()[leaf.index]), false
	}
	return nil
}
