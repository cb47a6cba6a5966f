package revenue

import (
	"fmt"
	"strconv"

	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/verdict"
	"tidemark.dev/tidemark/runtime/wire"
)

// The outputs, as sink.Row.Output numbers them.
const (
	Results = iota
	TooLate
	Conflicts
	Invalid
	Verdicts
)

// Outputs implements engine.Workload.
func (r *Rules) Outputs() []sink.Output {
	column := func(name string, kind sink.Type) sink.Column { return sink.Column{Name: name, Type: kind} }
	event := []sink.Column{
		column("event_id", sink.Text), column("event_time", sink.Timestamp), column("amount", sink.Decimal), column("dimensions", sink.Object),
	}
	tallies := []sink.Column{column("pipeline", sink.Text), column("window_start", sink.Timestamp), column("booked_in", sink.Timestamp)}
	for v, name := range verdictNames {
		if tallies = append(tallies, column(name+"_count", sink.Integer)); v < verdictInvalid {
			tallies = append(tallies, column(name+"_amount", sink.Decimal))
		}
	}
	return []sink.Output{
		Results: {Name: "results", Revised: true, Key: []string{"pipeline", "window_start", "dimensions"}, Columns: []sink.Column{
			column("pipeline", sink.Text), column("window_start", sink.Timestamp), column("window_end", sink.Timestamp),
			column("dimensions", sink.Object), column("revenue", sink.Decimal), column("event_count", sink.Integer),
			column("revision", sink.Integer), column("result_state", sink.Text), column("partial", sink.Boolean), column(sink.Recount, sink.Boolean),
		}},
		TooLate:   verdict.Output("too-late", event...),
		Conflicts: verdict.Output("conflicts", event...),
		Invalid:   verdict.InvalidOutput(),
		Verdicts: {
			Name: "verdicts", Revised: true, Key: []string{"pipeline", "window_start", "booked_in"},
			Columns: append(tallies, column("revision", sink.Integer), column("result_state", sink.Text)),
		},
	}
}

// appendDimensions appends encoded values as a JSON object.
func (r *Rules) appendDimensions(dst, values []byte) []byte {
	in := wire.NewReader(values)
	dst = append(dst, '{')
	for i, label := range r.labels {
		if i > 0 {
			dst = append(dst, ',')
		}
		dst = verdict.AppendString(append(dst, label...), in.Bytes())
	}
	return append(dst, '}')
}

// renderer writes rows as JSON.
type renderer struct {
	rules      *Rules
	origin     engine.Origin
	opening    []byte
	key, value []byte
	// recount says that the rows are corrections.
	recount bool
}

func newRenderer(rules *Rules, origin engine.Origin) renderer {
	return renderer{rules: rules, origin: origin, opening: verdict.Opening(&origin)}
}

func (r *renderer) result(out *engine.Output, w *window, g *group, state string) {
	if w.keyPrefix == nil {
		start, end := verdict.Stamp(w.start), verdict.Stamp(r.rules.timing.WindowEnd(w.start))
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
	r.value = append(strconv.AppendBool(append(v, `,"recount":`...), r.recount), '}')
	out.Add(Results, r.key, r.value)
}

func (r *renderer) tally(out *engine.Output, bookedIn *window, t *tallyRow, state string) {
	if t.key == nil {
		start, booked := verdict.Stamp(t.start), verdict.Stamp(bookedIn.start)
		t.key = fmt.Appendf(nil, "%s/%s/%s", r.origin.Pipeline, start, booked)
		t.valuePrefix = fmt.Appendf(nil, `%s,"window_start":%q,"booked_in":%q`, r.opening, start, booked)
	}
	v := append(r.value[:0], t.valuePrefix...)
	for i, name := range verdictNames {
		v = strconv.AppendInt(append(append(append(v, `,"`...), name...), `_count":`...), t.tally[i].count, 10)
		if i < verdictInvalid {
			v = append(t.tally[i].amount.AppendDecimal(append(append(append(v, `,"`...), name...), `_amount":"`...)), '"')
		}
	}
	v = strconv.AppendInt(append(v, `,"revision":`...), r.origin.Generation<<32+t.revisions, 10)
	r.value = append(append(append(v, `,"result_state":"`...), state...), `"}`...)
	out.Add(Verdicts, t.key, r.value)
}

// appendFields appends a purchase's own fields of a side output's row.
func (r *Rules) appendFields(dst []byte, in *wire.Reader) []byte {
	var p purchase
	if p.read(in); in.Err() != nil {
		return dst
	}
	dst = p.id.AppendJSON(append(dst, `,"event_id":`...))
	dst = fmt.Appendf(dst, `,"event_time":%q,"amount":"%s","dimensions":`, verdict.Stamp(p.time), p.amount)
	return r.appendDimensions(dst, p.dimensions)
}
