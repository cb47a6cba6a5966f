package purchases

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"
	"time"

	"tidemark.dev/tidemark/runtime/sink"
)

// The outputs, in the order in which a sink is given them.
const (
	results = iota
	tooLate
	conflicts
	invalid
	verdicts
)

// ledger is what one sink holds.
type ledger struct {
	// results holds the latest row of each window and group, and keys their order of appearance.
	results map[string]*result
	keys    []string
	// diverted holds the row of each record in each side output.
	diverted map[diversion]string
	tallies  map[string]tally
}

type diversion struct {
	output int
	record *record
}

type revisionOf struct {
	key      string
	revision int64
}

type result struct {
	Start      time.Time         `json:"window_start"`
	End        time.Time         `json:"window_end"`
	Dimensions map[string]string `json:"dimensions"`
	Revenue    string            `json:"revenue"`
	Count      int               `json:"event_count"`
	Revision   int64             `json:"revision"`
	State      string            `json:"result_state"`
	holds      set
	generation int64
}

func (r *result) final() bool { return r.State == "FINAL" }

func parseAmount(text string) (set, error) {
	whole, fraction, _ := strings.Cut(text, ".")
	return strconv.ParseUint(whole+fraction+strings.Repeat("0", max(0, 9-len(fraction))), 10, 64)
}

// twoSinks reports whether one sink can have been ahead of another when a generation ended.
func (m *model) twoSinks() bool { return m.history.Sinks > 1 || m.history.SinkAdded }

// mayRepeatFinal reports whether a sink that was ahead can be given the same FINAL again, with the one that was behind.
func (m *model) mayRepeatFinal() bool { return m.history.Carried && m.twoSinks() }

func (m *model) Observe(to int, generation int64, row sink.Row) error {
	l := &m.sinks[to]
	if l.results == nil {
		l.results, l.diverted, l.tallies = map[string]*result{}, map[diversion]string{}, map[string]tally{}
	}
	var err error
	switch row.Output {
	case results:
		err = m.observeResult(l, generation, row)
	case verdicts:
		err = m.observeTally(l, row)
	default:
		err = m.observeSide(l, row)
	}
	if err != nil {
		return fmt.Errorf("%w; sink %d took %.400s", err, to, row.Value)
	}
	return nil
}

func (m *model) observeResult(l *ledger, generation int64, row sink.Row) (err error) {
	key, now := string(row.Key), &result{generation: generation}
	if err := json.Unmarshal(row.Value, now); err != nil {
		return err
	}
	if now.holds, err = parseAmount(now.Revenue); err != nil {
		return err
	}
	if err := m.checkContent(now); err != nil {
		return err
	}
	if content, seen := m.published[revisionOf{key, now.Revision}]; seen && content != string(row.Value) {
		return fmt.Errorf("the revision has changed its content from %s", content)
	}
	m.published[revisionOf{key, now.Revision}] = string(row.Value)

	before := l.results[key]
	if before == nil {
		l.keys = append(l.keys, key)
	} else if err := m.checkSuccession(before, now); err != nil {
		return fmt.Errorf("%w, after %+v", err, *before)
	}
	l.results[key] = now
	return nil
}

func (m *model) checkContent(r *result) error {
	if bits.OnesCount64(r.holds) != r.Count || bits.Len64(r.holds) > len(m.purchases) {
		return errors.New("the revenue is not that of so many different purchases")
	}
	for _, p := range m.purchases {
		if r.holds&p.amount == 0 {
			continue
		}
		belongs := r.Start.UnixMilli() <= p.time && p.time < r.End.UnixMilli()
		for name, value := range r.Dimensions {
			belongs = belongs && p.fields[name] == value
		}
		if !belongs {
			return fmt.Errorf("%s belongs in another row", p.id)
		}
	}
	return nil
}

func (m *model) checkSuccession(before, now *result) error {
	dropped := before.holds &^ now.holds
	switch sameGeneration := before.generation == now.generation; {
	case now.Revision <= before.Revision:
		return errors.New("the revision has not grown")
	case before.final() && m.mayRepeatFinal() && now.final() && now.holds == before.holds && !sameGeneration:
		return nil
	case before.final():
		return errors.New("a FINAL window has changed")
	case sameGeneration && dropped != 0:
		return errors.New("purchases have left the sum")
	case sameGeneration || m.reshaped:
		return nil
	}
	for _, p := range m.purchases {
		if dropped&p.amount != 0 && bits.OnesCount64(*p.rivals) == 1 && slices.ContainsFunc(p.records, func(r *record) bool { return r.BeforeEdits && m.punctual(r) }) {
			return fmt.Errorf("a generation has published before it had caught up with %s", p.id)
		}
	}
	return nil
}

// mayRepeatAsLate reports whether a replay can fail to learn that an event is already in a FINAL window: what the
// merger knew is gone, or it knew it for other shards, or only one sink had it.
func (m *model) mayRepeatAsLate() bool {
	return m.history.Amnesia || m.reshaped || m.history.Forked && m.twoSinks()
}

// punctual reports whether a record's window must be open when it is read.
func (m *model) punctual(r *record) bool { return !r.Lost && !m.mayBeLate(r, r.purchase.time) }

func (m *model) observeSide(l *ledger, row sink.Row) error {
	var side struct {
		Topic, Amount string
		Partition     int
		Offset        int64
		ID            string `json:"event_id"`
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
	amount, _ := parseAmount(side.Amount) // What is no amount matches no purchase.
	switch p := r.purchase; {
	case r.invalid != (row.Output == invalid):
		return errors.New("the record belongs in another output")
	case r.invalid:
	case p == nil || p.id != side.ID || p.amount != amount:
		return errors.New("that is not what the record holds")
	case row.Output == conflicts && *p.rivals == p.amount:
		return errors.New("no other purchase has this ID")
	case row.Output == tooLate && m.punctual(r) && !m.mayRepeatAsLate():
		return errors.New("the record came in time")
	}
	// A replay writes side outputs again, under the same key; so does a generation for the sink that was behind.
	key, repeated := l.diverted[diversion{row.Output, r}]
	if repeated && !m.history.Forked && !m.mayRepeatFinal() {
		return errors.New("the row has been written twice")
	} else if repeated && key != string(row.Key) && !m.reshaped {
		return fmt.Errorf("the row's key has changed from %s", key)
	}
	l.diverted[diversion{row.Output, r}] = string(row.Key)
	return nil
}
