package registry

import (
	"bytes"
	"errors"
	"math"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"tidemark.dev/tidemark/runtime/decode"
)

var errProtobuf = errors.New("the record is not Protobuf of the schema that it names")

// protoReader turns Protobuf's binary encoding into JSON, several times as fast as a dynamic message is built.
// It differs from protojson in keeping 64-bit integers and decimals as numbers. It gives up past the limit on
// size, which the decoder then reports.
type protoReader struct {
	out    []byte
	failed bool
}

// protoValue is one occurrence of a field. The zero value is every type's default.
type protoValue struct {
	field  int32 // the index among the message's fields
	wire   protowire.Type
	number uint64
	bytes  []byte
}

// transcode reads the message that the record's indexes name among those declared in m.
func (m *protoMessage) transcode(dst, body []byte) ([]byte, error) {
	indexes, body, err := new(sr.ConfluentHeader).DecodeIndex(body, decode.MaxDepth)
	if err != nil || len(indexes) == 0 {
		return dst, errProtobuf
	}
	for _, index := range indexes {
		if index < 0 || index >= len(m.nested) {
			return dst, errProtobuf
		}
		m = m.nested[index]
	}
	r := protoReader{out: dst}
	if r.message(m, protoObject, []protoValue{{bytes: body}}, 1); r.failed {
		return dst, errProtobuf
	}
	return r.out, nil
}

func (r *protoReader) stopped() bool { return r.failed || len(r.out) > decode.MaxRecordBytes }

// take reads a value of v's wire type from the start of in, and returns the rest.
func (r *protoReader) take(v *protoValue, number protowire.Number, in []byte) []byte {
	size := -1
	switch v.wire {
	case protowire.VarintType:
		v.number, size = protowire.ConsumeVarint(in)
	case protowire.Fixed32Type:
		var n uint32
		n, size = protowire.ConsumeFixed32(in)
		v.number = uint64(n)
	case protowire.Fixed64Type:
		v.number, size = protowire.ConsumeFixed64(in)
	case protowire.BytesType:
		v.bytes, size = protowire.ConsumeBytes(in)
	case protowire.StartGroupType:
		v.bytes, size = protowire.ConsumeGroup(number, in)
	}
	if size < 0 {
		r.failed = true
		return nil
	}
	return in[size:]
}

// scan appends the values of a message's known fields, in the order of the fields and then of the wire.
// A message that occurs more than once is the concatenation of its parts.
func (r *protoReader) scan(values []protoValue, m *protoMessage, parts []protoValue) []protoValue {
	sorted, members, next := true, 0, 0
	for _, part := range parts {
		for in := part.bytes; len(in) > 0; {
			number, wire, size := protowire.ConsumeTag(in)
			if size < 0 || number > protowire.MaxValidNumber {
				r.failed = true
				return nil
			}
			v := protoValue{wire: wire}
			in = r.take(&v, number, in[size:])
			i, known := next, true
			if i >= len(m.fields) || m.fields[i].number != number {
				i, known = m.byNumber[number]
			}
			// A value of another wire type counts as an unknown field, unless it is a packed list.
			if !known || wire != m.fields[i].wire && (wire != protowire.BytesType || !m.fields[i].list || m.fields[i].message != nil) {
				continue
			}
			sorted, members, next = sorted && i >= next-1, members+min(1, m.fields[i].oneof), i+1
			v.field = int32(i)
			values = append(values, v)
		}
	}
	if members > 1 {
		values = m.settleOneofs(values)
	}
	if !sorted {
		slices.SortStableFunc(values, func(a, b protoValue) int { return int(a.field - b.field) })
	}
	return values
}

// settleOneofs drops each value that another member of its oneof has followed.
func (m *protoMessage) settleOneofs(values []protoValue) []protoValue {
	const closed = -1
	holders, kept := map[int]int32{}, len(values)
	for _, v := range slices.Backward(values) {
		if oneof := m.fields[v.field].oneof; oneof != 0 {
			if holder, held := holders[oneof]; held && holder != v.field {
				holders[oneof] = closed
				continue
			}
			holders[oneof] = v.field
		}
		kept--
		values[kept] = v
	}
	return values[kept:]
}

// cut splits off the leading values of one field.
func cut(values []protoValue, field int) (own, rest []protoValue) {
	n := 0
	for n < len(values) && int(values[n].field) == field {
		n++
	}
	return values[:n], values[n:]
}

// last returns the value that counts for the scalar field with a number.
func (m *protoMessage) last(values []protoValue, number protowire.Number) (found protoValue) {
	for _, v := range values {
		if m.fields[v.field].number == number {
			found = v
		}
	}
	return found
}

func (r *protoReader) message(m *protoMessage, shape protoShape, parts []protoValue, depth int) {
	if r.failed = r.failed || depth > decode.MaxDepth; r.failed {
		return
	}
	var room [12]protoValue
	values := r.scan(room[:0], m, parts)
	switch shape {
	case protoObject:
		r.object(m, values, depth)
	case protoTimestamp:
		r.out = decode.AppendTime(r.out, time.Unix(int64(m.last(values, 1).number), int64(int32(m.last(values, 2).number))), true)
	case protoDecimal:
		r.out = decode.AppendUnscaled(r.out, m.last(values, 1).bytes, int(int32(m.last(values, 3).number)))
	case protoWrapper:
		r.field(&m.fields[0], values, depth)
	case protoAnyValue:
		if len(values) == 0 {
			r.out = append(r.out, "null"...)
			return
		}
		own, _ := cut(values, int(values[0].field))
		r.field(&m.fields[own[0].field], own, depth)
	}
}

func (r *protoReader) object(m *protoMessage, values []protoValue, depth int) {
	r.out = append(r.out, '{')
	for i := 0; i < len(m.fields) && !r.stopped(); i++ {
		var own []protoValue
		own, values = cut(values, i)
		// A field that cannot tell zero from unset is zero.
		if f := &m.fields[i]; len(own) > 0 || !f.presence {
			r.out = append(r.out, f.label...)
			r.field(f, own, depth)
			r.out = append(r.out, ',')
		} else if f.required {
			r.failed = true
		}
	}
	r.out = decode.AppendCloser(r.out, '}')
}

func (r *protoReader) field(f *protoField, values []protoValue, depth int) {
	switch {
	case f.isMap:
		r.entries(f.message, values, depth)
	case f.list:
		r.list(f, values, depth)
	case f.message != nil:
		r.message(f.message, f.message.shape, values, depth+1)
	case len(values) == 0:
		r.scalar(f, &protoValue{})
	default:
		r.scalar(f, &values[len(values)-1])
	}
}

func (r *protoReader) list(f *protoField, values []protoValue, depth int) {
	r.out = append(r.out, '[')
	for i := 0; i < len(values) && !r.stopped(); i++ {
		switch v := &values[i]; {
		case f.message != nil:
			r.message(f.message, f.message.shape, values[i:i+1], depth+1)
			r.out = append(r.out, ',')
		case v.wire == f.wire:
			r.scalar(f, v)
			r.out = append(r.out, ',')
		default:
			for packed, item := v.bytes, (protoValue{wire: f.wire}); len(packed) > 0 && !r.stopped(); {
				packed = r.take(&item, f.number, packed)
				r.scalar(f, &item)
				r.out = append(r.out, ',')
			}
		}
	}
	r.out = decode.AppendCloser(r.out, ']')
}

// entries gives a map in the order of its keys' text, so that equal maps give equal bytes. A key's last entry counts.
func (r *protoReader) entries(entry *protoMessage, values []protoValue, depth int) {
	type keyed struct{ key, entry []byte }
	var room [2]protoValue
	all, key, value := make([]keyed, len(values)), &entry.fields[0], &entry.fields[1]
	for i := range values {
		v := entry.last(r.scan(room[:0], entry, values[i:i+1]), key.number)
		if key.kind != protoreflect.StringKind {
			var text protoReader
			text.scalar(key, &v)
			v.bytes = text.out
		}
		all[len(all)-1-i] = keyed{v.bytes, values[i].bytes}
	}
	slices.SortStableFunc(all, func(a, b keyed) int { return bytes.Compare(a.key, b.key) })
	r.out = append(r.out, '{')
	for _, e := range slices.CompactFunc(all, func(a, b keyed) bool { return bytes.Equal(a.key, b.key) }) {
		if r.stopped() {
			break
		}
		r.text(key, e.key)
		r.out = append(r.out, ':')
		_, own := cut(r.scan(room[:0], entry, []protoValue{{bytes: e.entry}}), 0)
		r.field(value, own, depth)
		r.out = append(r.out, ',')
	}
	r.out = decode.AppendCloser(r.out, '}')
}

func (r *protoReader) text(f *protoField, text []byte) {
	r.failed = r.failed || f.checked && !utf8.Valid(text)
	r.out = decode.AppendString(r.out, text)
}

func (r *protoReader) scalar(f *protoField, v *protoValue) {
	switch n := v.number; f.kind {
	case protoreflect.StringKind:
		r.text(f, v.bytes)
	case protoreflect.BytesKind:
		r.out = decode.AppendBase64(r.out, v.bytes)
	case protoreflect.BoolKind:
		r.out = strconv.AppendBool(r.out, n != 0)
	case protoreflect.FloatKind:
		r.out = decode.AppendFloat(r.out, float64(math.Float32frombits(uint32(n))), 32)
	case protoreflect.DoubleKind:
		r.out = decode.AppendFloat(r.out, math.Float64frombits(n), 64)
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		r.out = strconv.AppendUint(r.out, n&math.MaxUint32, 10)
	case protoreflect.Uint64Kind, protoreflect.Fixed64Kind:
		r.out = strconv.AppendUint(r.out, n, 10)
	case protoreflect.Int32Kind, protoreflect.Sfixed32Kind:
		r.out = strconv.AppendInt(r.out, int64(int32(n)), 10)
	case protoreflect.Sint32Kind:
		r.out = strconv.AppendInt(r.out, protowire.DecodeZigZag(n&math.MaxUint32), 10)
	case protoreflect.Sint64Kind:
		r.out = strconv.AppendInt(r.out, protowire.DecodeZigZag(n), 10)
	case protoreflect.EnumKind:
		if f.null {
			r.out = append(r.out, "null"...)
		} else if symbol := f.symbols.ByNumber(protoreflect.EnumNumber(n)); symbol != nil {
			r.out = append(append(append(r.out, '"'), symbol.Name()...), '"')
		} else {
			r.out = strconv.AppendInt(r.out, int64(int32(n)), 10)
		}
	default:
		r.out = strconv.AppendInt(r.out, int64(n), 10)
	}
}
