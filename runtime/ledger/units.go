package ledger

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/store"
)

// formatVersion covers plans, receipts, reports, the encoding of entries and the rules. A run's fingerprint
// includes it, so a new version plans afresh and does not resume an old run.
const formatVersion = 1

type versioned[T any] struct {
	Version int `json:"version"`
	Content T   `json:"content"`
}

func save[T any](ctx context.Context, s store.Store, key string, content T) error {
	encoded, err := json.Marshal(versioned[T]{formatVersion, content})
	if err != nil {
		return err
	}
	// Whoever was first did the same work.
	if err := s.Create(ctx, key, encoded); !errors.Is(err, store.ErrExists) {
		return err
	}
	return nil
}

func load[T any](ctx context.Context, s store.Store, key string) (T, error) {
	var saved versioned[T]
	encoded, err := store.Read(ctx, s, key)
	if err != nil {
		return saved.Content, err
	}
	if err = json.Unmarshal(encoded, &saved); err == nil && saved.Version != formatVersion {
		err = fmt.Errorf("its version is %d, and this release knows %d", saved.Version, formatVersion)
	}
	if err != nil {
		return saved.Content, damaged(key, err)
	}
	return saved.Content, nil
}

func damaged(key string, err error) error {
	return fault.Errorf(fault.CheckpointCorrupt, "%s in the output cannot be used: %w; delete that day's directory under %s and run the day again", key, err, workRoot)
}

// units is a stage's work. A unit is done once its receipt exists; what it wrote before that counts for nothing.
type units[Receipt any] struct {
	job   *Job
	stage v1alpha1.LedgerStage
	// keys are those of the receipts, all below prefix.
	prefix string
	keys   []string
}

// finish does the units of a share that have no receipt. Each worker takes its function from start.
func (u units[Receipt]) finish(ctx context.Context, share Share, start func() func(ctx context.Context, unit int) (Receipt, error)) error {
	found, err := u.job.Output.List(ctx, u.prefix)
	if err != nil {
		return err
	}
	progress := Progress{Stage: u.stage}
	open := make(chan int, len(u.keys))
	for unit := share.Index; unit < len(u.keys); unit += share.Of {
		progress.Total++
		if _, done := slices.BinarySearch(found, u.keys[unit]); !done {
			open <- unit
		}
	}
	close(open)
	progress.Resumed = progress.Total - len(open)
	progress.Done = progress.Resumed
	u.job.Observe(progress)

	var mu sync.Mutex
	workers, ctx := errgroup.WithContext(ctx)
	for range min(u.job.Workers, len(open)) {
		workers.Go(func() error {
			work := start()
			for unit := range open {
				receipt, err := work(ctx, unit)
				if err == nil {
					err = save(ctx, u.job.Output, u.keys[unit], receipt)
				}
				if err != nil {
					return err
				}
				mu.Lock()
				progress.Done++
				u.job.Observe(progress)
				mu.Unlock()
			}
			return nil
		})
	}
	return workers.Wait()
}

// receipts returns those of all units, which must be done.
func (u units[Receipt]) receipts(ctx context.Context) ([]Receipt, error) {
	const parallelReads = 8
	receipts := make([]Receipt, len(u.keys))
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(parallelReads)
	for i, key := range u.keys {
		readers.Go(func() (err error) {
			if receipts[i], err = load[Receipt](ctx, u.job.Output, key); errors.Is(err, store.ErrNotFound) {
				return fault.Errorf(Superseded, "the receipt %s is missing, so another run of this day has taken over; run the day again", key)
			}
			return err
		})
	}
	return receipts, readers.Wait()
}

// numbered returns a stage of a run that has count units.
func numbered[Receipt any](r *Run, stage v1alpha1.LedgerStage, name string, count int) units[Receipt] {
	u := units[Receipt]{job: r.job, stage: stage, prefix: r.dir() + name + "/"}
	for unit := range count {
		u.keys = append(u.keys, fmt.Sprintf("%s%06d.json", u.prefix, unit))
	}
	return u
}
