package posts

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"tidemark.dev/tidemark/runtime/sink"
)

// The outputs, in the order in which a sink is given them.
const (
	results = iota
	tooLate
	invalid
)

// ledger is what one sink holds.
type ledger struct {
	// lists holds the latest row of each window, by its end.
	lists map[int64]*list
	// diverted holds the key of each record's row in a side output.
	diverted map[*record]string
}

type list struct {
	Start    time.Time `json:"window_start"`
	End      time.Time `json:"window_end"`
	Top      []entry   `json:"top"`
	Revision int64     `json:"revision"`
	State    string    `json:"result_state"`

	generation int64
}

type entry struct {
	Key   string `json:"key"`
	Count int    `json:"count"`
}

func (l *list) final() bool { return l.State == "FINAL" }

func (l *list) covers(p *post) bool {
	return l.Start.UnixMilli() <= p.time && p.time < l.End.UnixMilli()
}

func (l *list) holds(p *post) bool {
	return slices.ContainsFunc(l.Top, func(e entry) bool { return e.Key == p.id })
}

// twoSinks reports whether one sink can have been ahead of another when a generation ended.
func (m *model) twoSinks() bool { return m.history.Sinks > 1 || m.history.SinkAdded }

// mayRepeat reports whether a sink that was ahead can be given the same row again, with the one that was behind.
func (m *model) mayRepeat() bool { return m.history.Carried && m.twoSinks() }

// mayRepeatAsLate reports whether a replay can fail to learn that a post is already in a FINAL list: what the merger
// knew is gone, or it knew it for other shards, or only one sink had it.
func (m *model) mayRepeatAsLate() bool {
	return m.history.Amnesia || m.reshaped() || m.history.Forked && m.twoSinks()
}

// punctual reports whether a record's slide must be open when it is read.
func (m *model) punctual(r *record) bool {
	return !r.Lost && !m.mayBeLate(r, r.post.time) && !m.mayRepeatAsLate()
}

func (m *model) Observe(to int, generation int64, row sink.Row) (err error) {
	l := &m.sinks[to]
	if l.lists == nil {
		l.lists, l.diverted = map[int64]*list{}, map[*record]string{}
	}
	if row.Output == results {
		err = m.observeList(l, generation, row)
	} else {
		err = m.observeSide(l, row)
	}
	if err != nil {
		return fmt.Errorf("%w; sink %d took %.600s", err, to, row.Value)
	}
	return nil
}

func (m *model) observeList(l *ledger, generation int64, row sink.Row) error {
	now := &list{generation: generation}
	if err := json.Unmarshal(row.Value, now); err != nil {
		return err
	}
	if err := m.checkContent(now); err != nil {
		return err
	}
	end := now.End.UnixMilli()
	if content, seen := m.published[[2]int64{end, now.Revision}]; seen && content != string(row.Value) {
		return fmt.Errorf("the revision has changed its content from %s", content)
	}
	m.published[[2]int64{end, now.Revision}] = string(row.Value)
	if before := l.lists[end]; before != nil {
		if err := m.checkSuccession(before, now); err != nil {
			return fmt.Errorf("%w, after %+v", err, *before)
		}
	}
	l.lists[end] = now
	return nil
}

// checkContent ranks the posts that a list names, and expects the same list.
func (m *model) checkContent(l *list) error {
	counts := map[string]int{}
	for _, p := range m.posts {
		if l.holds(p) && l.covers(p) {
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
	switch sameGeneration := before.generation == now.generation; {
	case now.Revision <= before.Revision:
		return errors.New("the revision has not grown")
	case before.final() && m.mayRepeat() && now.final() && slices.Equal(before.Top, now.Top) && !sameGeneration:
		return nil
	case before.final():
		return errors.New("a FINAL list has changed")
	case sameGeneration && !now.final() && slices.Equal(before.Top, now.Top):
		return errors.New("the estimate says nothing new")
	case sameGeneration && slices.ContainsFunc(m.posts, func(p *post) bool { return before.holds(p) && !now.holds(p) }):
		return errors.New("posts have left the list")
	}
	return nil
}

func (m *model) observeSide(l *ledger, row sink.Row) error {
	var side struct {
		Topic     string
		Partition int
		Offset    int64
		Keys      []string
	}
	if err := json.Unmarshal(row.Value, &side); err != nil {
		return err
	}
	i := slices.IndexFunc(m.records, func(r *record) bool {
		return r.Topic == side.Topic && r.Partition == side.Partition && r.Offset == side.Offset
	})
	if i < 0 {
		return errors.New("there is no such record")
	}
	r := m.records[i]
	switch {
	case r.invalid != (row.Output == invalid):
		return errors.New("the record belongs in another output")
	case r.invalid:
	case r.post == nil || !slices.Equal(side.Keys, append(slices.Clip(r.post.shared), r.post.id)):
		return errors.New("that is not what the record holds")
	case m.punctual(r):
		return errors.New("the record came in time")
	}
	// A replay writes side outputs again, under the same key; so does a generation for the sink that was behind.
	if key, repeated := l.diverted[r]; repeated && !m.history.Forked && !m.mayRepeat() {
		return errors.New("the row has been written twice")
	} else if repeated && key != string(row.Key) {
		return fmt.Errorf("the row's key has changed from %s", key)
	}
	l.diverted[r] = string(row.Key)
	return nil
}
