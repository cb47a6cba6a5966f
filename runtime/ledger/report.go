package ledger

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"tidemark.dev/tidemark/runtime/batch"
	"tidemark.dev/tidemark/runtime/ledger/match"
	"tidemark.dev/tidemark/runtime/store"
)

// maxListed is how many unreadable rows of each side, and how many salted IDs, a report names.
const maxListed = 10

// Report is the outcome of a day.
type Report struct {
	Version int    `json:"version"`
	Date    string `json:"date"`
	// Run is the transaction version that the day has in each table.
	Run int64 `json:"run"`
	// Fingerprint covers the inputs' names and contents, and the fields.
	Fingerprint string       `json:"fingerprint"`
	Totals      match.Totals `json:"totals"`
	Plan        Strategy     `json:"plan"`
	// Unreadable holds the first such rows, by side. Bronze has them all.
	Unreadable map[string][]UnreadableRow `json:"unreadable,omitempty"`
	// Unchanged says that the tables held this outcome already.
	Unchanged bool `json:"-"`
}

// Strategy says how a day was joined.
type Strategy struct {
	// Broadcast is the side that every unit held whole, if there was one.
	Broadcast string `json:"broadcast,omitempty"`
	ScanUnits int    `json:"scanUnits"`
	JoinUnits int    `json:"joinUnits"`
	// ShuffledBytes is the size of the rows that went through hash buckets.
	ShuffledBytes int64 `json:"shuffledBytes"`
	// SplitBuckets counts the buckets that were too large for one unit.
	SplitBuckets int        `json:"splitBuckets"`
	Salted       []SaltedID `json:"salted,omitempty"`
}

// SaltedID is a hot ID, of which Rows were summed up in Salts parts before the join.
type SaltedID struct {
	ID    string `json:"id"`
	Rows  int64  `json:"rows"`
	Salts int    `json:"salts"`
}

// UnreadableRow says where a row is and what is wrong with it.
type UnreadableRow struct {
	File  string `json:"file"`
	Row   int64  `json:"row"`
	Error string `json:"error"`
}

// receipt is what a unit of the scan or the join has done.
type receipt struct {
	Files      written            `json:"files"`
	Totals     match.Totals       `json:"totals"`
	Run        *batch.Run         `json:"run,omitempty"`
	Salted     []SaltedID         `json:"salted,omitempty"`
	Unreadable [2][]UnreadableRow `json:"unreadable,omitzero"`
}

func newReceipt() receipt { return receipt{Files: written{}} }

func sum(receipts []receipt) receipt {
	all := newReceipt()
	for _, r := range receipts {
		for t, files := range r.Files {
			all.Files[t] = append(all.Files[t], files...)
		}
		all.Totals.Add(&r.Totals)
		all.Salted = append(all.Salted, r.Salted...)
		for side, rows := range r.Unreadable {
			room := maxListed - len(all.Unreadable[side])
			all.Unreadable[side] = append(all.Unreadable[side], rows[:min(room, len(rows))]...)
		}
	}
	all.Salted = hottest(all.Salted)
	return all
}

// hottest adds up the parts of each ID, and keeps the IDs with the most rows.
func hottest(parts []SaltedID) []SaltedID {
	var ids []SaltedID
	slices.SortFunc(parts, func(a, b SaltedID) int { return cmp.Compare(a.ID, b.ID) })
	for _, part := range parts {
		if last := len(ids) - 1; last >= 0 && ids[last].ID == part.ID {
			ids[last].Rows, ids[last].Salts = ids[last].Rows+part.Rows, ids[last].Salts+part.Salts
		} else {
			ids = append(ids, part)
		}
	}
	slices.SortStableFunc(ids, func(a, b SaltedID) int { return cmp.Compare(b.Rows, a.Rows) })
	return ids[:min(len(ids), maxListed)]
}

func (r *Run) report(p *joinPlan, all receipt) *Report {
	report := &Report{
		Version: formatVersion, Date: r.job.Date, Run: r.ID, Fingerprint: r.plan.Fingerprint, Totals: all.Totals,
		Plan:       Strategy{ScanUnits: len(p.scans), JoinUnits: len(p.units.keys), Salted: all.Salted},
		Unreadable: map[string][]UnreadableRow{},
	}
	if side := r.plan.Broadcast; side != nil {
		report.Plan.Broadcast = side.String()
	} else {
		report.Plan.ShuffledBytes = runBytes(p.runs)
	}
	for _, slice := range p.slices {
		if slice.Part == 1 {
			report.Plan.SplitBuckets++
		}
	}
	for _, side := range match.Sides {
		if rows := all.Unreadable[side]; len(rows) > 0 {
			report.Unreadable[side.String()] = rows
		}
	}
	return report
}

// ReportKey is where a day's report is in the output.
func ReportKey(date string) string { return "reports/" + date + ".json" }

func (j *Job) saveReport(ctx context.Context, report *Report) error {
	text, err := json.MarshalIndent(report, "", "  ")
	if err != nil {
		return err
	}
	return j.Output.Put(ctx, ReportKey(j.Date), bytes.NewReader(append(text, '\n')))
}

// lastReport returns nil if the day has no report that this release can use. The day is then worked out again.
func (j *Job) lastReport(ctx context.Context) (*Report, error) {
	text, err := store.Read(ctx, j.Output, ReportKey(j.Date))
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	report := new(Report)
	if json.Unmarshal(text, report) != nil || report.Version != formatVersion {
		return nil, nil
	}
	return report, nil
}
