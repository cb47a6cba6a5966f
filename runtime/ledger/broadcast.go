package ledger

import (
	"context"
	"encoding/binary"
	"slices"
	"sync"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/batch"
	"tidemark.dev/tidemark/runtime/ledger/match"
)

// broadcast is what every unit of a broadcast join holds. A unit joins one split of the large side in place.
// It cannot judge an ID that the large side may repeat elsewhere, nor a small-side ID that it does not meet:
// those are the remainder, which Commit joins.
type broadcast struct {
	// small is the small side, by ID.
	small map[string]match.Entry
	// repeated are the hashes that the large side has more than once, sorted.
	repeated []uint64
}

func (r *Run) loadBroadcast(ctx context.Context, p *joinPlan) (*broadcast, error) {
	b := &broadcast{small: map[string]match.Entry{}}
	var same groups
	err := r.entryReader().Groups(ctx, p.runs, batch.Everything, func(records [][]byte) error {
		same.gather(records)
		for _, g := range same {
			b.small[string(g.id)] = g.pair[*r.plan.Broadcast]
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	digests := batch.RunReader{Store: r.job.Output, Hash: binary.LittleEndian.Uint64}
	for _, slice := range r.slices(p.digests) {
		err := digests.Groups(ctx, p.digests, slice, func(records [][]byte) error {
			if len(records) > 1 {
				b.repeated = append(b.repeated, digests.Hash(records[0]))
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	slices.Sort(b.repeated)
	return b, nil
}

func (r *Run) joinBroadcast(ctx context.Context, p *joinPlan, share Share) error {
	loaded := sync.OnceValues(func() (*broadcast, error) { return r.loadBroadcast(ctx, p) })
	return p.units.finish(ctx, share, func() func(context.Context, int) (receipt, error) {
		reader, out, remainder := r.newReader(), r.newResults(), new(spreader)
		return func(ctx context.Context, unit int) (receipt, error) {
			b, err := loaded()
			if err != nil {
				return receipt{}, err
			}
			s := p.probes[unit]
			remainder.start(s.Side, false)
			err = reader.each(ctx, s, func(row *row) error {
				if row.problem != "" {
					return nil
				}
				return b.probe(ctx, s.Side, row, out, remainder)
			})
			if err != nil {
				return receipt{}, err
			}
			done, err := out.finish(ctx)
			if err != nil {
				return receipt{}, err
			}
			done.Run, _, err = remainder.store(ctx, r)
			return done, err
		}
	})
}

func (b *broadcast) probe(ctx context.Context, side match.Side, row *row, out *results, remainder *spreader) error {
	hash := xxh3.Hash(row.id)
	if _, repeated := slices.BinarySearch(b.repeated, hash); repeated {
		remainder.add(hash, row.id, &row.entry)
		return nil
	}
	var pair match.Pair
	if other, met := b.small[string(row.id)]; met {
		pair[side.Other()] = other
		remainder.write(hash, row.id, &match.Entry{})
	}
	pair[side] = row.entry
	return out.add(ctx, row.id, &pair)
}

// joinRemainder judges what the units of a broadcast have left, and returns its receipt.
func (r *Run) joinRemainder(ctx context.Context, p *joinPlan, joins []receipt) ([]receipt, error) {
	runs := slices.Clone(p.runs)
	for _, join := range joins {
		runs = append(runs, *join.Run)
	}
	remainder := numbered[receipt](r, v1alpha1.LedgerCommit, "remainder", 1)
	err := remainder.finish(ctx, whole, func() func(context.Context, int) (receipt, error) {
		return func(ctx context.Context, _ int) (receipt, error) {
			return joinSlices(ctx, r.entryReader(), runs, r.slices(runs), r.newResults())
		}
	})
	if err != nil {
		return nil, err
	}
	return remainder.receipts(ctx)
}
