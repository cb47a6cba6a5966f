package ledger

import (
	"context"
	"fmt"
	"strings"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/ledger/match"
)

// Interrupted is the reason in the Result of a process that was told to stop.
const Interrupted fault.Reason = "Interrupted"

// Result is what a process that has done one stage tells whoever started it.
type Result struct {
	// Run is the ID that Plan has given.
	Run int64 `json:"run,omitempty"`
	// Outcome is set once the tables hold the day.
	Outcome *v1alpha1.LedgerOutcome `json:"outcome,omitempty"`
	// Error is set if the stage failed, and Reason if its cause is known.
	Error  string       `json:"error,omitempty"`
	Reason fault.Reason `json:"reason,omitempty"`
}

// Stage does a share of one stage of the run with an ID. Plan takes no ID, and Plan and Commit are not shared.
func (j *Job) Stage(ctx context.Context, stage v1alpha1.LedgerStage, id int64, share Share) (Result, error) {
	if stage == v1alpha1.LedgerPlan {
		run, report, err := j.Plan(ctx)
		if run != nil {
			return Result{Run: run.ID}, err
		}
		return resultOf(report, err)
	}
	run, err := j.Resume(ctx, id)
	if stage == v1alpha1.LedgerCommit && fault.ReasonOf(err) == Superseded {
		// An earlier try may have been killed while it was cleaning up.
		if report, _ := j.lastReport(ctx); report != nil && report.Run == id {
			snapshots, err := j.loadTables(ctx)
			if err == nil {
				err = j.cleanUp(ctx, snapshots, id)
			}
			return resultOf(report, err)
		}
	}
	switch {
	case err != nil:
		return Result{}, err
	case stage == v1alpha1.LedgerScan:
		return Result{}, run.Scan(ctx, share)
	case stage == v1alpha1.LedgerJoin:
		return Result{}, run.Join(ctx, share)
	case stage == v1alpha1.LedgerCommit:
		return resultOf(run.Commit(ctx))
	default:
		return Result{}, fault.Errorf(fault.InvalidSpec, "there is no stage %q", stage)
	}
}

func resultOf(report *Report, err error) (Result, error) {
	if err != nil {
		return Result{}, err
	}
	sum := func(s match.Sum) v1alpha1.LedgerSum {
		return v1alpha1.LedgerSum{Rows: s.Rows, Amount: s.Amount.String()}
	}
	side := func(t match.SideTotals) v1alpha1.LedgerTotals {
		return v1alpha1.LedgerTotals{In: sum(t.In), Matched: sum(t.Matched), Flagged: sum(t.Flagged), Unreadable: sum(t.Unreadable)}
	}
	outcome := &v1alpha1.LedgerOutcome{
		Left: side(report.Totals.Left), Right: side(report.Totals.Right), Flagged: report.Totals.FlaggedIDs(),
		Flags: map[string]int64{}, Plan: report.Plan.String(), Unchanged: report.Unchanged,
	}
	for reason, ids := range report.Totals.Flags {
		outcome.Flags[string(reason)] = ids
	}
	return Result{Run: report.Run, Outcome: outcome}, nil
}

// String leaves out the salted IDs themselves, which are the ledgers' data.
func (s Strategy) String() string {
	parts := []string{fmt.Sprintf("%d scan and %d join units", s.ScanUnits, s.JoinUnits)}
	if s.Broadcast != "" {
		parts = append(parts, fmt.Sprintf("the %s side broadcast, nothing shuffled", s.Broadcast))
	} else {
		parts = append(parts, fmt.Sprintf("%.1f MB shuffled", float64(s.ShuffledBytes)/1e6))
	}
	if s.SplitBuckets > 0 {
		parts = append(parts, fmt.Sprintf("oversized buckets split: %d", s.SplitBuckets))
	}
	if len(s.Salted) > 0 {
		parts = append(parts, fmt.Sprintf("hot IDs salted, the hottest with %d rows in %d parts", s.Salted[0].Rows, s.Salted[0].Salts))
	}
	return strings.Join(parts, "; ")
}

// Mendable reports whether running a day again, unchanged, may get past a failure with this reason.
func Mendable(reason fault.Reason) bool {
	switch reason {
	case "", Interrupted, InputMissing, InputChanged, Superseded, fault.AccessDenied:
		return true
	default:
		return false
	}
}
