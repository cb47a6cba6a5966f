package ledger

import (
	"context"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/batch"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/ledger/match"
)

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
		entries, out := r.entryReader(), r.newResults()
		return func(ctx context.Context, unit int) (receipt, error) {
			return joinSlices(ctx, entries, p.runs, p.slices[unit:unit+1], out)
		}
	})
}

func (r *Run) entryReader() *batch.RunReader {
	return &batch.RunReader{Store: r.job.Output, Hash: func(record []byte) uint64 { return xxh3.Hash(idOf(record)) }}
}

// joinSlices judges every ID that the runs have in some slices.
func joinSlices(ctx context.Context, entries *batch.RunReader, runs []batch.Run, slices []batch.Slice, out *results) (receipt, error) {
	var same groups
	judge := func(records [][]byte) error {
		same.gather(records)
		for i := range same {
			if g := &same[i]; !g.claimed {
				if err := out.add(ctx, g.id, &g.pair); err != nil {
					return err
				}
			}
		}
		return nil
	}
	for _, slice := range slices {
		if err := entries.Groups(ctx, runs, slice, judge); err != nil {
			return receipt{}, err
		}
	}
	return out.finish(ctx)
}
