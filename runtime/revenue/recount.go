package revenue

import (
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/money"
	"tidemark.dev/tidemark/runtime/verdict"
	"tidemark.dev/tidemark/runtime/wire"
)

// Purchase is a parser's payload for a valid event. It aliases the payload.
type Purchase struct {
	ID          verdict.ID
	Fingerprint uint64
	// Seen is the later of Time and the arrival, from which the ID's retention runs.
	Time, Seen int64
	Amount     money.Amount
	// Dimensions are the values, encoded. See Rules.DimensionsJSON.
	Dimensions []byte
}

// Read decodes a parser's payload, and reports whether it is a purchase.
func (to *Purchase) Read(payload []byte) bool {
	in := wire.NewReader(payload)
	if in.Uint() != verdict.KindEvent {
		return false
	}
	var p purchase
	p.read(&in)
	*to = Purchase{p.id, p.fingerprint, p.time, p.time + p.delay, p.amount, p.dimensions}
	return true
}

// PurchaseID returns the ID in a parser's payload, and reports whether that is a purchase.
func PurchaseID(payload []byte) (verdict.ID, bool) {
	if in := wire.NewReader(payload); in.Uint() == verdict.KindEvent {
		id, _ := readHead(&in)
		return id, true
	}
	return verdict.ID{}, false
}

// InvalidReason returns why a parser's payload is invalid, or "" if it is not.
func InvalidReason(payload []byte) string {
	if in := wire.NewReader(payload); in.Uint() == verdict.KindInvalid {
		return string(verdict.ReadInvalid(&in).Reason)
	}
	return ""
}

// Retention is how long an ID is remembered.
func (r *Rules) Retention() int64 { return r.retention }

// EmitFrom is the time before which no window that is published starts, or engine.None.
func (r *Rules) EmitFrom() int64 { return r.emitFrom }

// Dimensions returns the names of the dimensions, sorted.
func (r *Rules) Dimensions() []string { return r.dimensions }

// DimensionsJSON returns a purchase's dimensions as results have them.
func (r *Rules) DimensionsJSON(encoded []byte) string {
	return string(r.appendDimensions(nil, encoded))
}

// CanonicalDimensions returns what DimensionsJSON would, or false if the names are not those of the rules.
func (r *Rules) CanonicalDimensions(values map[string]string) (string, bool) {
	var encoded []byte
	for _, name := range r.dimensions {
		value, ok := values[name]
		if !ok {
			return "", false
		}
		encoded = wire.AppendBytes(encoded, value)
	}
	return r.DimensionsJSON(encoded), len(values) == len(r.dimensions)
}

// Correction is a recount's figure for one row of the results.
type Correction struct {
	Start, End int64
	// Dimensions is a JSON object.
	Dimensions string
	Amount     money.Amount
	Count      int64
}

// AddCorrection adds the FINAL row that a generation publishes for a correction.
func AddCorrection(out *engine.Output, pipeline string, generation int64, c Correction) {
	rules := &Rules{timing: engine.Timing{Window: c.End - c.Start}}
	rows := newRenderer(rules, engine.Origin{Pipeline: pipeline, Generation: generation, CoveredFrom: engine.None})
	rows.recount = true
	rows.result(out, &window{start: c.Start}, &group{c.Dimensions, sum{c.Amount, c.Count}, history{revisions: 1}}, Final)
}
