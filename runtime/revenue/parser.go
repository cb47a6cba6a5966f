package revenue

import (
	"errors"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/event"
	"tidemark.dev/tidemark/runtime/verdict"
	"tidemark.dev/tidemark/runtime/wire"
)

// Missing is the value of a dimension that an event lacks.
const Missing = "(missing)"

// maxDimensionsBytes bounds the dimensions as JSON, so that they fit a database's index.
const maxDimensionsBytes = 2 << 10

// The places of the fields among an event's values. The dimensions are followed by a custom fingerprint.
const (
	fieldAmount = iota
	fieldUser
	fieldDimensions
)

var errLongDimensions = errors.New("the dimensions make more than 2 KiB of JSON")

func (r *Rules) eventSpec(spec *v1alpha1.RevenuePipelineSpec) event.Spec {
	fixed := len(r.fingerprint) == 0
	fields := []event.Field{
		{Name: "fields.amount", Path: r.fields.Amount, Fixed: fixed},
		{Name: "fields.userID", Path: r.fields.UserID, Fixed: fixed, Optional: true},
	}
	for _, name := range r.dimensions {
		fields = append(fields, event.Field{Name: "fields.dimensions." + name, Path: r.fields.Dimensions[name], Fixed: true, Optional: true})
	}
	for _, path := range r.fingerprint {
		fields = append(fields, event.Field{Name: "deduplication.fingerprint", Path: path, Fixed: true, Optional: true})
	}
	return event.Spec{
		Input: spec.Input, Watermark: spec.Watermark, Fields: fields,
		ID:      event.Field{Name: "fields.eventID", Path: r.fields.EventID},
		Time:    event.Field{Name: "fields.eventTime", Path: r.fields.EventTime, Fixed: fixed},
		Arrival: event.Field{Name: "fields.arrivalTime", Path: r.fields.ArrivalTime},
	}
}

// Events returns the rules by which records become events.
func (r *Rules) Events() *event.Rules { return r.events }

type parser struct {
	*Rules
	reader *event.Reader
	// safeDimensions is a size of encoded dimensions that no escaping can take past the limit.
	safeDimensions int
	scratch        []byte
}

// NewParser implements engine.Workload.
func (r *Rules) NewParser(format decode.Format) (engine.Parser, error) {
	reader, err := r.events.NewReader(format)
	p := &parser{Rules: r, reader: reader, safeDimensions: (maxDimensionsBytes - len(r.appendDimensions(nil, nil))) / len(`\u0000`)}
	return &verdict.Parser{Events: reader, KeepRaw: r.keepRaw, AppendEvent: p.appendPurchase}, err
}

// appendPurchase appends an event's payload, or rejects the event.
func (p *parser) appendPurchase(dst []byte, e *event.Event) ([]byte, error) {
	amount, err := p.events.Amount(e.Values[fieldAmount])
	if err != nil {
		return nil, p.reader.Reject(fieldAmount, err)
	}
	rest, lacking := e.Values[fieldDimensions:], int64(0)
	for i := range p.fingerprint {
		if rest[len(p.dimensions)+i].Absent() {
			lacking |= 1 << i
		}
	}
	dst = appendHead(dst, e.ID, lacking)
	fingerprintAt := len(dst)
	dst = wire.AppendUint(appendUint48(dst, 0), max(0, e.Arrival-e.Time))
	timeAt := len(dst)
	dst = amount.AppendBinaryTo(appendUint48(dst, uint64(e.Time)))

	dimensionsAt := len(dst)
	for i := range p.dimensions {
		if rest[i].Absent() {
			dst = wire.AppendBytes(dst, Missing)
			continue
		}
		text, err := rest[i].Text()
		if err != nil {
			return nil, p.reader.Reject(fieldDimensions+i, err)
		}
		dst = wire.AppendBytes(dst, text)
	}
	if len(dst)-dimensionsAt > p.safeDimensions {
		if p.scratch = p.appendDimensions(p.scratch[:0], dst[dimensionsAt:]); len(p.scratch) > maxDimensionsBytes {
			return nil, p.reader.Reject(event.WholeRecord, errLongDimensions)
		}
	}

	// The fingerprint covers parsed values, so spelling and spacing do not turn a retry into a conflict.
	material := p.scratch[:0]
	if len(p.fingerprint) == 0 {
		material = e.Values[fieldUser].AppendCanonical(append(material, dst[timeAt:]...))
	}
	for i, path := range p.fingerprint {
		switch path {
		case p.fields.EventTime:
			material = append(material, dst[timeAt:timeAt+uint48Bytes]...)
		case p.fields.Amount:
			material = append(material, dst[timeAt+uint48Bytes:dimensionsAt]...)
		default:
			material = rest[len(p.dimensions)+i].AppendCanonical(material)
		}
	}
	var fingerprint [8]byte
	copy(dst[fingerprintAt:], appendUint48(fingerprint[:0], xxh3.Hash(material)))
	p.scratch = material
	return dst, nil
}
