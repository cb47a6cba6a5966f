package ledger

import (
	"context"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/batch"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/ledger/match"
)

// shuffleMemory holds a slice of twice the largest target without spilling.
const shuffleMemory = WorkerMemory * 3 / 4

// joinPlan follows from the receipts of the scan, so every process arrives at the same.
type joinPlan struct {
	scans []receipt
	// runs hold entries. In a broadcast, those are the small side's, and digests hold the hashes of the large side's IDs.
	runs, digests []batch.Run
	slices        []batch.Slice
	// probes are the splits of the large side of a broadcast.
	probes []split
	units  units[receipt]
}

func (r *Run) planJoin(ctx context.Context) (*joinPlan, error) {
	scans, err := r.scans().receipts(ctx)
	if err != nil {
		return nil, err
	}
	p := &joinPlan{scans: scans}
	for i, s := range r.plan.Splits {
		if r.plan.probes(s.Side) {
			p.digests, p.probes = append(p.digests, *scans[i].Run), append(p.probes, s)
		} else {
			p.runs = append(p.runs, *scans[i].Run)
		}
	}
	if r.plan.Broadcast == nil {
		p.slices = r.slices(p.runs)
	}
	p.units = numbered[receipt](r, v1alpha1.LedgerJoin, "join", len(p.slices)+len(p.probes))
	return p, r.checkInputs(sum(scans))
}

func (r *Run) slices(runs []batch.Run) []batch.Slice {
	return batch.Slices(runs, r.plan.Sizes.unit(runBytes(runs)))
}

func runBytes(runs []batch.Run) (total int64) {
	for _, run := range runs {
		total += run.Bytes()
	}
	return total
}

// checkInputs keeps a ledger with no usable row from flagging all of the other.
func (r *Run) checkInputs(scanned receipt) error {
	for _, side := range match.Sides {
		if totals := scanned.Totals.Of(side); totals.In.Rows == totals.Unreadable.Rows {
			first := scanned.Unreadable[side][0]
			return fault.Errorf(InputUnreadable, "no row of the %s ledger, %s, can be read; check spec.%s.fields. %s, row %d: %s",
				side, r.job.Inputs[side].Name, side, first.File, first.Row, first.Error)
		}
	}
	return nil
}

// Join does a share of the join. All of the scan must be done.
func (r *Run) Join(ctx context.Context, share Share) error {
	p, err := r.planJoin(ctx)
	if err != nil {
		return err
	}
	if r.plan.Broadcast != nil {
		return r.joinBroadcast(ctx, p, share)
	}
	return p.units.finish(ctx, share, func() func(context.Context, int) (receipt, error) {
		out := r.newResults()
		return func(ctx context.Context, unit int) (receipt, error) {
			return r.joinSlice(ctx, p.runs, p.slices[unit], out)
		}
	})
}

// joinSlice judges every ID that the runs have in a slice.
func (r *Run) joinSlice(ctx context.Context, runs []batch.Run, slice batch.Slice, out *results) (receipt, error) {
	shuffle := batch.New(batch.Options{MemoryBytes: shuffleMemory, Workers: 1})
	defer shuffle.Close()
	w := shuffle.Writer()
	for _, run := range runs {
		err := run.Each(ctx, r.job.Output, slice, func(record []byte) error {
			if hash := xxh3.Hash(idOf(record)); slice.Holds(hash) {
				return w.Add(batch.WithinRun(hash), record)
			}
			return nil
		})
		if err != nil {
			return receipt{}, err
		}
	}
	if err := w.Flush(); err != nil {
		return receipt{}, err
	}

	var grouper batch.Grouper
	var same groups
	judge := func() error {
		for i := range same {
			if g := &same[i]; !g.claimed {
				if err := out.add(ctx, g.id, &g.pair); err != nil {
					return err
				}
			}
		}
		same = same[:0]
		return nil
	}
	visit := func(b *batch.Bucket) error {
		if b.Hot {
			if err := b.Each(func(_ uint64, record []byte) error { same.add(record); return nil }); err != nil {
				return err
			}
			return judge()
		}
		return grouper.Each(b, func(records [][]byte) error {
			for _, record := range records {
				same.add(record)
			}
			return judge()
		})
	}
	if err := shuffle.Process(ctx, func() func(*batch.Bucket) error { return visit }); err != nil {
		return receipt{}, err
	}
	return out.finish(ctx)
}
