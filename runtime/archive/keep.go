package archive

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/checkpoint"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/sched"
	"tidemark.dev/tidemark/runtime/source"
	"tidemark.dev/tidemark/runtime/store"
)

const (
	// segmentBytes bounds a segment before compression, and bufferBytes all that wait in one worker.
	segmentBytes, bufferBytes = 8 << 20, 16 << 20
	describeInterval          = 10 * time.Second
	sweepInterval             = time.Hour
)

// Keeper archives some partitions. It has a consumer of its own, so a slow store never holds the stream back.
type Keeper struct {
	Sched sched.Scheduler
	// Store is rooted at Prefix.
	Store  store.Store
	Source source.Source
	Topics []source.Topic
	Spec   v1alpha1.Archive
	Owner  checkpoint.Owner
	// Has selects the partitions. Whoever has the first topic's first one also applies the retention to all.
	Has func(source.Partition) bool
	// Working is called after each step that went well.
	Working func()

	consumer source.Consumer
	writers  []*writer
}

// Run archives until ctx ends or something fails. What was not yet stored is read again by whoever comes next.
func (k Keeper) Run(ctx context.Context) (err error) {
	if k.consumer, err = k.Source.Consume(k.Topics); err != nil {
		return control.Blame(control.Source, err)
	}
	defer k.consumer.Close()
	var described, swept time.Time
	for ctx.Err() == nil {
		now := k.Sched.Now()
		if now.Sub(described) >= describeInterval {
			described, err = now, k.openNew(ctx)
		}
		if err == nil && k.Has(source.Partition{}) && now.Sub(swept) >= min(sweepInterval, k.Spec.Retention.Duration) {
			swept, err = now, sweep(ctx, k.Store, k.expiry())
		}
		if err == nil {
			err = k.step(ctx)
		}
		if err != nil {
			return control.Blame(control.Checkpoints, fmt.Errorf("the archive: %w", err))
		}
		k.Working()
	}
	return nil
}

// expiry is the time before which records are not kept.
func (k *Keeper) expiry() int64 { return k.Sched.Now().Add(-k.Spec.Retention.Duration).UnixMilli() }

func (k *Keeper) writer(id source.Partition) *writer {
	if i := slices.IndexFunc(k.writers, func(w *writer) bool { return w.id == id }); i >= 0 {
		return k.writers[i]
	}
	return nil
}

func (k *Keeper) openNew(ctx context.Context) error {
	names := make([]string, len(k.Topics))
	for t, topic := range k.Topics {
		names[t] = topic.Name
	}
	topics, err := k.Source.Describe(ctx, names)
	if err != nil {
		return control.Blame(control.Source, err)
	}
	for t, topic := range topics {
		for n := range topic.Partitions {
			// A topic that has been created again waits for the next generation, as it does for the reader.
			if id := (source.Partition{Topic: t, Number: n}); k.Has(id) && k.writer(id) == nil && topic.ID == k.Topics[t].ID {
				w, err := k.open(ctx, id, topic)
				if err != nil {
					return err
				}
				k.writers = append(k.writers, w)
				k.consumer.Add(id, w.next)
			}
		}
	}
	return nil
}

func (k *Keeper) step(ctx context.Context) error {
	for _, batch := range k.consumer.Poll(ctx, min(time.Second, k.Spec.Interval.Duration)) {
		w := k.writer(batch.Partition)
		if err := w.add(ctx, batch); err != nil {
			return err
		}
		if loss, ok := errors.AsType[*source.Loss](batch.Err); ok {
			if err := w.skip(ctx, loss); err != nil {
				return err
			}
			k.consumer.Remove(w.id)
			k.consumer.Add(w.id, w.next)
		} else if batch.Err != nil {
			return control.Blame(control.Source, batch.Err)
		}
	}
	buffered := 0
	for _, w := range k.writers {
		buffered += len(w.records)
	}
	for _, w := range k.writers {
		crowded := buffered > bufferBytes && len(w.records) >= buffered/len(k.writers)
		if crowded || k.Sched.Now().Sub(w.flushed) >= k.Spec.Interval.Duration {
			if err := w.flush(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

// sweep deletes each log's oldest segments, having left word of how far they went and how old they were.
func sweep(ctx context.Context, s store.Store, expiry int64) error {
	logs, err := list(ctx, s)
	if err != nil {
		return err
	}
	for l, segments := range logs {
		gone, expired := segment{log: l, gone: true}, 0
		for _, old := range segments {
			if old.newest >= expiry && !old.gone {
				break
			}
			gone.to, gone.newest, expired = max(gone.to, old.to), max(gone.newest, old.newest), expired+1
		}
		if expired == 0 || expired == 1 && segments[0].gone {
			continue
		}
		if err := s.Create(ctx, gone.key(), nil); err != nil && !errors.Is(err, store.ErrExists) {
			return err
		}
		for _, old := range segments[:expired] {
			if old == gone {
				continue
			}
			if err := s.Delete(ctx, old.key()); err != nil {
				return err
			}
		}
	}
	return nil
}
