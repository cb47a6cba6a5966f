package posts

import (
	"errors"
	"fmt"
	"maps"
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
	all := &ledger{lists: map[int64]*list{}, diverted: map[*record]string{}}
	for _, l := range m.sinks {
		for end, row := range l.lists {
			if other := all.lists[end]; other == nil || row.Revision > other.Revision {
				all.lists[end] = row
			}
		}
		maps.Copy(all.diverted, l.diverted)
	}
	return all
}

func (m *model) auditCounters(c control.Counters) error {
	if c.Records != c.Counted+c.Duplicates+c.TooLate+c.Invalid+c.Filtered {
		return errors.New("the counters do not add up")
	}
	for _, kind := range []struct {
		name    string
		counted int64
		is      func(*record) bool
	}{
		{"copies of posts", c.Counted + c.Duplicates + c.TooLate, func(r *record) bool { return r.post != nil }},
		{"invalid records", c.Invalid, func(r *record) bool { return r.invalid }},
		{"records without keys", c.Filtered, func(r *record) bool { return !r.invalid && r.post == nil }},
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
	for _, end := range slices.Sorted(maps.Keys(l.lists)) {
		// An estimate stays if nothing else knew of it, or if no window of the present shape ends with it.
		row := l.lists[end]
		if !row.final() && end <= m.latest+m.current().size && end%m.current().slide == 0 && !m.history.Amnesia && !m.reshaped() {
			return fmt.Errorf("the window that ends at %d is not FINAL", end)
		}
	}
	var found control.Counters
	for _, r := range m.records {
		switch _, diverted := l.diverted[r]; {
		case diverted && r.invalid:
			found.Invalid++
		case diverted:
			found.TooLate++
		case r.invalid && !r.Lost:
			return fmt.Errorf("%s/%d/%d is not in the invalid output", r.Topic, r.Partition, r.Offset)
		}
	}
	for _, p := range m.posts {
		counted, err := m.auditPost(l, p)
		if err != nil {
			return fmt.Errorf("%s at %d %w", p.id, p.time, err)
		} else if counted {
			found.Counted++
		}
	}
	// After a fork the counters describe the replay, in which a record may have had another verdict.
	if !m.history.Forked && [...]int64{found.Counted, found.TooLate, found.Invalid} != [...]int64{counters.Counted, counters.TooLate, counters.Invalid} {
		return fmt.Errorf("it holds %+v, but the counters are %+v", found, counters)
	}
	return nil
}

// auditPost checks that a post is in every window that covers it, or in none and among the late ones.
func (m *model) auditPost(l *ledger, p *post) (counted bool, err error) {
	in, late, window := int64(0), 0, m.current()
	for _, row := range l.lists {
		if row.final() && row.holds(p) {
			in++
		}
	}
	for _, r := range p.records {
		if _, diverted := l.diverted[r]; diverted {
			late++
		}
	}
	everywhere := in == window.size/window.slide
	switch {
	case in == 0 && late == 0 && slices.ContainsFunc(p.records, func(r *record) bool { return !r.Lost }):
		err = errors.New("is lost")
	case !everywhere && slices.ContainsFunc(p.records, m.punctual):
		err = fmt.Errorf("came in time but is in %d FINAL lists", in)
	case m.history.Forked: // The replay may have given a record another verdict.
	case in > 0 && !everywhere:
		err = fmt.Errorf("is in only %d FINAL lists", in)
	case in > 0 && late == len(p.records):
		err = errors.New("is both counted and too late")
	}
	return in > 0, err
}

func (m *model) Books() string {
	var lines []string
	for end, row := range m.sinks[0].lists {
		if row.final() && len(row.Top) > 0 {
			lines = append(lines, fmt.Sprint(end, row.Top))
		}
	}
	lines = slices.AppendSeq(lines, maps.Values(m.sinks[0].diverted))
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}
