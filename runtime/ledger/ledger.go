// Package ledger reconciles one day of two ledgers into Delta tables.
//
// A run has four stages. Plan cuts the inputs into splits. Scan writes each split to bronze and spreads its
// transactions over hash buckets. Join brings each ID's rows together and writes silver and gold. Commit checks
// the control totals and makes the files part of the tables. Scan and Join consist of units, each of which leaves a
// receipt in the output store, so any number of processes can share a run and any process can resume it.
package ledger

import (
	"context"
	"runtime"
	"time"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/store"
)

// The faults of a reconciliation.
const (
	// InputMissing is also an input without rows.
	InputMissing    fault.Reason = "InputMissing"
	InputUnreadable fault.Reason = "InputUnreadable"
	// InputChanged is mended by planning again.
	InputChanged fault.Reason = "InputChanged"
	Unbalanced   fault.Reason = "TotalsUnbalanced"
	Superseded   fault.Reason = "Superseded"
)

// WorkerMemory is what one worker needs, in bytes.
const WorkerMemory = 256 << 20

// DefaultWorkers keeps the processors busy while files are being stored, within 1.5 GiB.
func DefaultWorkers() int { return min(2*runtime.GOMAXPROCS(0), 6) }

// Input is one ledger.
type Input struct {
	// Name stands for the input in errors.
	Name  string
	Store store.Ranged
	// Path is the key of one file or of a directory, without a last slash. Empty means all of Store.
	Path string
	// Marker, if set, is a file in the directory without which the input counts as missing.
	Marker string
	Format v1alpha1.LedgerFormat
}

// Job is the reconciliation of one day.
type Job struct {
	// Date is like 2026-01-31.
	Date string
	// Inputs are by match.Side.
	Inputs [2]Input
	Output store.Ranged
	// Workers is how many units this process works on at a time.
	Workers int
	Now     func() time.Time
	// Observe is told of each finished unit, by one goroutine at a time.
	Observe func(Progress)

	// sizes is zero except in tests, which need many units from little data.
	sizes sizes
}

// Progress is how far this process's share of a stage is.
type Progress struct {
	Stage       v1alpha1.LedgerStage
	Done, Total int
	// Resumed is how many of those done were found done.
	Resumed int
}

// Share is the part of a stage's units that one of several processes takes.
type Share struct{ Index, Of int }

// whole is the share of a lone process.
var whole = Share{Of: 1}

// Run takes the job through all its stages.
func (j *Job) Run(ctx context.Context) (*Report, error) {
	run, report, err := j.Plan(ctx)
	if err != nil || report != nil {
		return report, err
	}
	if err := run.Scan(ctx, whole); err != nil {
		return nil, err
	}
	if err := run.Join(ctx, whole); err != nil {
		return nil, err
	}
	return run.Commit(ctx)
}
