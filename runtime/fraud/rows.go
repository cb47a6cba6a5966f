package fraud

import (
	"math"
	"strconv"

	"tidemark.dev/tidemark/runtime/fraud/cards"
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
)

// The decisions.
const (
	Approve = "APPROVE"
	Decline = "DECLINE"
)

// Outputs implements engine.Workload.
func (r *Rules) Outputs() []sink.Output {
	transaction, card := sink.Column{Name: "transaction_id", Type: sink.Text}, sink.Column{Name: "card_id", Type: sink.Text}
	time, location := sink.Column{Name: "event_time", Type: sink.Timestamp}, sink.Column{Name: "location", Type: sink.Object}
	unjudged := []sink.Column{{Name: "event_id", Type: sink.Text}, transaction, card, time, location}
	return []sink.Output{
		Results: {Name: "results", Key: []string{"pipeline", "transaction_id", "card_id"}, Columns: []sink.Column{
			{Name: "pipeline", Type: sink.Text}, transaction, card, time, {Name: "decision", Type: sink.Text}, {Name: "evidence", Type: sink.Object},
		}},
		TooLate:   verdict.Output("too-late", unjudged...),
		Conflicts: verdict.Output("conflicts", unjudged...),
		Invalid:   verdict.InvalidOutput(),
	}
}

func (s *swipe) appendIdentity(dst []byte) []byte {
	dst = s.transaction.AppendJSON(append(dst, `,"transaction_id":`...))
	dst = s.card.AppendJSON(append(dst, `,"card_id":`...))
	return verdict.AppendStamp(append(dst, `,"event_time":`...), s.Time)
}

// appendDecision ends a row. Equal times have no speed.
func (s *swipe) appendDecision(dst, evidence []byte) []byte {
	if dst = s.appendIdentity(dst); len(evidence) == 0 {
		return append(dst, `,"decision":"`+Approve+`"}`...)
	}
	other := cards.ReadFix(evidence)
	distance, millis := miles(other, s.Fix), float64(elapsed(other, s.Fix))
	dst = appendNumber(append(dst, `,"decision":"`+Decline+`","evidence":{"distance_miles":`...), distance)
	dst = append(appendNumber(append(dst, `,"elapsed_seconds":`...), millis/1000), `,"speed_mph":`...)
	if millis == 0 {
		dst = append(dst, "null"...)
	} else {
		dst = appendNumber(dst, math.Ceil(distance*hour/millis))
	}
	dst = verdict.AppendStamp(append(appendLocation(append(dst, `,"location":`...), s.Fix), `,"other_time":`...), other.Time)
	return append(appendLocation(append(dst, `,"other_location":`...), other), "}}"...)
}

// appendFields appends a swipe's own fields of a side output's row. Those of every kind of pipeline have event_id.
func appendFields(dst []byte, in *wire.Reader) []byte {
	var s swipe
	s.read(in)
	dst = s.appendIdentity(s.transaction.AppendJSON(append(dst, `,"event_id":`...)))
	return appendLocation(append(dst, `,"location":`...), s.Fix)
}

func appendLocation(dst []byte, fix cards.Fix) []byte {
	dst = appendNumber(append(dst, `{"lat":`...), float64(fix.Latitude)/cards.Degree)
	return append(appendNumber(append(dst, `,"lon":`...), float64(fix.Longitude)/cards.Degree), '}')
}

func appendNumber(dst []byte, n float64) []byte { return strconv.AppendFloat(dst, n, 'f', -1, 64) }
