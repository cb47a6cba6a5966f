package pgsink

import (
	"encoding/json"
	"fmt"
	"iter"
	"slices"
	"time"

	"tidemark.dev/tidemark/runtime/sink"
)

// batchBytes is how much JSON goes into one statement. It keeps each far within the timeouts, however large the write.
const batchBytes = 1 << 20

// batch holds rows of one output as one array for each column.
type batch struct {
	output  sink.Output
	columns []array
	// key indexes the key's columns of unbounded size.
	key         []int
	rows, bytes int
}

// array collects a column. A nil element is NULL.
type array interface {
	add(value json.RawMessage) error
	elements() any
}

type arrayOf[T any] struct {
	values []*T
	// clean, if set, makes a value fit for PostgreSQL.
	clean func(T) T
}

func (a *arrayOf[T]) add(value json.RawMessage) error {
	var element *T
	if value != nil {
		if err := json.Unmarshal(value, &element); err != nil {
			return err
		}
	}
	if element != nil && a.clean != nil {
		*element = a.clean(*element)
	}
	a.values = append(a.values, element)
	return nil
}

func (a *arrayOf[T]) elements() any { return a.values }

func newBatch(output sink.Output) *batch {
	b := &batch{output: output}
	for i, column := range output.Columns {
		var a array
		switch column.Type {
		case sink.Text, sink.Decimal:
			a = &arrayOf[string]{clean: cleanText}
		case sink.Integer:
			a = &arrayOf[int64]{}
		case sink.Timestamp:
			a = &arrayOf[time.Time]{}
		case sink.Boolean:
			a = &arrayOf[bool]{}
		case sink.Object:
			a = &arrayOf[object]{}
		}
		b.columns = append(b.columns, a)
		if (column.Type == sink.Text || column.Type == sink.Object) && slices.Contains(output.Key, column.Name) {
			b.key = append(b.key, i)
		}
	}
	return b
}

func (b *batch) add(row []byte) error {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(row, &fields); err != nil {
		return err
	}
	for i, column := range b.output.Columns {
		if err := b.columns[i].add(fields[column.Name]); err != nil {
			return fmt.Errorf("column %s: %w", column.Name, err)
		}
	}
	var key []keyPart
	for _, i := range b.key {
		switch a := b.columns[i].(type) {
		case *arrayOf[string]:
			if last := a.values[b.rows]; last != nil {
				key = append(key, (*text)(last))
			}
		case *arrayOf[object]:
			if last := a.values[b.rows]; last != nil {
				key = append(key, last)
			}
		}
	}
	fitKey(key)
	b.rows++
	b.bytes += len(row)
	return nil
}

func (b *batch) arrays() []any {
	arrays := make([]any, len(b.columns))
	for i, column := range b.columns {
		arrays[i] = column.elements()
	}
	return arrays
}

// batches yields, in order, the rows of the output with the given index.
func batches(output sink.Output, index int, rows []sink.Row) iter.Seq2[*batch, error] {
	return func(yield func(*batch, error) bool) {
		b := newBatch(output)
		for _, row := range rows {
			if row.Output != index {
				continue
			}
			if err := b.add(row.Value); err != nil {
				yield(nil, fmt.Errorf("the row of %s at offset %d: %w", output.Name, row.Offset, err))
				return
			}
			if b.bytes >= batchBytes {
				if !yield(b, nil) {
					return
				}
				b = newBatch(output)
			}
		}
		if b.rows > 0 {
			yield(b, nil)
		}
	}
}
