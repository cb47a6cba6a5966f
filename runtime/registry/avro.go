package registry

import (
	"encoding/binary"
	"errors"
	"math"
	"strconv"

	"tidemark.dev/tidemark/runtime/decode"
)

var errAvro = errors.New("the record is not Avro of the schema that it names")

// avroReader turns Avro's binary encoding into JSON in one pass. Decoding to Go values would lose which branch
// of a union was written, and with it whether a number is a time or bytes are a decimal.
type avroReader struct {
	in, out []byte
	// err makes every further read give zero.
	err error
}

func (t *avroType) transcode(dst, body []byte) ([]byte, error) {
	r := avroReader{in: body, out: dst}
	if r.value(t, 0); len(r.in) > 0 {
		r.fail(errAvro)
	}
	return r.out, r.err
}

func (r *avroReader) fail(err error) {
	if r.in = nil; r.err == nil {
		r.err = err
	}
}

func (r *avroReader) long() int64 {
	n, size := binary.Varint(r.in)
	if size <= 0 {
		r.fail(errAvro)
		return 0
	}
	r.in = r.in[size:]
	return n
}

// index reads a number below count, or fails.
func (r *avroReader) index(count int) (i int64, ok bool) {
	if i = r.long(); i < 0 || i >= int64(count) {
		r.fail(errAvro)
	}
	return i, r.err == nil
}

func (r *avroReader) take(size int64) []byte {
	if size < 0 || size > int64(len(r.in)) {
		r.fail(errAvro)
		return make([]byte, 8) // enough for any number
	}
	b := r.in[:size]
	r.in = r.in[size:]
	return b
}

func (r *avroReader) bytes(t *avroType) []byte {
	if t.fixed {
		return r.take(int64(t.size))
	}
	return r.take(r.long())
}

// value appends at least a byte, so the limit on size also ends an endless array of nulls.
func (r *avroReader) value(t *avroType, depth int) {
	if depth > decode.MaxDepth {
		r.fail(decode.ErrTooDeep)
	} else if len(r.out) > decode.MaxRecordBytes {
		r.fail(decode.ErrTooLarge)
	}
	if r.err != nil {
		return
	}
	switch t.kind {
	case avroNull:
		r.out = append(r.out, "null"...)
	case avroBoolean:
		r.out = strconv.AppendBool(r.out, r.take(1)[0] != 0)
	case avroLong:
		r.out = strconv.AppendInt(r.out, r.long(), 10)
	case avroFloat:
		r.out = decode.AppendFloat(r.out, float64(math.Float32frombits(binary.LittleEndian.Uint32(r.take(4)))), 32)
	case avroDouble:
		r.out = decode.AppendFloat(r.out, math.Float64frombits(binary.LittleEndian.Uint64(r.take(8))), 64)
	case avroBytes:
		r.out = decode.AppendBase64(r.out, r.bytes(t))
	case avroString:
		r.out = decode.AppendString(r.out, r.bytes(t))
	case avroDecimal:
		r.out = decode.AppendUnscaled(r.out, r.bytes(t), t.scale)
	case avroUUID:
		r.out = decode.AppendUUID(r.out, r.bytes(t))
	case avroDate:
		r.out = decode.AppendDate(r.out, int32(r.long()))
	case avroTime:
		r.out = decode.AppendTime(r.out, decode.EpochTime(r.long(), t.unit), t.zoned)
	case avroEnum:
		if i, ok := r.index(len(t.symbols)); ok {
			r.out = decode.AppendString(r.out, []byte(t.symbols[i]))
		}
	case avroUnion:
		if i, ok := r.index(len(t.parts)); ok {
			r.value(t.parts[i], depth)
		}
	case avroRecord:
		r.record(t, depth+1)
	case avroArray:
		r.items(t, '[', ']', depth+1)
	case avroMap:
		r.items(t, '{', '}', depth+1)
	}
}

func (r *avroReader) record(t *avroType, depth int) {
	r.out = append(r.out, '{')
	for i, field := range t.parts {
		start := r.in
		for _, name := range t.labels[i] {
			if r.err != nil {
				return
			}
			r.in, r.out = start, append(r.out, name...)
			r.value(field, depth)
			r.out = append(r.out, ',')
		}
	}
	r.out = decode.AppendCloser(r.out, '}')
}

func (r *avroReader) items(t *avroType, opener, closer byte, depth int) {
	r.out = append(r.out, opener)
	for count := r.long(); count != 0; count = r.long() {
		if count < 0 { // The block's size in bytes follows.
			count = -count
			r.long()
		}
		for ; count != 0 && r.err == nil; count-- {
			if t.kind == avroMap {
				r.out = append(decode.AppendString(r.out, r.take(r.long())), ':')
			}
			r.value(t.parts[0], depth)
			r.out = append(r.out, ',')
		}
	}
	r.out = decode.AppendCloser(r.out, closer)
}
