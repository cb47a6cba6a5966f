package verdict

import (
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/event"
)

// Parser is the part of an engine.Parser that every workload has.
type Parser struct {
	Events  *event.Reader
	KeepRaw bool
	// AppendEvent appends the workload's own fields of a valid event, or returns the result of Events.Reject.
	AppendEvent func(dst []byte, e *event.Event) ([]byte, error)
}

// Reader implements event.Parser.
func (p *Parser) Reader() *event.Reader { return p.Events }

// Parse implements engine.Parser.
func (p *Parser) Parse(dst []byte, record *decode.Record, now int64) ([]byte, engine.Proposal, error) {
	e, err := p.Events.Read(record, now)
	var payload []byte
	if err == nil && e.Verdict == event.Valid {
		payload, err = p.AppendEvent(append(dst, KindEvent), e)
	}
	switch {
	case err != nil:
		return dst, e.Proposal, err
	case e.Verdict == event.Filtered:
		payload = append(dst, KindFiltered)
	case e.Verdict == event.Invalid:
		payload = AppendInvalid(append(dst, KindInvalid), e.Reason, record.Value, p.KeepRaw)
	}
	return payload, e.Proposal, nil
}
