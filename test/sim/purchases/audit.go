package purchases

import (
	"fmt"
	"maps"
	"math/bits"
	"slices"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/test/sim/oracle"
)

func (m *model) Audit(counters control.Counters) error {
	err := m.AuditSinks(counters, oracle.Sides{TooLate: tooLate, Conflicts: conflicts, Invalid: invalid}, m.auditResults)
	for i := 0; i < m.History.Sinks && err == nil && !m.History.Forked; i++ {
		err = auditTallies(m.tallies[i], counters)
	}
	return err
}

func (m *model) auditResults(l *ledger) (int64, error) {
	var counted set
	for _, key := range slices.Sorted(maps.Keys(l.Results)) {
		row := l.Results[key]
		if open := !row.Final() && row.Start.UnixMilli() <= m.latest; open && m.History.Amnesia {
			continue // Nothing else knew of the row, and the replay has found its events too late.
		} else if open {
			return 0, fmt.Errorf("%s is not FINAL", key)
		}
		if counted&row.holds != 0 {
			return 0, fmt.Errorf("%s holds a purchase that another row holds too", key)
		}
		counted |= row.holds
	}
	var late set
	for _, p := range m.purchases {
		if l.Diverted(p.records, tooLate) > 0 {
			late |= p.amount
		}
	}
	for _, p := range m.purchases {
		if err := m.auditPurchase(l, p, counted, late); err != nil {
			return 0, fmt.Errorf("%s of %d billionths %w", p.id, p.amount, err)
		}
	}
	return int64(bits.OnesCount64(counted)), nil
}

// auditPurchase checks that a recount would find the purchase in the results or among the late ones, once.
func (m *model) auditPurchase(l *ledger, p *purchase, counted, late set) error {
	fates := bits.OnesCount64(counted&p.amount) + int(l.Diverted(p.records, tooLate, conflicts))
	remembered := !slices.ContainsFunc(m.rules, func(r rules) bool { return r.retention != oracle.Forever })
	switch {
	case bits.OnesCount64(counted&*p.rivals) > 1:
		return fmt.Errorf("is counted beside another with its ID")
	case oracle.AnyRead(p.records) && (fates == 0 || (counted|late)&*p.rivals == 0):
		return fmt.Errorf("is lost")
	case counted&*p.rivals == 0 && slices.ContainsFunc(p.records, m.punctual):
		return fmt.Errorf("came in time but is not counted")
	case m.History.Forked:
		return nil // The replay may have given a record another verdict.
	case fates > len(p.records):
		return fmt.Errorf("has %d verdicts for %d records", fates, len(p.records))
	case remembered && l.Diverted(p.records, conflicts) == 0 && fates > 1:
		return fmt.Errorf("has a retry that was not taken for a duplicate")
	}
	return nil
}

func (m *model) Books() string {
	return m.Describe(func(row *result) string {
		if !row.Final() {
			return ""
		}
		return fmt.Sprintf("%s from %d events", row.Revenue, row.Count)
	})
}
