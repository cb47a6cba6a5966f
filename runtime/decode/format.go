package decode

import "tidemark.dev/tidemark/runtime/source"

// Record is a source record with its place.
type Record struct {
	source.Record
	Topic     string
	Partition int
}

// Decoder reads some fields from each record. It is for one goroutine.
type Decoder interface {
	// Fields returns one Value per path, valid until the next call.
	Fields(record *Record) ([]Value, error)
}

// Format makes decoders for one way of encoding records.
type Format func(paths []string) (Decoder, error)

// JSONFormat is the Format of records that are JSON objects.
func JSONFormat(paths []string) (Decoder, error) { return NewJSON(paths) }

// Fields implements Decoder.
func (j *JSON) Fields(record *Record) ([]Value, error) { return j.Decode(record.Value) }
