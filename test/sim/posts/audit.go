package posts

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/test/sim/oracle"
)

func (m *model) Audit(counters control.Counters) error {
	return m.AuditSinks(counters, oracle.Sides{TooLate: tooLate, Invalid: invalid}, m.auditLists)
}

func (m *model) auditLists(l *ledger) (posts int64, _ error) {
	for _, key := range slices.Sorted(maps.Keys(l.Results)) {
		// An estimate stays if nothing else knew of it, or if no window of the present shape ends with it.
		row := l.Results[key]
		if end := row.End.UnixMilli(); !row.Final() && end <= m.latest+m.current().size && end%m.current().slide == 0 && !m.History.Amnesia && !m.History.Reshaped {
			return 0, fmt.Errorf("the window that ends at %d is not FINAL", end)
		}
	}
	for _, p := range m.posts {
		counted, err := m.auditPost(l, p)
		if err != nil {
			return 0, fmt.Errorf("%s at %d %w", p.id, p.time, err)
		} else if counted {
			posts++
		}
	}
	return posts, nil
}

// auditPost checks that a post is in every window that covers it, or in none and among the late ones.
func (m *model) auditPost(l *ledger, p *post) (counted bool, err error) {
	in, late, window := int64(0), int(l.Diverted(p.records, tooLate)), m.current()
	for _, row := range l.Results {
		if row.Final() && row.holds(p) {
			in++
		}
	}
	everywhere := in == window.size/window.slide
	switch {
	case in == 0 && late == 0 && oracle.AnyRead(p.records):
		err = errors.New("is lost")
	case !everywhere && slices.ContainsFunc(p.records, m.punctual):
		err = fmt.Errorf("came in time but is in %d FINAL lists", in)
	case m.History.Forked: // The replay may have given a record another verdict.
	case in > 0 && !everywhere:
		err = fmt.Errorf("is in only %d FINAL lists", in)
	case in > 0 && late == len(p.records):
		err = errors.New("is both counted and too late")
	}
	return in > 0, err
}

func (m *model) Books() string {
	return m.Describe(func(row *list) string {
		if !row.Final() || len(row.Top) == 0 {
			return ""
		}
		return fmt.Sprint(row.Top)
	})
}
