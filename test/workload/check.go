package workload

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"time"
)

const final = "FINAL"

// Result is one revision of one window.
type Result struct {
	WindowStart time.Time         `json:"window_start"`
	Dimensions  map[string]string `json:"dimensions"`
	Revenue     json.Number       `json:"revenue"`
	EventCount  int64             `json:"event_count"`
	Revision    int64             `json:"revision"`
	State       string            `json:"result_state"`
}

// Event is a purchase that was reported too late.
type Event struct {
	ID         string            `json:"event_id"`
	Time       time.Time         `json:"event_time"`
	Amount     json.Number       `json:"amount"`
	Dimensions map[string]string `json:"dimensions"`
}

// Output is what a pipeline wrote to a sink, in any order. Results may hold
// every revision or only the latest.
type Output struct {
	Results            []Result
	TooLate            []Event
	Conflicts, Invalid int
}

// Add takes one JSON row of the output called name: results, too-late, conflicts or invalid.
func (o *Output) Add(name string, row []byte) error {
	var err error
	switch name {
	case "results":
		o.Results = append(o.Results, Result{})
		err = json.Unmarshal(row, &o.Results[len(o.Results)-1])
	case "too-late":
		o.TooLate = append(o.TooLate, Event{})
		err = json.Unmarshal(row, &o.TooLate[len(o.TooLate)-1])
	case "conflicts":
		o.Conflicts++
		err = json.Unmarshal(row, &struct{}{})
	case "invalid":
		o.Invalid++
		err = json.Unmarshal(row, &struct{}{})
	default:
		return fmt.Errorf("there is no output called %q", name)
	}
	if err != nil {
		return fmt.Errorf("%s row %.200q: %w", name, row, err)
	}
	return nil
}

// Report describes an output that passed the check.
type Report struct {
	Windows, Final, TooLate, Conflicts, Invalid int
}

func (r Report) String() string {
	return fmt.Sprintf("exact: %d windows (%d FINAL), %d events too late, %d conflicts, %d invalid",
		r.Windows, r.Final, r.TooLate, r.Conflicts, r.Invalid)
}

// Check holds a finished run to conservation: every window is FINAL, and its
// revenue plus what was reported too late equals the truth, to the cent. No
// revision has two contents, FINAL revenue never changes, and the conflicts and
// invalid records are all there, once each.
func (t Truth) Check(out Output) (Report, error) {
	return t.check(out, func(time.Time) bool { return true })
}

// CheckAt is Check for a stream that has read the whole input and has reached
// the given watermark. Only the windows which that watermark has closed need be
// FINAL; the latest revision of every other must still be exact.
func (t Truth) CheckAt(out Output, watermark time.Time) (Report, error) {
	return t.check(out, func(start time.Time) bool { return !start.Add(Window + AllowedLateness).After(watermark) })
}

func (t Truth) check(out Output, closed func(start time.Time) bool) (Report, error) {
	latest, err := latestRevisions(out.Results)
	if err != nil {
		return Report{}, err
	}
	report := Report{Windows: len(latest), TooLate: len(out.TooLate), Conflicts: out.Conflicts, Invalid: out.Invalid}
	got := map[string]int64{}
	for _, key := range slices.Sorted(maps.Keys(latest)) {
		r := latest[key]
		if r.state == final {
			report.Final++
		} else if closed(r.start) {
			return Report{}, fmt.Errorf("%s: ends as %s, not FINAL", key, r.state)
		}
		got[key] = r.cents
	}
	if err := t.addTooLate(got, out.TooLate); err != nil {
		return Report{}, err
	}
	for _, windows := range []map[string]int64{t.Cents, got} {
		for _, key := range slices.Sorted(maps.Keys(windows)) {
			if got[key] != t.Cents[key] {
				return Report{}, fmt.Errorf("%s: %d cents, want %d", key, got[key], t.Cents[key])
			}
		}
	}
	if out.Conflicts != t.Conflicts {
		return Report{}, fmt.Errorf("%d conflicts, want %d", out.Conflicts, t.Conflicts)
	}
	if out.Invalid != t.Invalid {
		return Report{}, fmt.Errorf("%d invalid records, want %d", out.Invalid, t.Invalid)
	}
	return report, nil
}

func (t Truth) addTooLate(got map[string]int64, events []Event) error {
	seen := map[string]bool{}
	for _, e := range events {
		if !t.Overdue[e.ID] {
			return fmt.Errorf("event %s was within the allowed lateness but is reported too late", e.ID)
		}
		if seen[e.ID] {
			return fmt.Errorf("event %s is reported too late twice", e.ID)
		}
		seen[e.ID] = true
		amount, err := cents(e.Amount)
		if err != nil {
			return fmt.Errorf("event %s: %w", e.ID, err)
		}
		got[Key(e.Time, e.Dimensions["country"])] += amount
	}
	return nil
}

// revision is a Result in a form that compares with ==.
type revision struct {
	start                 time.Time
	number, cents, events int64
	state                 string
}

func latestRevisions(results []Result) (map[string]revision, error) {
	type id struct {
		key    string
		number int64
	}
	all, latest, finalCents := map[id]revision{}, map[string]revision{}, map[string]int64{}
	for _, result := range results {
		key := Key(result.WindowStart, result.Dimensions["country"])
		amount, err := cents(result.Revenue)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", key, err)
		}
		r := revision{result.WindowStart.UTC(), result.Revision, amount, result.EventCount, result.State}
		if other, seen := all[id{key, r.number}]; seen && other != r {
			return nil, fmt.Errorf("%s: revision %d has two contents", key, r.number)
		}
		all[id{key, r.number}] = r
		if r.state == final {
			if other, seen := finalCents[key]; seen && other != r.cents {
				return nil, fmt.Errorf("%s: FINAL with %d cents and with %d", key, other, r.cents)
			}
			finalCents[key] = r.cents
		}
		if last, seen := latest[key]; !seen || r.number > last.number {
			latest[key] = r
		}
	}
	for key := range finalCents {
		if latest[key].state != final {
			return nil, fmt.Errorf("%s: went from FINAL back to %s", key, latest[key].state)
		}
	}
	return latest, nil
}

func cents(n json.Number) (int64, error) {
	r, ok := new(big.Rat).SetString(n.String())
	if !ok || !r.Mul(r, big.NewRat(100, 1)).IsInt() || !r.Num().IsInt64() {
		return 0, fmt.Errorf("%q is not a whole number of cents", n)
	}
	return r.Num().Int64(), nil
}
