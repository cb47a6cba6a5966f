package engine

import "tidemark.dev/tidemark/runtime/sink"

// Output collects the rows that a merger emits.
type Output struct {
	Rows []sink.Row
	// Bytes is the size of the rows' keys, values and headers.
	Bytes  int
	arena  []byte
	offset int64
}

// Add copies a row in.
func (o *Output) Add(output int, key, value []byte) {
	o.Rows = append(o.Rows, sink.Row{Output: output, Offset: o.offset, Key: o.keep(key), Value: o.keep(value)})
}

// SetHeaders gives the last row a copy of some headers.
func (o *Output) SetHeaders(headers []byte) {
	if len(headers) > 0 {
		o.Rows[len(o.Rows)-1].Headers = o.keep(headers)
	}
}

func (o *Output) keep(text []byte) []byte {
	if len(text) > cap(o.arena)-len(o.arena) {
		o.arena = make([]byte, 0, max(len(text), min(2*cap(o.arena), 1<<20), 1<<10))
	}
	start := len(o.arena)
	o.arena, o.Bytes = append(o.arena, text...), o.Bytes+len(text)
	return o.arena[start:len(o.arena):len(o.arena)]
}

// Reset empties the output and reuses its memory.
func (o *Output) Reset() { o.Rows, o.Bytes, o.arena = o.Rows[:0], 0, o.arena[:0] }
