package revenue

import (
	"bytes"
	"fmt"
	"strconv"
	"time"

	"github.com/go-faster/jx"
	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/wire"
)

// The outputs, as sink.Row.Output numbers them.
const (
	Results = iota
	TooLate
	Conflicts
	Invalid
)

// Outputs implements engine.Workload.
func (r *Rules) Outputs() []sink.Output {
	column := func(name string, kind sink.Type) sink.Column { return sink.Column{Name: name, Type: kind} }
	side := func(name string, own ...sink.Column) sink.Output {
		return sink.Output{Name: name, Key: []string{"pipeline", "record_key"}, Columns: append([]sink.Column{
			column("pipeline", sink.Text), column("record_key", sink.Text),
			column("topic", sink.Text), column("partition", sink.Integer), column("offset", sink.Integer),
		}, own...)}
	}
	event := []sink.Column{
		column("event_id", sink.Text), column("event_time", sink.Timestamp), column("amount", sink.Decimal), column("dimensions", sink.Object),
	}
	return []sink.Output{
		Results: {Name: "results", Revised: true, Key: []string{"pipeline", "window_start", "dimensions"}, Columns: []sink.Column{
			column("pipeline", sink.Text), column("window_start", sink.Timestamp), column("window_end", sink.Timestamp),
			column("dimensions", sink.Object), column("revenue", sink.Decimal), column("event_count", sink.Integer),
			column("revision", sink.Integer), column("result_state", sink.Text), column("partial", sink.Boolean),
		}},
		TooLate:   side("too-late", event...),
		Conflicts: side("conflicts", event...),
		Invalid:   side("invalid", column("reason", sink.Text), column("raw", sink.Text), column("raw_truncated", sink.Boolean)),
	}
}

func appendString[T string | []byte](dst []byte, text T) []byte {
	w := jx.Writer{Buf: dst}
	w.ByteStr([]byte(text))
	return w.Buf
}

// appendDimensions appends encoded values as a JSON object.
func (r *Rules) appendDimensions(dst, values []byte) []byte {
	in := wire.NewReader(values)
	dst = append(dst, '{')
	for i, label := range r.labels {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = appendString(append(dst, label...), in.Bytes())
	}
	return append(dst, '}')
}

// renderer writes rows as JSON.
type renderer struct {
	rules      *Rules
	origin     engine.Origin
	opening    []byte
	key, value []byte
}

func newRenderer(rules *Rules, origin engine.Origin) renderer {
	return renderer{rules: rules, origin: origin, opening: appendString([]byte(`{"pipeline":`), origin.Pipeline)}
}

func stamp(millis int64) string { return engine.Time(millis).Format(time.RFC3339Nano) }

func (r *renderer) result(out *engine.Output, w *window, g *group, state string) {
	if w.keyPrefix == nil {
		start, end := stamp(w.start), stamp(r.rules.timing.WindowEnd(w.start))
		w.keyPrefix = fmt.Appendf(nil, "%s/%s/", r.origin.Pipeline, start)
		w.valuePrefix = fmt.Appendf(nil, `%s,"window_start":%q,"window_end":%q,"dimensions":`, r.opening, start, end)
	}
	r.key = append(append(r.key[:0], w.keyPrefix...), g.dimensions...)
	v := append(append(r.value[:0], w.valuePrefix...), g.dimensions...)
	v = g.amount.AppendDecimal(append(v, `,"revenue":"`...))
	v = strconv.AppendInt(append(v, `","event_count":`...), g.count, 10)
	v = strconv.AppendInt(append(v, `,"revision":`...), r.origin.Generation<<32+g.revisions, 10)
	v = append(append(v, `,"result_state":"`...), state...)
	v = strconv.AppendBool(append(v, `","partial":`...), w.start < r.origin.CoveredFrom)
	r.value = append(v, '}')
	out.Add(Results, r.key, r.value)
}

// side is a decoded kindSide.
type side struct {
	output            int
	topic             []byte
	partition, offset int64
	purchase
	reason, raw []byte
	truncated   bool
}

func readSide(in *wire.Reader) side {
	s := side{output: int(in.Uint()), topic: in.Bytes(), partition: in.Uint(), offset: in.Uint()}
	switch kind := in.Uint(); {
	case kind == kindPurchase && (s.output == TooLate || s.output == Conflicts):
		s.read(in)
	case kind == kindInvalid && s.output == Invalid:
		s.reason = in.Bytes()
		size := in.Uint()
		s.raw = in.Rest()
		s.truncated = size > int64(len(s.raw))
	default:
		in.Fail()
	}
	return s
}

func (r *renderer) side(out *engine.Output, s side) {
	var content []byte
	if s.output == Invalid {
		content = appendString(append(content, `,"reason":`...), s.reason)
		if len(s.raw) > 0 {
			const replacement = "\uFFFD"
			text := bytes.ReplaceAll(bytes.ToValidUTF8(s.raw, []byte(replacement)), []byte{0}, []byte(replacement))
			content = appendString(append(content, `,"raw":`...), text)
			content = strconv.AppendBool(append(content, `,"raw_truncated":`...), s.truncated)
		}
	} else {
		content = appendString(append(content, `,"event_id":`...), s.id)
		content = fmt.Appendf(content, `,"event_time":%q,"amount":"%s","dimensions":`, stamp(s.time), s.amount)
		content = r.rules.appendDimensions(content, s.dimensions)
	}

	v := append(r.value[:0], r.opening...)
	// A re-created topic reuses positions, so the key also has a hash of the content.
	recordKey := fmt.Appendf(nil, "%s/%d/%d/%08x", s.topic, s.partition, s.offset, uint32(xxh3.Hash(content)))
	if r.origin.Files {
		v = fmt.Appendf(appendString(append(v, `,"file":`...), s.topic), `,"line":%d`, s.offset)
	} else {
		v = appendString(append(v, `,"record_key":`...), recordKey)
		v = fmt.Appendf(appendString(append(v, `,"topic":`...), s.topic), `,"partition":%d,"offset":%d`, s.partition, s.offset)
	}
	r.key = fmt.Appendf(r.key[:0], "%s/%s", r.origin.Pipeline, recordKey)
	r.value = append(append(v, content...), '}')
	out.Add(s.output, r.key, r.value)
}
