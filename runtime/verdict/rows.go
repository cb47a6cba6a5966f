package verdict

import (
	"fmt"
	"time"

	"github.com/go-faster/jx"
	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/wire"
)

// Output describes a side output: the columns that place a record, and then its own.
func Output(name string, own ...sink.Column) sink.Output {
	return sink.Output{Name: name, Key: []string{"pipeline", "record_key"}, Columns: append([]sink.Column{
		{Name: "pipeline", Type: sink.Text}, {Name: "record_key", Type: sink.Text},
		{Name: "topic", Type: sink.Text}, {Name: "partition", Type: sink.Integer}, {Name: "offset", Type: sink.Integer},
	}, own...)}
}

// position is a record's place in the source.
type position struct {
	Topic             []byte
	Partition, Offset int64
}

// appendPosition appends the place of a record that a shard has received.
func appendPosition(dst []byte, origin *engine.Origin, record *engine.Record) []byte {
	return wire.AppendUint(wire.AppendUint(wire.AppendBytes(dst, origin.Topics[record.Topic]), record.Partition), record.Offset)
}

// readPosition reads what appendPosition wrote.
func readPosition(in *wire.Reader) position {
	return position{Topic: in.Bytes(), Partition: in.Uint(), Offset: in.Uint()}
}

// AppendString appends UTF-8 text as a JSON string.
func AppendString[T string | []byte](dst []byte, text T) []byte {
	w := jx.Writer{Buf: dst}
	w.ByteStr([]byte(text))
	return w.Buf
}

// Stamp formats a time as rows have it.
func Stamp(millis int64) string { return engine.Time(millis).Format(time.RFC3339Nano) }

// AppendStamp appends a time as a JSON string.
func AppendStamp(dst []byte, millis int64) []byte {
	return append(engine.Time(millis).AppendFormat(append(dst, '"'), time.RFC3339Nano), '"')
}

// Opening returns what each of a pipeline's rows begins with.
func Opening(origin *engine.Origin) []byte {
	return AppendString([]byte(`{"pipeline":`), origin.Pipeline)
}

// addRow adds a row to a side output. The fields are the record's own, each after a comma.
func addRow(out *engine.Output, output int, origin *engine.Origin, at position, fields []byte) {
	// A re-created topic reuses positions, so the key also has a hash of the content.
	key := fmt.Appendf(nil, "%s/%d/%d/%08x", at.Topic, at.Partition, at.Offset, uint32(xxh3.Hash(fields)))
	row := Opening(origin)
	if origin.Files {
		row = fmt.Appendf(AppendString(append(row, `,"file":`...), at.Topic), `,"line":%d`, at.Offset)
	} else {
		row = AppendString(append(row, `,"record_key":`...), key)
		row = fmt.Appendf(AppendString(append(row, `,"topic":`...), at.Topic), `,"partition":%d,"offset":%d`, at.Partition, at.Offset)
	}
	out.Add(output, fmt.Appendf(nil, "%s/%s", origin.Pipeline, key), append(append(row, fields...), '}'))
}
