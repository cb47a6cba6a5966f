package purchases

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"tidemark.dev/tidemark/runtime/control"
)

// Audit checks each sink that has been there from the start. One that was added has only what came after.
func (m *model) Audit(counters control.Counters) error {
	if err := m.auditCounters(counters); err != nil {
		return fmt.Errorf("%w: %+v", err, counters)
	}
	for i := range m.history.Sinks {
		l := &m.sinks[i]
		if m.history.Forked && m.twoSinks() {
			l = m.merged()
		}
		if err := m.auditSink(l, counters); err != nil {
			return fmt.Errorf("sink %d: %w", i, err)
		}
	}
	return nil
}

// merged returns what the sinks hold between them. A restore or a reset closes what any sink has as FINAL, so the
// one that was behind never gets those windows.
func (m *model) merged() *ledger {
	all := &ledger{results: map[string]*result{}, diverted: map[diversion]string{}}
	for _, l := range m.sinks {
		for _, key := range l.keys {
			row, other := l.results[key], all.results[key]
			if other == nil {
				all.keys = append(all.keys, key)
			}
			if other == nil || row.Revision > other.Revision {
				all.results[key] = row
			}
		}
		for d, key := range l.diverted {
			all.diverted[d] = key
		}
	}
	return all
}

func (m *model) auditCounters(c control.Counters) error {
	if c.Records != c.Counted+c.Duplicates+c.Conflicts+c.TooLate+c.Invalid+c.Filtered {
		return fmt.Errorf("the counters do not add up")
	}
	for _, kind := range []struct {
		name    string
		counted int64
		is      func(*record) bool
	}{
		{"records", c.Records, func(*record) bool { return true }},
		{"invalid records", c.Invalid, func(r *record) bool { return r.invalid }},
		{"tombstones", c.Filtered, func(r *record) bool { return !r.invalid && r.purchase == nil }},
	} {
		var least, most int64
		for _, r := range m.records {
			if kind.is(r) {
				if most++; !r.Lost {
					least++
				}
			}
		}
		if kind.counted < least || kind.counted > most {
			return fmt.Errorf("there are %d to %d %s", least, most, kind.name)
		}
	}
	return nil
}

func (m *model) auditSink(l *ledger, counters control.Counters) error {
	var counted set
	for _, key := range l.keys {
		row := l.results[key]
		if open := !row.final() && row.Start.UnixMilli() <= m.latest; open && m.history.Amnesia {
			continue // Nothing else knew of the row, and the replay has found its events too late.
		} else if open {
			return fmt.Errorf("%s is not FINAL", key)
		}
		if counted&row.holds != 0 {
			return fmt.Errorf("%s holds a purchase that another row holds too", key)
		}
		counted |= row.holds
	}
	var rows [invalid + 1]int64
	var diverted [invalid + 1]set
	for _, r := range m.records {
		outputs := 0
		for output := tooLate; output <= invalid; output++ {
			if _, found := l.diverted[diversion{output, r}]; found {
				rows[output], outputs = rows[output]+1, outputs+1
				if r.purchase != nil {
					diverted[output] |= r.purchase.amount
				}
			}
		}
		if outputs > 1 && !m.history.Forked || r.invalid && !r.Lost && outputs == 0 {
			return fmt.Errorf("%s/%d/%d is in %d side outputs", r.Topic, r.Partition, r.Offset, outputs)
		}
	}
	for _, p := range m.purchases {
		if err := m.auditPurchase(l, p, counted, diverted[tooLate], diverted[conflicts]); err != nil {
			return fmt.Errorf("%s of %d billionths %w", p.id, p.amount, err)
		}
	}
	// After a fork the counters describe the replay, in which a record may have had another verdict.
	if m.history.Forked {
		return nil
	}
	found := [...]int64{int64(bits.OnesCount64(counted)), rows[tooLate], rows[conflicts], rows[invalid]}
	if found != [...]int64{counters.Counted, counters.TooLate, counters.Conflicts, counters.Invalid} {
		return fmt.Errorf("it holds %v counted, too late, conflicting and invalid records, but the counters are %+v", found, counters)
	}
	return l.auditTallies(counters)
}

// auditPurchase checks that a recount would find the purchase in the results or among the late ones, once.
func (m *model) auditPurchase(l *ledger, p *purchase, counted, late, conflicting set) error {
	read := slices.ContainsFunc(p.records, func(r *record) bool { return !r.Lost })
	fates := bits.OnesCount64(counted & p.amount)
	for _, r := range p.records {
		for _, output := range []int{tooLate, conflicts} {
			if _, found := l.diverted[diversion{output, r}]; found {
				fates++
			}
		}
	}
	remembered := !slices.ContainsFunc(m.rules, func(r rules) bool { return r.retention != longRetention })
	switch {
	case bits.OnesCount64(counted&*p.rivals) > 1:
		return fmt.Errorf("is counted beside another with its ID")
	case read && (fates == 0 || (counted|late)&*p.rivals == 0):
		return fmt.Errorf("is lost")
	case counted&*p.rivals == 0 && slices.ContainsFunc(p.records, m.punctual):
		return fmt.Errorf("came in time but is not counted")
	case m.history.Forked:
		return nil // The replay may have given a record another verdict.
	case fates > len(p.records):
		return fmt.Errorf("has %d verdicts for %d records", fates, len(p.records))
	case remembered && conflicting&p.amount == 0 && fates > 1:
		return fmt.Errorf("has a retry that was not taken for a duplicate")
	}
	return nil
}

func (m *model) Books() string {
	var lines []string
	l := &m.sinks[0]
	for key, row := range l.results {
		if row.final() {
			lines = append(lines, fmt.Sprintf("%s: %s from %d events", key, row.Revenue, row.Count))
		}
	}
	for d, key := range l.diverted {
		lines = append(lines, fmt.Sprintf("output %d: %s", d.output, key))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}
