package revenue

import (
	"errors"
	"time"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/verdict"
	"tidemark.dev/tidemark/runtime/wire"
)

// Missing is the value of a dimension that an event lacks.
const Missing = "(missing)"

const (
	maxIDBytes = 1 << 10
	// maxDimensionsBytes bounds the dimensions as JSON, so that they fit a database's index.
	maxDimensionsBytes = 2 << 10
	routeSeed          = 0x7469_6465_6d61_726b
)

// The places of the fields among the decoder's values. The dimensions follow, and then a custom fingerprint.
const (
	fieldID = iota
	fieldTime
	fieldAmount
	fieldUser
	fieldArrival
)

var (
	errEmpty          = errors.New("is empty")
	errLongID         = errors.New("is longer than 1 KiB")
	errLongDimensions = errors.New("make more than 2 KiB of JSON")
)

func (r *Rules) paths() []string {
	paths := []string{r.fields.EventID, r.fields.EventTime, r.fields.Amount, r.fields.UserID}
	if r.fields.ArrivalTime != "" {
		paths = append(paths, r.fields.ArrivalTime)
	}
	for _, name := range r.dimensions {
		paths = append(paths, r.fields.Dimensions[name])
	}
	return append(paths, r.fingerprint...)
}

type parser struct {
	*Rules
	decoder           decode.Decoder
	errFuture, errOld error
	// safeDimensions is a size of encoded dimensions that no escaping can take past the limit.
	safeDimensions int
	scratch        []byte
}

// NewParser implements engine.Workload.
func (r *Rules) NewParser(format decode.Format) (engine.Parser, error) {
	decoder, err := format(r.paths())
	duration := func(millis int64) string { return (time.Duration(millis) * time.Millisecond).String() }
	return &parser{
		Rules: r, decoder: decoder,
		errFuture:      errors.New("is more than " + duration(r.maxFutureSkew) + " (maxFutureSkew) ahead of the event's arrival"),
		errOld:         errors.New("is more than " + duration(r.maxAge) + " (maxAge) behind the event's arrival"),
		safeDimensions: (maxDimensionsBytes - len(r.appendDimensions(nil, nil))) / len(`\u0000`),
	}, err
}

// rejection is why a record is invalid. It never quotes the record.
type rejection struct {
	subject, path string
	err           error
}

func (r rejection) String() string {
	switch {
	case r.subject == "":
		return r.err.Error()
	case r.path == "":
		return r.subject + " " + r.err.Error()
	}
	return r.path + " (fields." + r.subject + ") " + r.err.Error()
}

func (p *parser) Parse(dst []byte, record *decode.Record, now int64) ([]byte, engine.Proposal, error) {
	proposal := engine.Proposal{Time: engine.None, Arrival: engine.None}
	if record.Value == nil {
		return append(dst, kindFiltered), proposal, nil
	}
	payload, why := p.purchase(dst, record, now, &proposal)
	if why.err == nil {
		return payload, proposal, nil
	}
	return verdict.AppendInvalid(append(dst, kindInvalid), why.String(), record.Value, p.keepRaw), proposal, nil
}

func (p *parser) purchase(dst []byte, record *decode.Record, now int64, proposal *engine.Proposal) ([]byte, rejection) {
	values, err := p.decoder.Fields(record)
	if err != nil {
		return nil, rejection{err: err}
	}
	id, err := values[fieldID].Text()
	if err == nil && len(id) == 0 {
		err = errEmpty
	} else if len(id) > maxIDBytes {
		err = errLongID
	}
	if err != nil {
		return nil, rejection{"eventID", p.fields.EventID, err}
	}
	// The route is settled before anything that a clock or an edit of the spec could judge otherwise.
	proposal.Route, proposal.Routed = xxh3.HashSeed(id, routeSeed), true

	at, err := values[fieldTime].Time()
	if err != nil {
		return nil, rejection{"eventTime", p.fields.EventTime, err}
	}
	amount, err := values[fieldAmount].Amount()
	if err != nil {
		return nil, rejection{"amount", p.fields.Amount, err}
	}
	arrival, rest := record.Timestamp, values[fieldArrival:]
	if p.fields.ArrivalTime != "" {
		if arrival, err = rest[0].Time(); err != nil {
			return nil, rejection{"arrivalTime", p.fields.ArrivalTime, err}
		}
		rest = rest[1:]
	}
	timed, claimed := arrival != engine.None, arrival
	if !timed || arrival > now {
		arrival, claimed = now, engine.None
	}
	if at-arrival > p.maxFutureSkew {
		return nil, rejection{"eventTime", p.fields.EventTime, p.errFuture}
	} else if timed && arrival-at > p.maxAge {
		return nil, rejection{"eventTime", p.fields.EventTime, p.errOld}
	}

	dst = wire.AppendBytes(append(dst, kindPurchase), id)
	fingerprintAt := len(dst)
	dst = wire.AppendUint(appendUint48(dst, 0), max(0, arrival-at))
	timeAt := len(dst)
	dst = amount.AppendBinaryTo(appendUint48(dst, uint64(at)))
	dimensionsAt := len(dst)
	dst, why := p.appendValues(dst, rest)
	if why.err != nil {
		return nil, why
	}

	// The fingerprint covers parsed values, so spelling and spacing do not turn a retry into a conflict.
	material := p.scratch[:0]
	if len(p.fingerprint) == 0 {
		material = values[fieldUser].AppendCanonical(append(material, dst[timeAt:]...))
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
	if timed {
		proposal.Time, proposal.Arrival = min(at, arrival), claimed
	}
	return dst, rejection{}
}

// appendValues appends the values of the dimensions.
func (p *parser) appendValues(dst []byte, values []decode.Value) ([]byte, rejection) {
	start := len(dst)
	for i, name := range p.dimensions {
		if values[i].Absent() {
			dst = wire.AppendBytes(dst, Missing)
			continue
		}
		text, err := values[i].Text()
		if err != nil {
			return nil, rejection{"dimensions." + name, p.fields.Dimensions[name], err}
		}
		dst = wire.AppendBytes(dst, text)
	}
	if len(dst)-start > p.safeDimensions {
		if p.scratch = p.appendDimensions(p.scratch[:0], dst[start:]); len(p.scratch) > maxDimensionsBytes {
			return nil, rejection{subject: "the dimensions", err: errLongDimensions}
		}
	}
	return dst, rejection{}
}
