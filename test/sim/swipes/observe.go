package swipes

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/test/sim/oracle"
)

// The outputs, in the order in which a sink is given them.
const (
	results = iota
	tooLate
	conflicts
	invalid
)

// ledger has the decisions by the keys of their transactions.
type ledger = oracle.Ledger[swipe, *decision]

type location struct{ Lon float64 }

// subject is the part of a row that names a swipe.
type subject struct {
	ID   string    `json:"transaction_id"`
	Card string    `json:"card_id"`
	Time time.Time `json:"event_time"`
}

func (s subject) is(r *record) bool {
	return r.Event != nil && s.ID == r.Event.id && s.Card == r.Event.card.id && s.Time.UnixMilli() == r.Event.time
}

type decision struct {
	subject
	Decision string
	Evidence *struct {
		Location  location
		OtherTime time.Time `json:"other_time"`
		Other     location  `json:"other_location"`
	}

	record     *record
	text       string
	generation int64
}

// Order implements oracle.Result.
func (d *decision) Order() int64 { return d.generation }

// answered returns the record whose correlation header a row has, and no other header.
func (m *model) answered(row sink.Row) (*record, error) {
	var headers string
	for name, value := range row.EachHeader {
		headers += fmt.Sprintf("%s=%s;", name, value)
	}
	i := slices.IndexFunc(m.Records, func(r *record) bool { return headers == correlation+"="+r.String()+";" })
	if i < 0 {
		return nil, fmt.Errorf("the row has the headers %q", headers)
	}
	return m.Records[i], nil
}

func (m *model) Observe(to int, generation int64, row sink.Row) error {
	r, err := m.answered(row)
	if err == nil && m.Sinks[to].Diverted([]*record{r}, tooLate, conflicts, invalid) > 0 && !m.mayAnswerAgain() {
		err = errors.New("the record is already in a side output")
	}
	if err == nil && row.Output == results {
		err = m.observeDecision(to, &decision{record: r, text: string(row.Value), generation: generation})
	} else if err == nil {
		err = m.observeSide(to, row, r)
	}
	return oracle.Took(err, to, row)
}

func (m *model) observeDecision(to int, d *decision) error {
	if err := json.Unmarshal([]byte(d.text), d); err != nil {
		return err
	}
	switch s := d.record.Event; {
	case !d.is(d.record) || d.Evidence != nil && d.Evidence.Location.Lon != s.longitude:
		return errors.New("that is not what the record holds")
	case d.Decision != map[bool]string{true: "APPROVE", false: "DECLINE"}[d.Evidence == nil]:
		return errors.New("a decline must have evidence, and an approval none")
	}
	s, l := d.record.Event, &m.Sinks[to]
	before := l.Results[s.key()]
	l.Results[s.key()] = d
	switch {
	case before == nil:
		return nil
	case m.mayDiverge(s.card) && m.History.MayForget():
		return nil
	case before.generation == d.generation:
		return fmt.Errorf("the transaction has had the decision %s", before.text)
	case m.History.Forked && s.scattered():
		return nil
	case !m.mayAnswerAgain():
		return fmt.Errorf("the transaction has had the decision %s", before.text)
	case before.text != d.text || before.record != d.record:
		return fmt.Errorf("the decision has changed from %s", before.text)
	}
	return nil
}

// mayAnswerAgain reports whether a record may get a second row, because a generation cannot know of the first.
func (m *model) mayAnswerAgain() bool { return m.History.MayRepeat() || m.History.MayForget() }

// mayDiverge reports whether a replay can give a card's swipes other verdicts than they had at first: the rules
// have changed, or its records may come in another order, be too late only once, or be gone.
func (m *model) mayDiverge(c *card) bool {
	return m.History.Forked && (len(m.rules) > 1 || scattered(c.records) || slices.ContainsFunc(c.records, func(r *record) bool { return !m.punctual(r) }))
}

func (t *transaction) scattered() bool { return scattered(t.records) }

func scattered(records []*record) bool {
	return slices.ContainsFunc(records, func(r *record) bool { return r.Place() != records[0].Place() })
}

// punctual reports whether a record must be read before it is too late.
func (m *model) punctual(r *record) bool { return !r.Lost && !m.MayBeLate(r, r.Event.time) }

func (m *model) observeSide(to int, row sink.Row, answered *record) error {
	var side struct {
		subject
		Location location
	}
	return m.ObserveSide(to, row, invalid, &side, func(r *record) error {
		var d *decision
		if !r.Invalid {
			d = m.Sinks[to].Results[r.Event.key()]
		}
		switch {
		case r != answered:
			return fmt.Errorf("the row has the header of %s", answered)
		case r.Invalid:
		case !side.is(r) || side.Location.Lon != r.Event.longitude:
			return errors.New("that is not what the record holds")
		case d != nil && d.record == r && !m.History.MayForget():
			return errors.New("the record has had a decision")
		case row.Output == conflicts && !slices.ContainsFunc(r.Event.records, func(other *record) bool { return *other.Event != *r.Event }):
			return errors.New("no other swipe has these IDs")
		case row.Output == tooLate && m.punctual(r):
			return errors.New("the record came in time")
		}
		return nil
	})
}
