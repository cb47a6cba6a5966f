package demo

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/revenue"
)

// result is what is known of one hour.
type result struct {
	cents, events int64
	state         string
}

func (r result) String() string {
	if r.state == "" {
		return "nothing"
	}
	return fmt.Sprintf("%s from %d purchases, %s", dollars(r.cents), r.events, r.state)
}

// books are the outcome of a day, by the pipeline's account or by the recount's.
type books struct {
	// hours are keyed by their starts, in UTC.
	hours    map[time.Time]result
	counters control.Counters
	// The side outputs have this many rows.
	tooLate, conflicts, invalid int64
}

// recount goes through all the records at once, in the plainest way, with none of the runtime's logic.
func recount(records []*kgo.Record) books {
	type event struct {
		ID     string      `json:"event_id"`
		Time   time.Time   `json:"event_time"`
		User   string      `json:"user_id"`
		Amount json.Number `json:"amount"`
	}
	b, first := books{hours: map[time.Time]result{}}, map[string]event{}
	c, closing := &b.counters, records[len(records)-1].Timestamp
	for _, record := range records {
		c.Records++
		var e event
		err := json.Unmarshal(record.Value, &e)
		amount, exact := cents(e.Amount.String())
		original, seen := first[e.ID]
		start := e.Time.UTC().Truncate(time.Hour)
		end := start.Add(time.Hour)
		switch {
		case err != nil || !exact || e.Time.Sub(record.Timestamp) > time.Hour:
			c.Invalid++
			continue
		case seen && e == original:
			c.Duplicates++
			continue
		case seen:
			c.Conflicts++
			continue
		}
		first[e.ID] = e
		if record.Timestamp.After(end.Add(lateness)) {
			c.TooLate++
			continue
		}
		c.Counted++
		hour := result{b.hours[start].cents + amount, b.hours[start].events + 1, revenue.Early}
		if closing.After(end.Add(lateness)) {
			hour.state = revenue.Final
		} else if closing.After(end) {
			hour.state = revenue.OnTime
		}
		b.hours[start] = hour
	}
	b.tooLate, b.conflicts, b.invalid = c.TooLate, c.Conflicts, c.Invalid
	return b
}

// cents reads a decimal, and reports whether it is a whole number of cents.
func cents(decimal string) (int64, bool) {
	r, ok := new(big.Rat).SetString(decimal)
	if !ok || !r.Mul(r, big.NewRat(100, 1)).IsInt() {
		return 0, false
	}
	return r.Num().Int64(), r.Num().IsInt64()
}

// differences lists where a pipeline's books depart from the recount's.
func (b books) differences(want books) []string {
	var lines []string
	all := maps.Clone(want.hours)
	maps.Copy(all, b.hours)
	for _, start := range slices.SortedFunc(maps.Keys(all), time.Time.Compare) {
		if b.hours[start] != want.hours[start] {
			lines = append(lines, fmt.Sprintf("%s has %s; the recount has %s", start.Format("Jan 2 15:04"), b.hours[start], want.hours[start]))
		}
	}
	if b.counters != want.counters {
		lines = append(lines, fmt.Sprintf("the counters are %+v; the recount has %+v", b.counters, want.counters))
	}
	if b.tooLate != want.tooLate || b.conflicts != want.conflicts || b.invalid != want.invalid {
		lines = append(lines, fmt.Sprintf("too-late, conflicts and invalid have %d, %d and %d rows; the recount has %d, %d and %d",
			b.tooLate, b.conflicts, b.invalid, want.tooLate, want.conflicts, want.invalid))
	}
	return lines
}
