package posts

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/test/sim/oracle"
)

// The outputs, in the order in which a sink is given them.
const (
	results = iota
	tooLate
	invalid
)

// ledger has the lists by the ends of their windows.
type ledger = oracle.Ledger[post, *list]

type list struct {
	oracle.Window
	Top []entry `json:"top"`
}

type entry struct {
	Key   string `json:"key"`
	Count int    `json:"count"`
}

func (l *list) holds(p *post) bool {
	return slices.ContainsFunc(l.Top, func(e entry) bool { return e.Key == p.id })
}

// punctual reports whether a record's slide must be open when it is read.
func (m *model) punctual(r *record) bool {
	return !r.Lost && !m.MayBeLate(r, r.Event.time) && !m.History.MayForget()
}

func (m *model) Observe(to int, generation int64, row sink.Row) error {
	if row.Output == results {
		return oracle.Took(m.observeList(to, generation, row), to, row)
	}
	return oracle.Took(m.observeSide(to, row), to, row)
}

func (m *model) observeList(to int, generation int64, row sink.Row) error {
	now := &list{Window: oracle.Window{Generation: generation}}
	if err := json.Unmarshal(row.Value, now); err != nil {
		return err
	}
	if err := m.checkContent(now); err != nil {
		return err
	}
	return m.Revise(to, fmt.Sprint(now.End.UnixMilli()), row, now, m.checkSuccession)
}

// checkContent ranks the posts that a list names, and expects the same list.
func (m *model) checkContent(l *list) error {
	counts := map[string]int{}
	for _, p := range m.posts {
		if l.holds(p) && l.Covers(p.time) {
			for _, key := range append(slices.Clip(p.shared), p.id) {
				counts[key]++
			}
		}
	}
	var want []entry
	for key, count := range counts {
		want = append(want, entry{key, count})
	}
	slices.SortFunc(want, func(a, b entry) int { return cmp.Or(b.Count-a.Count, cmp.Compare(a.Key, b.Key)) })
	if !slices.Equal(l.Top, want) {
		return fmt.Errorf("the window's posts in the list make %v", want)
	}
	return nil
}

func (m *model) checkSuccession(before, now *list) error {
	switch sameGeneration := before.Generation == now.Generation; {
	case before.Final():
		return m.AfterFinal(before.Window, now.Window, slices.Equal(before.Top, now.Top))
	case sameGeneration && !now.Final() && slices.Equal(before.Top, now.Top):
		return errors.New("the estimate says nothing new")
	case sameGeneration && slices.ContainsFunc(m.posts, func(p *post) bool { return before.holds(p) && !now.holds(p) }):
		return errors.New("posts have left the list")
	}
	return nil
}

func (m *model) observeSide(to int, row sink.Row) error {
	var side struct{ Keys []string }
	return m.ObserveSide(to, row, invalid, &side, func(r *record) error {
		switch {
		case r.Invalid:
		case !slices.Equal(side.Keys, append(slices.Clip(r.Event.shared), r.Event.id)):
			return errors.New("that is not what the record holds")
		case m.punctual(r):
			return errors.New("the record came in time")
		}
		return nil
	})
}
