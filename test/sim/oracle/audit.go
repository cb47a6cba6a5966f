package oracle

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tidemark.dev/tidemark/runtime/control"
)

// Sides numbers a workload's side outputs. One that it lacks is 0.
type Sides struct{ TooLate, Conflicts, Invalid int }

// AuditSinks checks the counters, and each sink that has been there from the start: one that was added has only what
// came after. results checks a sink's results, and returns how many events are counted in them.
func (b *Base[E, R]) AuditSinks(c control.Counters, sides Sides, results func(*Ledger[E, R]) (counted int64, err error)) error {
	if err := b.auditCounters(c, sides); err != nil {
		return fmt.Errorf("%w: %+v", err, c)
	}
	for i := range b.History.Sinks {
		l := &b.Sinks[i]
		if b.History.Forked && b.History.TwoSinks() {
			l = b.merged()
		}
		counted, err := results(l)
		if err == nil {
			err = b.auditSides(l, c, sides, counted)
		}
		if err != nil {
			return fmt.Errorf("sink %d: %w", i, err)
		}
	}
	return nil
}

// merged returns what the sinks hold between them. A restore or a reset closes what any sink has as FINAL, so the
// one that was behind never gets those windows.
func (b *Base[E, R]) merged() *Ledger[E, R] {
	all := newLedger[E, R]()
	for _, l := range b.Sinks {
		for key, row := range l.Results {
			if other, found := all.Results[key]; !found || row.Order() > other.Order() {
				all.Results[key] = row
			}
		}
		maps.Copy(all.diverted, l.diverted)
	}
	return &all
}

func (b *Base[E, R]) auditCounters(c control.Counters, sides Sides) error {
	copies := c.Counted + c.Duplicates + c.TooLate
	if sides.Conflicts != 0 {
		copies += c.Conflicts
	}
	if c.Records != copies+c.Invalid+c.Filtered {
		return errors.New("the counters do not add up")
	}
	for _, kind := range []struct {
		name    string
		counted int64
		is      func(*Record[E]) bool
	}{
		{"copies of events", copies, func(r *Record[E]) bool { return r.Event != nil }},
		{"invalid records", c.Invalid, func(r *Record[E]) bool { return r.Invalid }},
		{"records to filter", c.Filtered, func(r *Record[E]) bool { return !r.Invalid && r.Event == nil }},
	} {
		var least, most int64
		for _, r := range b.Records {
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

func (b *Base[E, R]) auditSides(l *Ledger[E, R], c control.Counters, sides Sides, counted int64) error {
	for i, r := range b.Records {
		if rows := l.Diverted(b.Records[i:i+1], sides.TooLate, sides.Conflicts, sides.Invalid); rows > 1 && !b.History.Forked || r.Invalid && !r.Lost && rows == 0 {
			return fmt.Errorf("%s is in %d side outputs", r, rows)
		}
	}
	// After a fork the counters describe the replay, in which a record may have had another verdict.
	found := [...]int64{counted, l.Diverted(b.Records, sides.TooLate), l.Diverted(b.Records, sides.Conflicts), l.Diverted(b.Records, sides.Invalid)}
	if !b.History.Forked && found != [...]int64{c.Counted, c.TooLate, c.Conflicts, c.Invalid} {
		return fmt.Errorf("it holds %v counted, too late, conflicting and invalid records, but the counters are %+v", found, c)
	}
	return nil
}

// Describe lists the first sink's side outputs, and those of its results that describe has words for.
func (b *Base[E, R]) Describe(describe func(R) string) string {
	var lines []string
	for key, row := range b.Sinks[0].Results {
		if text := describe(row); text != "" {
			lines = append(lines, key+": "+text)
		}
	}
	for d, key := range b.Sinks[0].diverted {
		lines = append(lines, fmt.Sprintf("output %d: %s", d.output, key))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}
