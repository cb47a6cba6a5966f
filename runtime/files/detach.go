package files

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/wire"
)

// A block can be read again in another process: in place with Recut, or from a copy with Unpack.

// Table returns the layout of a block of CSV rows, and otherwise nil.
func (b *Block) Table() *decode.Table { return b.table }

// Offset returns where the next block starts, if the file is JSON Lines or CSV. It means nothing if the file is
// compressed or not UTF-8.
func (f *File) Offset() (offset int64, lineBased bool) {
	switch format := f.format.(type) {
	case *lines:
		return f.raw.bytes - int64(format.in.Buffered()), true
	case *csv:
		return f.raw.bytes - int64(format.in.Buffered()), true
	default:
		return 0, false
	}
}

// Recut makes b the block of JSON Lines or CSV that had this Data, First and Table.
func (b *Block) Recut(data []byte, first int64, table *decode.Table) error {
	*b = Block{Data: data, First: first, table: table, spans: b.spans[:0]}
	if table == nil || bytes.IndexByte(data, '"') < 0 {
		return nil
	}
	// The text is copied onto itself.
	b.Data = data[:0]
	rows := csv{lines: lines{in: bufio.NewReader(bytes.NewReader(data)), next: first}, table: table}
	if err := rows.fill(b, len(data)+1); !errors.Is(err, io.EOF) {
		return err
	}
	return nil
}

// Pack appends a copy of the records.
func (b *Block) Pack(dst []byte) []byte {
	dst = wire.AppendUint(dst, len(b.spans))
	for _, s := range b.spans {
		dst = wire.AppendUint(wire.AppendUint(wire.AppendUint(dst, s.start), s.end), s.number)
	}
	return append(dst, b.Data...)
}

// Unpack makes b the block that had this First and Table, from exactly what its Pack appended.
func (b *Block) Unpack(packed []byte, first int64, table *decode.Table) {
	*b = Block{First: first, table: table, spans: b.spans[:0]}
	r := wire.NewReader(packed)
	for range r.Count() {
		b.spans = append(b.spans, span{start: int(r.Uint()), end: int(r.Uint()), number: r.Uint()})
	}
	b.Data = r.Rest()
}
