package worker

import (
	"context"
	"slices"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/archive"
	"tidemark.dev/tidemark/runtime/checkpoint"
	"tidemark.dev/tidemark/runtime/source"
	"tidemark.dev/tidemark/runtime/store"
)

// archiver copies to the archive the partitions that the reader has.
type archiver struct {
	activity *activity
	slots    []int
	spec     v1alpha1.Archive
}

func (c *crew) assignArchiver(slots []int) {
	spec := c.config.Load().Pipeline().Archive
	if spec == nil {
		spec, slots = new(v1alpha1.Archive), nil
	}
	if slices.Equal(slots, c.archiver.slots) && *spec == c.archiver.spec {
		return
	}
	stop(c.Sched, 0, c.archiver.activity)
	if c.archiver = (archiver{slots: slots, spec: *spec}); len(slots) == 0 {
		return
	}
	g := c.generation
	c.archiver.activity = c.keep(context.Background(), "archive", func(ctx context.Context, a *attempt) error {
		return archive.Keeper{
			Sched: c.Sched, Store: store.Sub(c.site.Store, archive.Prefix), Source: c.site.Source, Topics: g.Sources, Spec: *spec,
			Owner:   checkpoint.Owner{Name: a.owner(), Generation: g.Generation, Serial: c.config.Load().Serial},
			Has:     func(p source.Partition) bool { return slices.Contains(slots, (p.Topic+p.Number)%g.Shards) },
			Working: a.working,
		}.Run(ctx)
	})
}
