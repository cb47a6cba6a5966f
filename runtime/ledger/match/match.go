// Package match holds the rules of a ledger reconciliation: when two ledgers agree on a transaction, and when a
// day's control totals balance. It does no I/O.
package match

import (
	"fmt"

	"tidemark.dev/tidemark/runtime/money"
)

// Side is one of the two ledgers.
type Side int

// The sides.
const (
	Left Side = iota
	Right
)

// Sides lists both.
var Sides = [2]Side{Left, Right}

func (s Side) String() string { return [...]string{"left", "right"}[s] }

// Other returns the opposite side.
func (s Side) Other() Side { return 1 - s }

// Reason says why a transaction is flagged.
type Reason string

// The reasons, and their absence.
const (
	Matched        Reason = ""
	Duplicate      Reason = "DUPLICATE"
	MissingLeft    Reason = "MISSING_LEFT"
	MissingRight   Reason = "MISSING_RIGHT"
	AmountMismatch Reason = "AMOUNT_MISMATCH"
)

// Reasons lists them in their order of precedence.
var Reasons = []Reason{Duplicate, MissingLeft, MissingRight, AmountMismatch}

// Sum counts rows and adds up their amounts.
type Sum struct {
	Rows   int64        `json:"rows"`
	Amount money.Amount `json:"amount"`
}

// Add adds other to s.
func (s *Sum) Add(other Sum) { s.Rows, s.Amount = s.Rows+other.Rows, s.Amount.Add(other.Amount) }

// Entry is what one ledger has under one ID.
type Entry struct {
	Sum
	// File and Row locate the first of its rows.
	File int
	Row  int64
}

// Add adds other rows. The order of adding does not matter.
func (e *Entry) Add(other Entry) {
	if e.Rows == 0 || other.Rows > 0 && (other.File < e.File || other.File == e.File && other.Row < e.Row) {
		e.File, e.Row = other.File, other.Row
	}
	e.Sum.Add(other.Sum)
}

// Pair is what both ledgers have under one ID, by Side.
type Pair [2]Entry

// Judge says why the pair is flagged, or Matched.
func (p *Pair) Judge() Reason {
	switch left, right := &p[Left], &p[Right]; {
	case left.Rows > 1 || right.Rows > 1:
		return Duplicate
	case left.Rows == 0:
		return MissingLeft
	case right.Rows == 0:
		return MissingRight
	case left.Amount != right.Amount:
		return AmountMismatch
	default:
		return Matched
	}
}

// SideTotals say what became of one ledger's rows. In and Unreadable are counted as the input is read, and
// Matched and Flagged, independently, as the result is written.
type SideTotals struct {
	In      Sum `json:"in"`
	Matched Sum `json:"matched"`
	Flagged Sum `json:"flagged"`
	// Unreadable includes the amounts of the rows that lack only an ID.
	Unreadable Sum `json:"unreadable"`
}

// Totals are the control totals of a day, or of part of one.
type Totals struct {
	Left  SideTotals `json:"left"`
	Right SideTotals `json:"right"`
	// Flags counts the flagged IDs.
	Flags map[Reason]int64 `json:"flags"`
}

// Of returns one side's totals.
func (t *Totals) Of(side Side) *SideTotals {
	if side == Left {
		return &t.Left
	}
	return &t.Right
}

// Count adds a judged pair.
func (t *Totals) Count(p *Pair, reason Reason) {
	if reason == Matched {
		t.Left.Matched.Add(p[Left].Sum)
		t.Right.Matched.Add(p[Right].Sum)
		return
	}
	t.Left.Flagged.Add(p[Left].Sum)
	t.Right.Flagged.Add(p[Right].Sum)
	t.flag(reason, 1)
}

func (t *Totals) flag(reason Reason, ids int64) {
	if t.Flags == nil {
		t.Flags = map[Reason]int64{}
	}
	t.Flags[reason] += ids
}

// Add adds another part of the day.
func (t *Totals) Add(other *Totals) {
	for _, side := range Sides {
		to, from := t.Of(side), other.Of(side)
		to.In.Add(from.In)
		to.Matched.Add(from.Matched)
		to.Flagged.Add(from.Flagged)
		to.Unreadable.Add(from.Unreadable)
	}
	for _, reason := range Reasons {
		t.flag(reason, other.Flags[reason])
	}
}

// FlaggedIDs is the sum of Flags.
func (t *Totals) FlaggedIDs() (ids int64) {
	for _, count := range t.Flags {
		ids += count
	}
	return ids
}

// Balance checks that every row and every amount that came in is accounted for exactly once.
func (t *Totals) Balance() error {
	for _, side := range Sides {
		totals := t.Of(side)
		out := totals.Matched
		out.Add(totals.Flagged)
		out.Add(totals.Unreadable)
		if in := totals.In; out != in {
			return fmt.Errorf("the %s ledger has %d rows worth %s, but matched, flagged and unreadable add up to %d worth %s", side, in.Rows, in.Amount, out.Rows, out.Amount)
		}
	}
	if left, right := t.Left.Matched, t.Right.Matched; left != right {
		return fmt.Errorf("%d left rows worth %s are matched with %d right rows worth %s", left.Rows, left.Amount, right.Rows, right.Amount)
	}
	return nil
}
