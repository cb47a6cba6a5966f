package ledger

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/test/workload/ledgers"
)

const day = "2026-01-31"

// world is a job whose inputs are the directories left and right of one store.
type world struct {
	*Job
	t     testing.TB
	input store.Ranged
	now   time.Time
}

func newWorld(t testing.TB) *world {
	w := &world{t: t, input: store.NewMemory(), now: time.Date(2026, 2, 1, 0, 0, 0, 0, time.UTC)}
	format := v1alpha1.LedgerFormat{Fields: v1alpha1.LedgerFields{TransactionID: "transaction_id", Amount: "amount"}}
	w.Job = &Job{
		Date: day, Output: store.NewMemory(), Workers: 4, Now: func() time.Time { return w.now }, Observe: func(Progress) {},
		Inputs: [2]Input{{Name: "left/", Store: w.input, Path: "left", Format: format}, {Name: "right/", Store: w.input, Path: "right", Format: format}},
		sizes:  sizes{Block: 4 << 10, MinUnit: 32 << 10, MaxUnit: 64 << 10, MaxBroadcast: 1 << 20},
	}
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	if err != nil {
		w.t.Fatal(err)
	}
}

func (w *world) put(key, content string) {
	w.t.Helper()
	w.must(w.input.Put(w.t.Context(), key, strings.NewReader(content)))
}

func (w *world) generate(o ledgers.Options) ledgers.Truth {
	w.t.Helper()
	var left, right bytes.Buffer
	truth, err := ledgers.Generate(o, &left, &right)
	w.must(err)
	w.put("left/core.jsonl", left.String())
	w.put("right/gateway.csv", right.String())
	return truth
}

func (w *world) run() *Report {
	w.t.Helper()
	w.now = w.now.Add(time.Minute)
	report, err := w.Run(w.t.Context())
	w.must(err)
	return report
}

func (w *world) rows(t table) []string {
	w.t.Helper()
	rows, err := ledgers.Rows(w.t.Context(), w.Output, string(t), w.Date)
	w.must(err)
	return rows
}

func (w *world) keys(prefix string) []string {
	w.t.Helper()
	keys, err := w.Output.List(w.t.Context(), prefix)
	w.must(err)
	return keys
}

// litter returns what is in the output and is no log, report, live file or probe of the store.
func (w *world) litter() []string {
	w.t.Helper()
	var live []string
	for _, t := range ledgers.Tables {
		files, err := ledgers.Files(w.t.Context(), w.Output, t)
		w.must(err)
		live = append(live, files...)
	}
	return slices.DeleteFunc(w.keys(""), func(key string) bool {
		return slices.Contains(live, key) || strings.Contains(key, "/_delta_log/") || strings.HasPrefix(key, "reports/") || strings.HasPrefix(key, ".probe/")
	})
}

func (w *world) fails(do func(context.Context) error, reason fault.Reason, phrase string) {
	w.t.Helper()
	if err := do(w.t.Context()); fault.ReasonOf(err) != reason || !strings.Contains(err.Error(), phrase) {
		w.t.Errorf("got %v (%s), want %s with %q", err, fault.ReasonOf(err), reason, phrase)
	}
}

// uncommitted takes a run as far as its commit.
func (w *world) uncommitted() (run *Run, commit func(context.Context) error) {
	w.t.Helper()
	run, _, err := w.Plan(w.t.Context())
	w.must(err)
	w.must(run.Scan(w.t.Context(), whole))
	w.must(run.Join(w.t.Context(), whole))
	return run, func(ctx context.Context) error {
		_, err := run.Commit(ctx)
		return err
	}
}
