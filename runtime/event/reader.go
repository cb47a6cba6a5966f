package event

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/expr"
)

const (
	maxIDBytes = 1 << 10
	routeSeed  = 0x7469_6465_6d61_726b
)

var (
	errEmpty     = errors.New("is empty")
	errLongID    = errors.New("is longer than 1 KiB")
	errNoneThere = errors.New("the record has none of the fields in input.id.hashOf")
)

// Verdict is what a reader makes of a record.
type Verdict uint8

// The verdicts. A tombstone is Filtered.
const (
	Valid Verdict = iota
	Filtered
	Invalid
)

// Event is a record as read. It is valid until its Reader's next Read.
type Event struct {
	Verdict Verdict
	// Reason says why the event is Invalid. It never quotes the record.
	Reason string
	// Proposal is ready for the engine, whatever the verdict.
	Proposal engine.Proposal
	// ID and Key are set whenever they could be read. The rest is set if the event is Valid.
	ID, Key []byte
	// Time is in Unix milliseconds. Arrival is too, and is the clock's time if the record claims none or a later one.
	Time, Arrival int64
	// Values starts with one value for each of Spec.Fields.
	Values []decode.Value
}

// Reader reads records by some Rules. It is for one goroutine.
type Reader struct {
	*Rules
	decoder  decode.Decoder
	gatherer *gatherer
	// The derived fields that identify a record are worked out before the filter, and the others after it.
	early, late []derivation
	condition   *expr.Evaluator
	// router is the reader of Rules.identity.
	router *Reader
	event  Event
	madeID []byte
}

type derivation struct {
	*expr.Evaluator
	first, to int
}

// NewReader returns a reader of records in a format.
func (r *Rules) NewReader(format decode.Format) (_ *Reader, err error) {
	reader := &Reader{Rules: r}
	if reader.decoder, err = format(r.paths); err != nil {
		return nil, err
	}
	if reader.gatherer, err = r.newGatherer(format); err != nil {
		return nil, err
	}
	for _, f := range r.derived {
		evaluator, err := f.NewEvaluator()
		if err != nil {
			return nil, err
		}
		if d := (derivation{evaluator, f.first, f.to}); r.identifies(f.to) {
			reader.early = append(reader.early, d)
		} else {
			reader.late = append(reader.late, d)
		}
	}
	if r.filter.Expression != nil {
		if reader.condition, err = r.filter.NewEvaluator(); err != nil {
			return nil, err
		}
	}
	if r.identity != nil {
		reader.router, err = r.identity.NewReader(format)
	}
	return reader, err
}

// Read judges a record. Its Timestamp is engine.None if the source has none. An error says nothing about the
// record, only that it cannot be read now or with these settings.
func (r *Reader) Read(record *decode.Record, now int64) (*Event, error) {
	e := &r.event
	e.Verdict, e.Reason, e.ID, e.Key = Valid, "", nil, nil
	e.Proposal = engine.Proposal{Time: engine.None, Arrival: engine.None}
	if record.Value == nil {
		e.Verdict = Filtered
		return e, nil
	}
	var err error
	if e.Values, err = r.decoder.Fields(record); err == nil && r.gatherer != nil {
		e.Values, err = r.gatherer.gather(record, e.Values)
	}
	if err != nil {
		return e, r.undecoded(record, now, err)
	}
	// The route is settled before anything that a clock or an edit of the spec could judge otherwise.
	field, err := r.derive(r.early)
	if err == nil {
		field, err = r.identify(record)
	}
	// Events of other kinds share the topic, and need not have an ID or anything else.
	if r.condition != nil {
		if holds, err := r.condition.Holds(e.Values[r.filter.first:]); err != nil {
			return e, r.Reject(WholeRecord, fmt.Errorf("input.filter %w", err))
		} else if !holds {
			e.Verdict = Filtered
			return e, nil
		}
	}
	if err == nil {
		field, err = r.derive(r.late)
	}
	if err != nil {
		return e, r.Reject(field, err)
	}
	if r.currency != unused {
		code, err := e.Values[r.currency].Text()
		if err == nil && !bytes.EqualFold(code, []byte(r.spec.Input.Currency.Code)) {
			err = r.errCurrency
		}
		if err != nil {
			return e, r.Reject(r.currency, err)
		}
	}
	return e, r.place(record.Timestamp, now)
}

// WholeRecord stands for a field where no one field is at fault.
const WholeRecord = unused

// Reject makes the last event Invalid, because of the value at an index of Spec.Fields or of the WholeRecord.
// The cause reads well after the field's name. If it is a *decode.Blocked, Reject returns it as Read would.
func (r *Reader) Reject(field int, cause error) error {
	if field != WholeRecord {
		cause = fmt.Errorf("%s (%s) %w", r.fields[field].Path, r.fields[field].Name, cause)
	}
	if _, blocked := errors.AsType[*decode.Blocked](cause); blocked {
		return cause
	}
	e := &r.event
	e.Verdict, e.Reason, e.Proposal.Time, e.Proposal.Arrival = Invalid, cause.Error(), engine.None, engine.None
	return nil
}

// undecoded rejects a record that could not be decoded. The fault may lie in a field that only the present spec
// asks for, so the route is taken from a reading without those.
func (r *Reader) undecoded(record *decode.Record, now int64, cause error) error {
	if err := r.Reject(WholeRecord, cause); err != nil || r.router == nil {
		return err
	}
	routed, err := r.router.Read(record, now)
	r.event.Proposal, r.event.ID, r.event.Key = routed.Proposal, routed.ID, routed.Key
	return err
}

func (r *Reader) derive(derivations []derivation) (field int, err error) {
	for _, d := range derivations {
		if r.event.Values[d.to], err = d.Value(r.event.Values[d.first:]); err != nil {
			return d.to, err
		}
	}
	return WholeRecord, nil
}

// identify sets the key, the ID and the route, or returns the field that is at fault.
func (r *Reader) identify(record *decode.Record) (field int, err error) {
	e := &r.event
	if r.key != unused {
		if e.Key, err = identifier(e.Values[r.key]); err != nil {
			return r.key, err
		}
		e.Proposal.Route, e.Proposal.Routed = xxh3.HashSeed(e.Key, routeSeed), true
	}
	switch {
	case r.id != unused:
		e.ID, err = identifier(e.Values[r.id])
	case len(r.hashed) > 0:
		e.ID, err = r.hashID()
	case r.spec.Input.ID != nil:
		e.ID = r.positionID(record)
	}
	if e.ID != nil && r.key == unused {
		e.Proposal.Route, e.Proposal.Routed = xxh3.HashSeed(e.ID, routeSeed), true
	}
	return r.id, err
}

func identifier(v decode.Value) ([]byte, error) {
	text, err := v.Text()
	switch {
	case err != nil:
		return nil, err
	case len(text) == 0:
		return nil, errEmpty
	case len(text) > maxIDBytes:
		return nil, errLongID
	}
	return text, nil
}

func (r *Reader) hashID() ([]byte, error) {
	material, some := r.madeID[:0], false
	for _, field := range r.hashed {
		value := r.event.Values[field]
		material, some = value.AppendCanonical(material), some || !value.Absent()
	}
	if !some {
		return nil, errNoneThere
	}
	hash := xxh3.Hash128(material).Bytes()
	r.madeID = hex.AppendEncode(material[:0], hash[:])
	return r.madeID, nil
}

// positionID ends with a hash of the record, because a re-created topic and tomorrow's file reuse positions.
func (r *Reader) positionID(record *decode.Record) []byte {
	id := append(append(r.madeID[:0], record.Topic...), '/')
	id = append(strconv.AppendInt(id, int64(record.Partition), 10), '/')
	id = append(strconv.AppendInt(id, record.Offset, 10), '/')
	r.madeID = strconv.AppendUint(id, xxh3.Hash(record.Value)>>32, 16)
	return r.madeID
}

// place sets the event's times, and judges the one by the other.
func (r *Reader) place(arrival, now int64) (err error) {
	e := &r.event
	if r.time == unused {
		return nil
	}
	if e.Time, err = e.Values[r.time].TimeIn(r.zone); err != nil {
		return r.Reject(r.time, err)
	}
	if r.arrival != unused {
		if arrival, err = e.Values[r.arrival].TimeIn(r.zone); err != nil {
			return r.Reject(r.arrival, err)
		}
	}
	timed, claimed := arrival != engine.None, arrival
	if !timed || arrival > now {
		arrival, claimed = now, engine.None
	}
	if e.Arrival = arrival; e.Time-arrival > r.maxFutureSkew {
		return r.Reject(r.time, r.errFuture)
	} else if timed && arrival-e.Time > r.maxAge {
		return r.Reject(r.time, r.errOld)
	}
	if timed {
		e.Proposal.Time, e.Proposal.Arrival = min(e.Time, arrival), claimed
	}
	return nil
}
