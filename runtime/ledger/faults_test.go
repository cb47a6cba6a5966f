package ledger

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/test/workload/ledgers"
)

var errKilled = errors.New("killed")

// hooked calls before ahead of each change to a store, which does not happen if that fails.
type hooked struct {
	store.Ranged
	before func(verb, key string) error
}

func (h hooked) change(verb, key string, do func() error) error {
	if err := h.before(verb, key); err != nil {
		return err
	}
	return do()
}

func (h hooked) Put(ctx context.Context, key string, content io.Reader) error {
	return h.change("put", key, func() error { return h.Ranged.Put(ctx, key, content) })
}

func (h hooked) Create(ctx context.Context, key string, content []byte) error {
	return h.change("create", key, func() error { return h.Ranged.Create(ctx, key, content) })
}

func (h hooked) Delete(ctx context.Context, key string) error {
	return h.change("delete", key, func() error { return h.Ranged.Delete(ctx, key) })
}

// runUntil lets a run make so many changes, as if it were killed then. It counts the files that the run tried to store.
func (w *world) runUntil(changes int64) (files int64, finished bool) {
	w.t.Helper()
	var made, stored atomic.Int64
	job := *w.Job
	job.Output = hooked{w.Output, func(verb, _ string) error {
		if verb == "put" {
			stored.Add(1)
		}
		if made.Add(1) > changes {
			return errKilled
		}
		return nil
	}}
	_, err := job.Run(w.t.Context())
	if !errors.Is(err, errKilled) {
		w.must(err)
	}
	return stored.Load(), err == nil
}

func (w *world) contents() (all [][]string) {
	for _, t := range tables {
		all = append(all, w.rows(t))
	}
	return all
}

func TestAKillAtAnyPointShowsEachTableWholeAndLosesNoReview(t *testing.T) {
	for name, right := range map[string]string{"shuffle": strings.Repeat("b,2\n", 200), "broadcast": ""} {
		prepare := func() *world {
			w := newWorld(t)
			w.Workers, w.sizes.Block, w.sizes.MinUnit = 1, 256, 512
			w.put("left/a.csv", "transaction_id,amount\na,1\n"+strings.Repeat("b,2\n", 200))
			w.put("right/a.csv", "transaction_id,amount\na,2\n"+right)
			w.run()
			w.review("a", review{Status: new("DONE")})
			w.put("right/a.csv", "transaction_id,amount\na,3\nc,4\n"+right)
			return w
		}
		calm := prepare()
		before := calm.contents()
		calm.run()
		after := calm.contents()
		for changes, finished := int64(0), false; !finished; changes++ {
			w := prepare()
			_, finished = w.runUntil(changes)
			for i, rows := range w.contents() {
				if !slices.Equal(rows, before[i]) && !slices.Equal(rows, after[i]) {
					t.Fatalf("%s, killed after %d changes: %s shows %v", name, changes, tables[i], rows)
				}
			}
			w.run()
			if !slices.EqualFunc(w.contents(), after, slices.Equal) || len(w.litter()) != len(calm.litter()) || len(w.keys("gold/_delta_log/")) != 3 {
				t.Fatalf("%s, killed after %d changes and resumed: gold is %v, and %v are left", name, changes, w.rows(gold), w.litter())
			}
		}
	}
}

func TestTwentyKillsEachRepeatLittle(t *testing.T) {
	calm, w := newWorld(t), newWorld(t)
	for _, w := range []*world{calm, w} {
		w.sizes.Block, w.sizes.MinUnit = 1<<10, 1<<10
		w.generate(ledgers.Options{Transactions: 4000, Every: 20})
	}
	needed, _ := calm.runUntil(1 << 62)
	random, total := rand.New(rand.NewPCG(5, 6)), int64(0)
	for range 20 {
		files, finished := w.runUntil(5 + random.Int64N(25))
		if total += files; finished {
			t.Fatal("the run finished before its kill")
		}
	}
	files, _ := w.runUntil(1 << 62)
	if repeated := total + files - needed; repeated > 20*needed/10/2 || files > needed/2 {
		t.Errorf("20 kills repeated %d files of a run of %d, and left %d to do", repeated, needed, files)
	}
	if !slices.EqualFunc(w.contents(), calm.contents(), slices.Equal) || len(w.litter()) > 0 {
		t.Errorf("the tables differ, or %v are left", w.litter())
	}
}

func small(t *testing.T) *world {
	w := newWorld(t)
	w.put("left/a.csv", "transaction_id,amount\na,1\n")
	w.put("right/a.csv", "transaction_id,amount\na,2\n")
	return w
}

func TestAReviewThatRacesTheMergeIsKept(t *testing.T) {
	w := small(t)
	w.run()
	w.put("right/a.csv", "transaction_id,amount\na,3\n")
	job, raced := *w.Job, false
	job.Output = hooked{w.Output, func(_, key string) error {
		if strings.HasPrefix(key, "gold/_delta_log/") && !raced {
			raced = true
			w.review("a", review{Status: new("DONE"), Note: new("just now")})
		}
		return nil
	}}
	_, err := job.Run(t.Context())
	w.must(err)
	if rows := w.rows(gold); len(rows) != 1 || !strings.HasPrefix(rows[0], "a|AMOUNT_MISMATCH|1|3|") || !strings.HasSuffix(rows[0], "|DONE|just now") {
		t.Errorf("gold is %v", rows)
	}
}

func TestAnInputThatChangesDuringARunIsNotMixedIn(t *testing.T) {
	for _, content := range []string{"transaction_id,amount\na,1\n", "transaction_id"} {
		w := small(t)
		run, _, err := w.Plan(t.Context())
		w.must(err)
		w.put("right/a.csv", content)
		w.fails(func(ctx context.Context) error { return run.Scan(ctx, whole) }, InputChanged, "right/a.csv")
	}
}

func TestAnOvertakenRunCannotCommit(t *testing.T) {
	w := small(t)
	old, commit := w.uncommitted()
	w.put("right/a.csv", "transaction_id,amount\na,1\n")
	w.run()
	w.fails(commit, Superseded, "another run")
	w.fails(func(ctx context.Context) error { _, err := old.replaceDay(ctx, silver, nil); return err }, Superseded, "a later run")
	if len(w.rows(gold)) > 0 || len(w.rows(silver)) != 1 || len(w.litter()) > 0 {
		t.Errorf("gold is %v, and %v are left", w.rows(gold), w.litter())
	}
}

func TestDamagedWorkIsNeverCommitted(t *testing.T) {
	for _, c := range []struct {
		prefix, from, to string
		reason           fault.Reason
		phrase           string
	}{
		{"scan/", `"amount":"1.00"`, `"amount":"1.01"`, Unbalanced, "has 1 rows worth 1.01"},
		{"join/", `"rows":1}]`, `"rows":2}]`, Unbalanced, "would get 2 rows instead of 1"},
		{"join/", `.parquet`, `.gone`, fault.CheckpointCorrupt, "has been deleted"},
		{"join/", `"version":1`, `"version":2`, fault.CheckpointCorrupt, "its version is 2"},
	} {
		w := small(t)
		run, commit := w.uncommitted()
		key := w.keys(run.dir() + c.prefix)[0]
		receipt, err := store.Read(t.Context(), w.Output, key)
		w.must(err)
		w.must(w.Output.Put(t.Context(), key, bytes.NewReader(bytes.Replace(receipt, []byte(c.from), []byte(c.to), 1))))
		if w.fails(commit, c.reason, c.phrase); len(w.keys("bronze/left/_delta_log/")) > 0 {
			t.Error("a table was committed")
		}
	}
}

func TestReplacedAndAbandonedFilesGoAfterAWeek(t *testing.T) {
	w := small(t)
	w.run()
	w.put("right/a.csv", "transaction_id,amount\na,3\n")
	w.run()
	replaced := len(w.litter())
	w.Date = "2026-01-01"
	w.uncommitted()
	w.Date = day
	if w.run(); replaced != len(tables) || len(w.litter()) <= 2*replaced {
		t.Fatalf("%d files were replaced, and %v are left", replaced, w.litter())
	}
	w.now = w.now.Add(abandonedAfter + time.Hour)
	if w.run(); len(w.litter()) > 0 {
		t.Errorf("%v are left", w.litter())
	}
}

func TestADeletedTableIsWrittenAgain(t *testing.T) {
	w := small(t)
	w.run()
	w.must(store.DeleteAll(t.Context(), w.Output, "silver/"))
	if w.run().Unchanged || len(w.rows(silver)) != 1 {
		t.Errorf("silver is %v", w.rows(silver))
	}
}
