package recount

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"tidemark.dev/tidemark/runtime/money"
)

// Sum is a number of events and their money, or a change in both.
type Sum struct {
	Count  int64        `json:"count"`
	Amount money.Amount `json:"amount"`
}

func (s Sum) plus(other Sum) Sum  { return Sum{s.Count + other.Count, s.Amount.Add(other.Amount)} }
func (s Sum) minus(other Sum) Sum { return Sum{s.Count - other.Count, s.Amount.Sub(other.Amount)} }

// Cause is a reason why a recount differs from the stream.
type Cause int

// The causes.
const (
	// TooLate events came after FINAL.
	TooLate Cause = iota
	// Repeats came after their ID was forgotten, and were counted again.
	Repeats
	// Disputed IDs came with a second payload after they were forgotten, which was counted too.
	Disputed
	// Amended events are excluded or have another amount.
	Amended
	// Unseen events are in the raw data, and the stream has not read them.
	Unseen
	// Unexplained is the rest. It is never within tolerance.
	Unexplained
	causes
)

func (c Cause) String() string {
	return [causes]string{"too_late", "repeats", "disputed", "amended", "unseen", "unexplained"}[c]
}

// figures are what the raw records say of a row.
type figures struct {
	Recount Sum
	// Causes add up to Recount less Stream, once the row has been explained.
	Causes [causes]Sum
	// copies counts the records. Repeats are those that the stream either dropped or counted again, and uncertain
	// are the events that may or may not have been too late.
	copies, repeats, uncertain, quarantined int64
	newlyAmended                            bool
	// streamed sums the records that the stream has read, or may have. Where that is in doubt, recent sums the events
	// and recentReuses the second payloads.
	streamed, recent, recentReuses Sum
}

func (f *figures) add(more *figures) {
	f.Recount, f.newlyAmended = f.Recount.plus(more.Recount), f.newlyAmended || more.newlyAmended
	f.copies, f.repeats = f.copies+more.copies, f.repeats+more.repeats
	f.uncertain, f.quarantined = f.uncertain+more.uncertain, f.quarantined+more.quarantined
	f.streamed, f.recent = f.streamed.plus(more.streamed), f.recent.plus(more.recent)
	f.recentReuses = f.recentReuses.plus(more.recentReuses)
	for cause := range causes {
		f.Causes[cause] = f.Causes[cause].plus(more.Causes[cause])
	}
}

// Key identifies a row of the results.
type Key struct {
	Start int64 `json:"start"`
	// Dimensions is a JSON object.
	Dimensions string `json:"dimensions"`
}

// Row compares the figures of one window and dimensions.
type Row struct {
	Key
	figures
	// Stream is the stream's FINAL, and Published what the sinks hold now.
	Stream, Published Sum
	revision          int64
	// replaced is what the sinks held, if this run has corrected the row.
	replaced *Sum
}

// Difference is the recount's figure less the stream's.
func (r *Row) Difference() Sum { return r.Recount.minus(r.Stream) }

// Waiting reports whether the sinks do not have the recount's figure.
func (r *Row) Waiting() bool { return r.Published != r.Recount }

// rest is the part of the difference that has no cause yet.
func (r *Row) rest() Sum {
	rest := r.Difference()
	for _, known := range r.Causes {
		rest = rest.minus(known)
	}
	return rest
}

// explain finds the cause of what the stream's side outputs do not account for. The stream lists no duplicates,
// so which repeats it counted again shows only in the sum. With covered, it cannot have counted any.
func (r *Row) explain(covered bool) {
	rest, cause := r.rest(), Unexplained
	switch n := rest.Count; {
	case n > 0 && n <= r.uncertain, n < 0 && -n <= r.uncertain && covered:
		cause = TooLate
	case rest == r.recent.plus(r.recentReuses):
		rest, cause, r.Causes[Disputed] = r.recent, Unseen, r.Causes[Disputed].plus(r.recentReuses)
	case n < 0 && -n <= r.repeats && !covered:
		cause = Repeats
	}
	r.Causes[cause] = r.Causes[cause].plus(rest)
}

// sheet holds every row that the raw records or the sinks have.
type sheet map[Key]*Row

func (s sheet) row(start int64, dimensions string) *Row {
	key := Key{start, dimensions}
	if s[key] == nil {
		s[key] = &Row{Key: key}
	}
	return s[key]
}

// fold moves the combinations that a full window has no row for into the row in which the stream summed them.
// An event can have that row's values, and maxGroups can have been edited, so only the sums tell that a window was full:
// the row has more than its own events, and the stream counted events that have no row.
func (s sheet) fold(overflow string) {
	full := map[int64]bool{}
	for key, row := range s {
		other := s[Key{key.Start, overflow}]
		if row.revision == 0 && row.rest().Count+row.uncertain > 0 && other != nil && other.revision != 0 && other.rest().Count < 0 {
			full[key.Start] = true
		}
	}
	for key, row := range s {
		if row.revision == 0 && full[key.Start] {
			s[Key{key.Start, overflow}].add(&row.figures)
			delete(s, key)
		}
	}
}

func (s sheet) sorted() []*Row {
	return slices.SortedFunc(maps.Values(s), func(a, b *Row) int {
		return cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.Dimensions, b.Dimensions))
	})
}

// streamed sums, for each window, the raw records that the stream's tally should hold.
func streamed(rows []*Row) map[int64]Sum {
	read := map[int64]Sum{}
	for _, row := range rows {
		read[row.Start] = read[row.Start].plus(row.streamed)
	}
	return read
}

// altered returns the windows whose records have other amounts than the stream tallied. A cause that is inferred
// from a number of events would otherwise take in the change.
func altered(rows []*Row, tallied map[int64]Sum) map[int64]bool {
	windows := map[int64]bool{}
	for start, read := range streamed(rows) {
		windows[start] = read.Count == tallied[start].Count && read != tallied[start]
	}
	return windows
}

// checkComplete refuses raw data that has fewer records than the stream or an earlier recount had, whatever its offsets
// say: a topic can be compacted, and a file edited.
func (r *recount) checkComplete(rows []*Row, tallied map[int64]Sum) error {
	read := streamed(rows)
	var short []string
	for _, start := range slices.Sorted(maps.Keys(tallied)) {
		if read[start].Count < tallied[start].Count {
			short = append(short, fmt.Sprintf("the window at %s has %d valid records, and the stream had %d", stamp(start), read[start].Count, tallied[start].Count))
		}
	}
	for _, row := range rows {
		if had := r.journal.copies[row.Key]; row.copies < had && row.Waiting() {
			short = append(short, fmt.Sprintf("a row of the window at %s has %d valid records, and was corrected from %d", stamp(row.Start), row.copies, had))
		}
		// A replay can quarantine the copy that an earlier generation counted. That is for a person to judge.
		if lacking := -row.Causes[Unexplained].Count - row.quarantined; lacking > 0 && row.Waiting() && read[row.Start].Count >= tallied[row.Start].Count {
			short = append(short, fmt.Sprintf("the window at %s lacks %d events that the stream counted", stamp(row.Start), lacking))
		}
	}
	if len(short) == 0 {
		return nil
	}
	return fmt.Errorf("%w (records are gone, or the rules have changed since the stream read them)", missing(short))
}
