package engine

import "tidemark.dev/tidemark/runtime/sink"

// Output collects the rows that a merger emits.
type Output struct {
	Rows []sink.Row
	// Bytes is the size of the rows' keys and values.
	Bytes  int
	arena  []byte
	offset int64
}

// Add copies a row in.
func (o *Output) Add(output int, key, value []byte) {
	size := len(key) + len(value)
	if size > cap(o.arena)-len(o.arena) {
		o.arena = make([]byte, 0, max(size, min(2*cap(o.arena), 1<<20), 1<<10))
	}
	start := len(o.arena)
	o.arena = append(append(o.arena, key...), value...)
	row := o.arena[start:len(o.arena):len(o.arena)]
	o.Rows = append(o.Rows, sink.Row{Output: output, Offset: o.offset, Key: row[:len(key):len(key)], Value: row[len(key):]})
	o.Bytes += size
}

// Reset empties the output and reuses its memory.
func (o *Output) Reset() { o.Rows, o.Bytes, o.arena = o.Rows[:0], 0, o.arena[:0] }
