// Package census counts what a worker sees of single records: how late they arrive, how old retries are, and why
// records are invalid. It only looks, so it cannot change an output. What is replayed is counted again.
package census

import (
	"sync/atomic"

	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/dedup"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/event"
	"tidemark.dev/tidemark/runtime/statedir"
)

// Census is a worker.Observer. Its zero value is ready, and it is safe for concurrent use.
type Census struct {
	// ArrivalDelay holds each valid event's arrival less its time.
	ArrivalDelay Histogram
	// DuplicateAge holds each duplicate's arrival less that of the first copy.
	DuplicateAge Histogram

	invalid labelled[atomic.Int64]
	split   atomic.Pointer[split]
}

// Invalid counts the invalid records by reason.
func (c *Census) Invalid() map[string]int64 { return read(&c.invalid, (*atomic.Int64).Load) }

// Tables has a task's IDs, if it has any, report their duplicates.
func (c *Census) Tables(tables []statedir.Table) {
	for _, table := range tables {
		if ids, ok := table.(*dedup.Set); ok {
			ids.TellAges(func(age int64) { c.DuplicateAge.Add(age, 1) })
		}
	}
}

// Parser returns a parser that does what p does, and counts.
func (c *Census) Parser(p engine.Parser, format decode.Format) engine.Parser {
	if shows, ok := p.(event.Parser); ok {
		return &parser{Parser: p, census: c, event: shows.Reader().Last(), sampler: sampler{format: format}}
	}
	return p
}

type parser struct {
	engine.Parser
	census *Census
	event  *event.Event
	sampler
}

func (p *parser) Parse(dst []byte, record *decode.Record, now int64) ([]byte, engine.Proposal, error) {
	dst, proposal, err := p.Parser.Parse(dst, record, now)
	switch e := p.event; {
	case err != nil:
	case e.Verdict == event.Valid:
		p.census.ArrivalDelay.Add(e.Arrival-e.Time, 1)
		if s := p.census.split.Load(); s != nil {
			p.sample(s, record, e.Arrival-e.Time, now)
		}
	case e.Verdict == event.Invalid:
		p.census.invalid.at(e.Reason, now).Add(1)
	}
	return dst, proposal, err
}
