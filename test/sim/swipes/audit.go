package swipes

import (
	"errors"
	"fmt"
	"slices"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/test/sim/oracle"
)

func (m *model) Audit(counters control.Counters) error {
	for i := range m.Sinks {
		// Unlike a FINAL window, a decision that only one sink has is still owed to the other.
		l, complete := &m.Sinks[i], i < m.History.Sinks
		for _, t := range m.transactions {
			err := m.justify(l, l.Results[t.key()], complete)
			if err == nil && complete {
				err = m.auditTransaction(l, t)
			}
			if err != nil {
				return fmt.Errorf("sink %d: %s %w", i, t.key(), err)
			}
		}
	}
	return m.AuditSinks(counters, oracle.Sides{TooLate: tooLate, Conflicts: conflicts, Invalid: invalid}, func(l *ledger) (int64, error) {
		return int64(len(l.Results)), nil
	})
}

// justify checks a decision, if there is one, against the swipes that its sink has as approved.
func (m *model) justify(l *ledger, d *decision, complete bool) error {
	if d == nil {
		return nil
	}
	s, diverged := d.record.Event, m.mayDiverge(d.record.Event.card)
	for _, r := range s.card.records {
		other, outcome := r.Event, l.Results[r.Event.key()]
		approved := outcome != nil && outcome.record == r && outcome.Evidence == nil
		forbids := func(r rules) bool { return r.forbids(s, other) }
		if d.Evidence == nil {
			if approved && !diverged && !slices.ContainsFunc(m.rules, func(r rules) bool { return !forbids(r) }) {
				return fmt.Errorf("is approved, and so is %s, which contradicts it", r)
			}
		} else if other.time == d.Evidence.OtherTime.UnixMilli() && other.longitude == d.Evidence.Other.Lon &&
			(approved || diverged || !complete) && slices.ContainsFunc(m.rules, forbids) {
			return nil
		}
	}
	if d.Evidence != nil {
		return fmt.Errorf("is declined without an approved swipe that contradicts it: %s", d.text)
	}
	return nil
}

// auditTransaction checks that a transaction has a decision or is too late, and that no conflict with it is missed.
func (m *model) auditTransaction(l *ledger, t *transaction) error {
	d := l.Results[t.key()]
	switch {
	case d == nil && oracle.AnyRead(t.records) && l.Diverted(t.records, tooLate) == 0:
		return errors.New("is lost")
	case d == nil && !slices.ContainsFunc(t.records, func(r *record) bool { return !m.punctual(r) }):
		return errors.New("came in time but has no decision")
	case d == nil || m.mayDiverge(t.card):
		return nil
	}
	for i, r := range t.records {
		rows, differs := l.Diverted(t.records[i:i+1], tooLate, conflicts), *r.Event != *d.record.Event
		if r == d.record && rows > 0 || m.punctual(r) && differs != (rows > 0) {
			return fmt.Errorf("has a decision on %s, and %s is in %d side outputs", d.record, r, rows)
		}
	}
	return nil
}

func (m *model) Books() string {
	return m.Describe(func(d *decision) string { return fmt.Sprint(d.record, " ", d.text) })
}
