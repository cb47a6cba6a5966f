package event

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
)

// gatherer fills the slots of a plan that come from more than a record's value.
type gatherer struct {
	slots      []slot
	keyDecoder decode.Decoder
	key        decode.Record
	values     []decode.Value
	text       []byte
}

// newGatherer returns nil if the decoder's values are the slots already.
func (p *plan) newGatherer(format decode.Format) (g *gatherer, err error) {
	if len(p.paths) == len(p.slots) {
		return nil, nil
	}
	g = &gatherer{slots: p.slots, values: make([]decode.Value, len(p.slots))}
	if len(p.keyPaths) > 0 {
		g.keyDecoder, err = format(p.keyPaths)
	}
	return g, err
}

// gather leaves the slots of derived fields empty.
func (g *gatherer) gather(record *decode.Record, decoded []decode.Value) (_ []decode.Value, err error) {
	var keyFields []decode.Value
	if g.keyDecoder != nil && record.Key != nil {
		g.key.Value = record.Key
		if keyFields, err = g.keyDecoder.Fields(&g.key); err != nil {
			return nil, fmt.Errorf("in the key: %w", err)
		}
	}
	g.text = g.text[:0]
	for i, s := range g.slots {
		var v decode.Value
		switch {
		case s.origin == fromValue:
			v = decoded[s.index]
		case s.origin == fromKeyField && keyFields != nil:
			v = keyFields[s.index]
		case s.origin == fromKey:
			v = g.asText(record.Key)
		case s.origin == fromHeader:
			v = g.asText(lastHeader(record, s.header))
		case s.origin == fromTimestamp && record.Timestamp != engine.None:
			start := len(g.text)
			g.text = engine.Time(record.Timestamp).AppendFormat(g.text, time.RFC3339Nano)
			v = decode.Value{Kind: decode.String, Bytes: g.text[start:]}
		}
		g.values[i] = v
	}
	return g.values, nil
}

func lastHeader(record *decode.Record, name string) []byte {
	for _, header := range slices.Backward(record.Headers) {
		if header.Key == name {
			return header.Value
		}
	}
	return nil
}

// asText gives bytes that are not text, such as a binary UUID, in hexadecimal.
func (g *gatherer) asText(b []byte) decode.Value {
	if b == nil {
		return decode.Value{}
	}
	if !utf8.Valid(b) || bytes.IndexByte(b, 0) >= 0 {
		start := len(g.text)
		g.text = hex.AppendEncode(g.text, b)
		b = g.text[start:]
	}
	return decode.Value{Kind: decode.String, Bytes: b}
}
