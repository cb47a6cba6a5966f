package dedup

import (
	"context"
	"errors"
	"math"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"

	"tidemark.dev/tidemark/runtime/statedir"
)

func TestLifeOfAnID(t *testing.T) {
	steps := []struct {
		forget, time int64
		fingerprint  uint64
		want         Verdict
	}{
		{math.MinInt64, 10, 1, New},
		{0, 50, 1, Duplicate},
		{0, 50, 2, Conflict},
		{0, 50, 1 | 1<<FingerprintBits, Duplicate},
		{0, 50, 1 | 1<<(FingerprintBits-1), Conflict},
		{9, 50, 1, Duplicate},
		{10, 20, 2, New}, // the repeats did not prolong the first
		{0, 20, 1, Conflict},
		{0, 10, 2, New}, // forgotten on arrival
		{0, 20, 2, Duplicate},
	}
	for _, flushing := range []bool{false, true} {
		h := newHarness(t, vfs.NewMem(), 400)
		// Two other IDs keep the first file alive, and stretch its times over all of an int64.
		h.observe([]Entry{entryOf(1, math.MinInt64+1), entryOf(2, math.MaxInt64)})
		for i, step := range steps {
			h.Forget(step.forget)
			got := []Verdict{New}
			check(t, h.Observe([]Entry{{Fingerprint: step.fingerprint, Time: step.time}}, got))
			if got[0] != step.want {
				t.Errorf("step %d, flushing %v: verdict %d, want %d", i, flushing, got[0], step.want)
			}
			if flushing {
				h.flush()
			}
		}
		h.Close()
	}
}

func TestTableTakesOnlyTheMemoryItNeeds(t *testing.T) {
	const limit = 1 << 20
	h := newHarness(t, vfs.NewMem(), limit)
	defer h.Close()
	memory := func() int { return cap(h.table.entries)*entryBytes + len(h.table.slots)*slotBytes }
	h.observe(entriesOf(0, 100))
	small := memory()
	h.observe(entriesOf(100, 60_000))
	large := memory()
	h.flush()
	h.flush()
	if small > limit/32 || large > limit || large < limit*9/10 || memory() != small {
		t.Errorf("%d bytes at first, %d under load, %d when idle", small, large, memory())
	}
}

// withFilesToMerge returns a set whose files, of each IDs apiece, are due for a merge.
func withFilesToMerge(t *testing.T, fs vfs.FS, each int) (h *harness, ids int) {
	h = newHarness(t, fs, 1<<20)
	t.Cleanup(func() { h.Close() })
	for ; ids < 20*each; ids += each {
		h.observe(entriesOf(ids, ids+each))
		h.flush()
	}
	return h, ids
}

// The merged file has several pieces of filter, and each step of the merge takes a part of an input's chunk.
func TestMergeRunsBesideTheSet(t *testing.T) {
	h, ids := withFilesToMerge(t, vfs.NewMem(), 6000)
	h.observe(entriesOf(ids, ids+3))
	h.flush()
	h.forget(100)
	m, done := h.mergeOf(0, len(h.files)), make(chan error)
	go func() { done <- m.Run(context.Background()) }()

	h.observe(entriesOf(ids-20_000, ids+20_000))
	h.flush()
	h.forget(15_000)
	if h.NextMerge() != nil || h.Released() != nil {
		t.Error("a merge under way must keep its inputs and exclude another")
	}
	check(t, <-done)
	h.Finish(m)
	h.checkDirectory()
	files := h.flush()
	if _, entries := h.Size(); len(files) != 2 || entries != int64(ids+20_000-101) {
		t.Errorf("%d files hold %d entries", len(files), entries)
	}
	h.Close()
	check(t, h.open(files, 1<<20))
	h.observe(entriesOf(0, ids+30_000))
}

func TestCancelledMergeChangesNothing(t *testing.T) {
	h, ids := withFilesToMerge(t, vfs.NewMem(), 10)
	before := h.flush()
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	m := h.NextMerge()
	if err := m.Run(ctx); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v, want a cancellation", err)
	}
	h.Finish(m)
	if h.NextMerge() != nil {
		t.Error("the merge was proposed again at once")
	}
	h.checkDirectory()
	h.observe(entriesOf(0, ids))
	if !slices.Equal(h.flush(), before) || h.NextMerge() == nil {
		t.Error("want the same files, and the merge again after a flush")
	}
}

func TestFailureOfEachDiskOperation(t *testing.T) {
	for failAt, failed := 1, true; failed; failAt++ {
		armed, operations := false, 0
		h, ids := withFilesToMerge(t, errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(errorfs.Op) error {
			if armed {
				if operations++; operations == failAt {
					return errorfs.ErrInjected
				}
			}
			return nil
		})), 3)
		saved := h.flush()
		armed = true
		err := func() error {
			set, err := Open(h.dir, saved, 400)
			if err != nil {
				return err
			}
			h.Set = set
			m := h.NextMerge()
			err = m.Run(context.Background())
			h.Finish(m)
			if err != nil {
				return errors.Join(err, h.try(entriesOf(0, ids)))
			}
			return h.try(entriesOf(ids-3, ids+15))
		}()
		armed = false
		if failed = failAt <= operations; failed != errors.Is(err, errorfs.ErrInjected) {
			t.Fatalf("operation %d of %d failed: got %v", failAt, operations, err)
		}
	}
}

func TestFilesExpireWhole(t *testing.T) {
	h := newHarness(t, vfs.NewMem(), 1<<20)
	defer h.Close()
	h.observe(entriesOf(0, 10))
	first := h.flush()
	h.observe(entriesOf(10, 20))
	var released [][]statedir.File
	for _, through := range []int64{8, 9, 19} {
		h.forget(through)
		released = append(released, h.Released())
	}
	if released[0] != nil || !slices.Equal(released[1], first) || released[2] != nil {
		t.Errorf("released %v, want only %v, with its last entry", released, first)
	}
	if len(h.content(first[0])) == 0 || len(h.flush()) != 0 {
		t.Error("want the released file left on disk, and no file for forgotten entries")
	}
}
