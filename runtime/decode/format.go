package decode

import "tidemark.dev/tidemark/runtime/source"

// Record is a source record with its place.
type Record struct {
	source.Record
	Topic     string
	Partition int
	// Table is set if Value is a row of a CSV file.
	Table *Table
}

// Blocked is an error that is not the record's fault, or that leaves its meaning open: a registry's outage,
// an ambiguous cell. The record gets no verdict, and reading cannot go past it.
type Blocked struct{ Err error }

func (b *Blocked) Error() string { return b.Err.Error() }
func (b *Blocked) Unwrap() error { return b.Err }

// Decoder reads some fields from each record. It is for one goroutine.
type Decoder interface {
	// Fields returns one Value per path, valid until the next call. An error makes the record invalid,
	// unless it is a *Blocked.
	Fields(record *Record) ([]Value, error)
}

// Format makes decoders for one way of encoding records.
type Format func(paths []string) (Decoder, error)

// JSONFormat is the Format of the records that need no registry: JSON objects, and rows of a Table.
func JSONFormat(paths []string) (Decoder, error) {
	objects, err := NewJSON(paths)
	return &plain{objects: objects, rows: rowDecoder{paths: paths}}, err
}

type plain struct {
	objects *JSON
	rows    rowDecoder
}

func (p *plain) Fields(record *Record) ([]Value, error) {
	if record.Table != nil {
		return p.rows.decode(record.Table, record.Value)
	}
	return p.objects.Decode(record.Value)
}
