// Package registry reads records in the Confluent wire format: a zero byte, a schema's ID, and Avro, Protobuf
// or JSON. Each record is read by the schema that it was written with, and its fields are found by name.
package registry

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/sr"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/secret"
)

const (
	headerBytes = 5
	// maxSchemas is how many are kept. Past it they are all fetched again.
	maxSchemas = 4096
)

var (
	errHeader  = errors.New("the record starts with a zero byte but is too short to name a schema")
	errUnknown = errors.New("the registry has no schema with that ID")
)

// transcoder appends a record's body as a JSON object. It is safe for concurrent use.
type transcoder func(dst, body []byte) ([]byte, error)

// unusable says that the registry has answered, but not with a schema that can be read.
type unusable struct{ error }

// schemas fetches each schema once. An ID's schema never changes.
type schemas struct {
	client
	mu   sync.Mutex
	byID map[uint32]transcoder
}

// Format returns the format that the input settings ask for. It reaches the registry only when a record names a
// schema, and until ctx ends.
func Format(ctx context.Context, input v1alpha1.Input, secrets secret.Dir) decode.Format {
	if input.Registry == nil {
		return decode.JSONFormat
	}
	shared := &schemas{client: client{spec: *input.Registry, secrets: secrets}, byID: map[uint32]transcoder{}}
	return func(paths []string) (decode.Decoder, error) {
		plain, err := decode.JSONFormat(paths)
		return &decoder{plain: plain, lookUp: func(id uint32) (transcoder, error) { return shared.get(ctx, id) }}, err
	}
}

func (s *schemas) get(ctx context.Context, id uint32) (transcoder, error) {
	s.mu.Lock()
	transcode := s.byID[id]
	s.mu.Unlock()
	if transcode != nil {
		return transcode, nil
	}
	// A failure is not remembered: the ID may be registered a moment later.
	transcode, err := s.load(ctx, id)
	if _, answered := errors.AsType[unusable](err); answered && s.spec.UnknownSchema == v1alpha1.UnknownSchemaInvalid {
		return nil, errors.New("the record names a schema that the registry lacks, or that cannot be read")
	} else if answered {
		err = fault.Errorf(fault.InvalidSpec, "%w; check input.registry.url, or set input.registry.unknownSchema to Invalid to pass over such records", err)
	}
	if err != nil {
		return nil, &decode.Blocked{Err: fmt.Errorf("schema %d from %s: %w", id, s.spec.URL, err)}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.byID) >= maxSchemas {
		clear(s.byID)
	}
	s.byID[id] = transcode
	return transcode, nil
}

func (s *schemas) load(ctx context.Context, id uint32) (transcode transcoder, err error) {
	schema, references, err := s.fetch(ctx, id)
	switch {
	case err != nil:
		return nil, err
	case schema.Type == sr.TypeJSON:
		return func(dst, body []byte) ([]byte, error) { return append(dst, body...), nil }, nil
	case schema.Type == sr.TypeProtobuf:
		transcode, err = newProtobuf(schema.Schema, references)
	default:
		transcode, err = newAvro(schema.Schema, references)
	}
	if err != nil {
		return nil, unusable{fmt.Errorf("it cannot be read: %w", err)}
	}
	return transcode, nil
}

type decoder struct {
	plain  decode.Decoder
	lookUp func(id uint32) (transcoder, error)
	// last serves schema lastID, which the next record nearly always has too.
	last   transcoder
	lastID uint32
	asJSON decode.Record
}

func (d *decoder) Fields(record *decode.Record) ([]decode.Value, error) {
	record, err := d.unwrap(record)
	if err != nil {
		return nil, err
	}
	return d.plain.Fields(record)
}

// AsJSON returns the whole of a record's value as a decoder reads it, valid until that decoder's next use.
func AsJSON(from decode.Decoder, record *decode.Record) (_ []byte, err error) {
	if d, ok := from.(*decoder); ok {
		if record, err = d.unwrap(record); err != nil {
			return nil, err
		}
	}
	return record.Value, nil
}

// unwrap returns a record that needs no registry.
func (d *decoder) unwrap(record *decode.Record) (_ *decode.Record, err error) {
	value := record.Value
	switch {
	case len(value) == 0 || value[0] != 0 || len(value) > decode.MaxRecordBytes:
		return record, nil
	case len(value) < headerBytes:
		return nil, errHeader
	}
	if id := binary.BigEndian.Uint32(value[1:]); id != d.lastID || d.last == nil {
		if d.last, err = d.lookUp(id); err != nil {
			return nil, err
		}
		d.lastID = id
	}
	d.asJSON.Value, err = d.last(d.asJSON.Value[:0], value[headerBytes:])
	return &d.asJSON, err
}
