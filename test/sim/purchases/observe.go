package purchases

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/test/sim/oracle"
)

// The outputs, in the order in which a sink is given them.
const (
	results = iota
	tooLate
	conflicts
	invalid
	verdicts
)

type ledger = oracle.Ledger[purchase, *result]

type result struct {
	oracle.Window
	Dimensions map[string]string `json:"dimensions"`
	Revenue    string            `json:"revenue"`
	Count      int               `json:"event_count"`
	holds      set
}

func parseAmount(text string) (set, error) {
	whole, fraction, _ := strings.Cut(text, ".")
	return strconv.ParseUint(whole+fraction+strings.Repeat("0", max(0, 9-len(fraction))), 10, 64)
}

func (m *model) Observe(to int, generation int64, row sink.Row) error {
	switch row.Output {
	case results:
		return oracle.Took(m.observeResult(to, generation, row), to, row)
	case verdicts:
		return oracle.Took(m.observeTally(m.tallies[to], row), to, row)
	}
	return oracle.Took(m.observeSide(to, row), to, row)
}

func (m *model) observeResult(to int, generation int64, row sink.Row) (err error) {
	now := &result{Window: oracle.Window{Generation: generation}}
	if err := json.Unmarshal(row.Value, now); err != nil {
		return err
	}
	if now.holds, err = parseAmount(now.Revenue); err != nil {
		return err
	}
	if err := m.checkContent(now); err != nil {
		return err
	}
	return m.Revise(to, string(row.Key), row, now, m.checkSuccession)
}

func (m *model) checkContent(r *result) error {
	if bits.OnesCount64(r.holds) != r.Count || bits.Len64(r.holds) > len(m.purchases) {
		return errors.New("the revenue is not that of so many different purchases")
	}
	for _, p := range m.purchases {
		if r.holds&p.amount == 0 {
			continue
		}
		belongs := r.Covers(p.time)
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
	switch sameGeneration := before.Generation == now.Generation; {
	case before.Final():
		return m.AfterFinal(before.Window, now.Window, now.holds == before.holds)
	case sameGeneration && dropped != 0:
		return errors.New("purchases have left the sum")
	case sameGeneration || m.History.Reshaped:
		return nil
	}
	for _, p := range m.purchases {
		if dropped&p.amount != 0 && bits.OnesCount64(*p.rivals) == 1 && slices.ContainsFunc(p.records, func(r *record) bool { return r.BeforeEdits && m.punctual(r) }) {
			return fmt.Errorf("a generation has published before it had caught up with %s", p.id)
		}
	}
	return nil
}

// punctual reports whether a record's window must be open when it is read.
func (m *model) punctual(r *record) bool { return !r.Lost && !m.MayBeLate(r, r.Event.time) }

func (m *model) observeSide(to int, row sink.Row) error {
	var side struct {
		ID     string `json:"event_id"`
		Amount string
	}
	return m.ObserveSide(to, row, invalid, &side, func(r *record) error {
		amount, _ := parseAmount(side.Amount) // What is no amount matches no purchase.
		switch p := r.Event; {
		case r.Invalid:
		case p.id != side.ID || p.amount != amount:
			return errors.New("that is not what the record holds")
		case row.Output == conflicts && *p.rivals == p.amount:
			return errors.New("no other purchase has this ID")
		case row.Output == tooLate && m.punctual(r) && !m.History.MayForget():
			return errors.New("the record came in time")
		}
		return nil
	})
}
