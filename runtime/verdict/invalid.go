package verdict

import (
	"bytes"
	"strconv"

	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/wire"
)

// maxRawBytes keeps an invalid row, however much escaping it needs, within Kafka's default message size.
const maxRawBytes = 128 << 10

// InvalidOutput describes the side output for invalid records.
func InvalidOutput() sink.Output {
	return Output("invalid",
		sink.Column{Name: "reason", Type: sink.Text}, sink.Column{Name: "raw", Type: sink.Text}, sink.Column{Name: "raw_truncated", Type: sink.Boolean})
}

// Invalid is a record that could not be used.
type Invalid struct {
	Reason, Raw []byte
	Truncated   bool
}

// AppendInvalid appends, as the last part of a payload, why a record is invalid and, if asked, the record.
func AppendInvalid(dst []byte, reason string, record []byte, keepRaw bool) []byte {
	dst = wire.AppendUint(wire.AppendBytes(dst, reason), len(record))
	if keepRaw {
		dst = append(dst, record[:min(len(record), maxRawBytes)]...)
	}
	return dst
}

// ReadInvalid reads what AppendInvalid wrote.
func ReadInvalid(in *wire.Reader) Invalid {
	reason, size := in.Bytes(), in.Uint()
	return Invalid{Reason: reason, Raw: in.Rest(), Truncated: size > int64(len(in.Rest()))}
}

// appendFields appends the record's own fields of a row, each after a comma.
func (i Invalid) appendFields(dst []byte) []byte {
	dst = AppendString(append(dst, `,"reason":`...), i.Reason)
	if len(i.Raw) == 0 {
		return dst
	}
	replacement := []byte("\uFFFD")
	dst = AppendString(append(dst, `,"raw":`...), bytes.ReplaceAll(bytes.ToValidUTF8(i.Raw, replacement), []byte{0}, replacement))
	return strconv.AppendBool(append(dst, `,"raw_truncated":`...), i.Truncated)
}
