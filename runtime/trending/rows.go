package trending

import (
	"fmt"
	"strconv"

	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/trending/counts"
	"tidemark.dev/tidemark/runtime/verdict"
	"tidemark.dev/tidemark/runtime/wire"
)

// The outputs, as sink.Row.Output numbers them.
const (
	Results = iota
	TooLate
	Invalid
)

// Outputs implements engine.Workload.
func (r *Rules) Outputs() []sink.Output {
	column := func(name string, kind sink.Type) sink.Column { return sink.Column{Name: name, Type: kind} }
	return []sink.Output{
		Results: {Name: "results", Revised: true, Key: []string{"pipeline", "window_end"}, Columns: []sink.Column{
			column("pipeline", sink.Text), column("window_start", sink.Timestamp), column("window_end", sink.Timestamp), column("top", sink.Object),
			column("revision", sink.Integer), column("result_state", sink.Text), column("partial", sink.Boolean),
		}},
		TooLate: verdict.Output("too-late", column("event_id", sink.Text), column("event_time", sink.Timestamp), column("keys", sink.Object)),
		Invalid: verdict.InvalidOutput(),
	}
}

func appendList(dst []byte, top []counts.Count) []byte {
	dst = append(dst, '[')
	for i, c := range top {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = verdict.AppendString(append(dst, `{"key":`...), c.Key)
		dst = append(strconv.AppendInt(append(dst, `,"count":`...), c.Count, 10), '}')
	}
	return append(dst, ']')
}

// publish adds the next revision of a window.
func (m *merger) publish(out *engine.Output, end int64, list []byte, state string) {
	e, start := m.estimate(end), end-m.size
	e.revisions++
	row := fmt.Appendf(verdict.Opening(&m.Origin), `,"window_start":%q,"window_end":%q,"top":%s,"revision":%d,"result_state":%q,"partial":%t}`,
		verdict.Stamp(start), verdict.Stamp(end), list, m.Origin.Generation<<32+e.revisions, state, start < m.Origin.CoveredFrom)
	out.Add(Results, fmt.Appendf(nil, "%s/%s", m.Origin.Pipeline, verdict.Stamp(end)), row)
}

// appendFields appends a post's own fields of a side output's row.
func appendFields(dst []byte, in *wire.Reader) []byte {
	var p post
	if p.read(in); len(p.id.Packed) > 0 {
		dst = p.id.AppendJSON(append(dst, `,"event_id":`...))
	}
	dst = fmt.Appendf(dst, `,"event_time":%q,"keys":`, verdict.Stamp(p.time))
	separator := byte('[')
	for key := range eachKey(p.keys) {
		dst, separator = verdict.AppendString(append(dst, separator), key), ','
	}
	return append(dst, ']')
}
