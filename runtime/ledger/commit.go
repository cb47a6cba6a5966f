package ledger

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/delta"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/ledger/match"
)

const (
	// A run is resumed for resumableFor, and its survey may be as much older. What either leaves is deleted after
	// abandonedAfter, which is longer than both together.
	resumableFor   = 3 * 24 * time.Hour
	abandonedAfter = 7 * 24 * time.Hour

	commitAttempts = 20
)

// Commit checks the totals, replaces the day in each table and cleans up. All of the join must be done.
func (r *Run) Commit(ctx context.Context) (*Report, error) {
	p, err := r.planJoin(ctx)
	if err != nil {
		return nil, err
	}
	joins, err := p.units.receipts(ctx)
	if err != nil {
		return nil, err
	}
	if r.plan.Broadcast != nil {
		remainder, err := r.joinRemainder(ctx, p, joins)
		if err != nil {
			return nil, err
		}
		joins = append(joins, remainder...)
	}
	all := sum(slices.Concat(p.scans, joins))
	if err := balance(&all); err != nil {
		return nil, fault.Errorf(Unbalanced, "the control totals of %s do not balance, so nothing was committed: %w; delete %s in the output and run the day again", r.job.Date, err, r.job.dayDir())
	}
	if err := r.checkFiles(ctx, all.Files); err != nil {
		return nil, err
	}
	progress := Progress{Stage: v1alpha1.LedgerCommit, Total: len(tables)}
	var snapshots []*delta.Snapshot
	for _, t := range tables {
		snapshot, err := r.replaceDay(ctx, t, all.Files[t])
		if err != nil {
			return nil, err
		}
		snapshots = append(snapshots, snapshot)
		progress.Done++
		r.job.Observe(progress)
	}
	report := r.report(p, all)
	if err := r.job.saveReport(ctx, report); err != nil {
		return nil, err
	}
	return report, r.job.cleanUp(ctx, snapshots, r.ID)
}

// balance checks the totals against each other, and against the rows in the files.
func balance(all *receipt) error {
	totals := &all.Totals
	if err := totals.Balance(); err != nil {
		return err
	}
	for t, want := range rowsOf(totals) {
		if got := rowsIn(all.Files[t]); got != want {
			return fmt.Errorf("%s would get %d rows instead of %d", t, got, want)
		}
	}
	return nil
}

// rowsOf returns how many rows a day with these totals gives each table.
func rowsOf(totals *match.Totals) map[table]int64 {
	return map[table]int64{
		bronzeLeft: totals.Left.In.Rows, bronzeRight: totals.Right.In.Rows,
		silver: totals.Left.Matched.Rows + totals.FlaggedIDs(), gold: totals.FlaggedIDs(),
	}
}

func rowsIn(files []delta.File) (rows int64) {
	for _, file := range files {
		rows += file.Rows
	}
	return rows
}

// checkFiles makes sure that nobody has vacuumed away what is about to be committed.
func (r *Run) checkFiles(ctx context.Context, files written) error {
	for _, t := range tables {
		found, err := r.job.table(t).Store.List(ctx, delta.Directory(r.job.Date))
		if err != nil {
			return err
		}
		for _, file := range files[t] {
			if _, there := slices.BinarySearch(found, file.Key); !there {
				return damaged(string(t)+"/"+file.Key, errors.New("it has been deleted"))
			}
		}
	}
	return nil
}

// replaceDay commits to one table, unless this run has already. The stamps of a day only rise, so a run that was
// overtaken cannot undo its successor's work.
func (r *Run) replaceDay(ctx context.Context, t table, fresh []delta.File) (*delta.Snapshot, error) {
	date := r.job.Date
	for attempt := 1; ; attempt++ {
		snapshot, err := r.job.table(t).Load(ctx)
		switch {
		case err != nil:
			return nil, err
		case snapshot.Stamp(date) == r.ID:
			return snapshot, nil
		case snapshot.Stamp(date) > r.ID:
			return nil, fault.Errorf(Superseded, "a later run has committed %s to %s, so this one is dropped", date, t)
		}
		files := fresh
		if t == gold {
			if files, err = r.mergeGold(ctx, snapshot.Files(date), fresh); err != nil {
				return nil, err
			}
		}
		err = snapshot.Replace(ctx, date, files, r.ID, r.job.Now())
		if !errors.Is(err, delta.ErrConflict) || attempt == commitAttempts {
			return snapshot, err
		}
	}
}

// cleanUp removes the work and the uncommitted files of this day's runs up to the one that the tables hold, and
// those of any day's runs that are too old to be resumed.
func (j *Job) cleanUp(ctx context.Context, snapshots []*delta.Snapshot, committed int64) error {
	now := j.Now()
	abandoned := func(id int64, today bool) bool {
		return today && id <= committed || now.Sub(time.UnixMicro(id)) > abandonedAfter
	}
	// The plans go first: without one, nothing else of a run is looked at again.
	keys, err := j.Output.List(ctx, workRoot)
	if err != nil {
		return err
	}
	var plans, rest []string
	for _, key := range keys {
		today := strings.HasPrefix(key, j.dayDir())
		switch id, ours := timeOfWork(key); {
		case ours && abandoned(id, today) && strings.HasSuffix(key, planName):
			plans = append(plans, key)
		case ours && (abandoned(id, today) || today && strings.Contains(key, surveyDir)):
			rest = append(rest, key)
		}
	}
	for _, keys := range [][]string{plans, rest} {
		if err := j.deleteAll(ctx, keys); err != nil {
			return err
		}
	}
	for _, snapshot := range snapshots {
		err := snapshot.Vacuum(ctx, now, func(key string) bool {
			id, ours := runOf(key)
			return ours && abandoned(id, strings.HasPrefix(key, delta.Directory(j.Date)))
		})
		if err == nil {
			err = snapshot.Checkpoint(ctx, now)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (j *Job) deleteAll(ctx context.Context, keys []string) error {
	const parallelDeletes = 16
	deleters, ctx := errgroup.WithContext(ctx)
	deleters.SetLimit(parallelDeletes)
	for _, key := range keys {
		deleters.Go(func() error { return j.Output.Delete(ctx, key) })
	}
	return deleters.Wait()
}
