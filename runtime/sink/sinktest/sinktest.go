// Package sinktest checks that an implementation keeps the contract of sink.Sink.
package sinktest

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"testing"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/sink"
)

// Destination is a place, empty at first, to which the pipeline named Pipeline writes Outputs.
type Destination struct {
	// Open returns a new Sink for the place, as another process would have.
	Open func() sink.Sink
	// Read returns, in any order, every row of Outputs[output] that a reader sees, each as a JSON object
	// with the types it was written with. A column that was left out is absent or null.
	Read func(output int) [][]byte
	// LatestOnly says that a revision replaces the lower ones. Otherwise Read returns every revision.
	LatestOnly bool
}

// Run runs the suite. It calls create once for each test, and the tests run one after another.
func Run(t *testing.T, create func(t *testing.T) Destination) {
	for _, test := range []struct {
		name string
		run  func(*harness)
	}{
		{"a new sink has no mark", newSinkHasNoMark},
		{"rows and marks last", rowsAndMarksLast},
		{"tasks have marks of their own", tasksAreIndependent},
		{"a newer owner fences an older", newerOwnerFences},
		{"a claim fences earlier sessions of its owner", claimFencesSameOwner},
		{"a generation restarts the offset and keeps what is closed", generations},
		{"the mark tells whether an interrupted write happened", interruptedWrites},
		{"a claim stops a busy writer", claimStopsBusyWriter},
		{"text and numbers are kept exactly", awkwardValues},
		{"a recount replaces FINAL, and all can be read back", recountAndScan},
		{"a large write", largeWrite},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(&harness{T: t, Destination: create(t)}) })
	}
}

const task = "merger"

type harness struct {
	*testing.T
	Destination
	// written is what the destination must hold.
	written books
}

func owner(generation, epoch int64) sink.Owner {
	return sink.Owner{Generation: generation, Epoch: epoch}
}

// writer is a session with the mark that it last stored.
type writer struct {
	session sink.Session
	mark    sink.Mark
}

// try writes rows and moves the mark on by one.
func (w *writer) try(ctx context.Context, rows books) (rejected int, err error) {
	next := w.mark
	next.Offset++
	if rejected, err = w.session.Write(ctx, rows.rows(w.mark.Offset), next); err == nil {
		w.mark = next
	}
	return rejected, err
}

// claim leaves the session open until the test ends, as a zombie would.
func (h *harness) claim(task string, owner sink.Owner) *writer {
	h.Helper()
	session, mark, err := h.Open().Claim(h.Context(), task, owner)
	if err != nil {
		h.Fatalf("Claim by %+v: %v", owner, err)
	}
	h.Cleanup(session.Close)
	return &writer{session, mark}
}

func (h *harness) write(w *writer, rows books) {
	h.Helper()
	if rejected, err := w.try(h.Context(), rows); err != nil || rejected != 0 {
		h.Fatalf("Write at %+v: %d rejected, error %v", w.mark, rejected, err)
	}
	h.written.add(rows)
}

func (h *harness) wantWriteRefused(w *writer, rows books) {
	h.Helper()
	if _, err := w.try(h.Context(), rows); err == nil {
		h.Fatalf("a session at %+v wrote after a later claim", w.mark)
	}
}

func (h *harness) wantClaimFenced(owner sink.Owner) {
	h.Helper()
	session, _, err := h.Open().Claim(h.Context(), task, owner)
	if err == nil {
		session.Close()
	}
	if !errors.Is(err, fault.ErrFenced) {
		h.Fatalf("Claim by the outdated %+v: got %v, want ErrFenced", owner, err)
	}
}

func (h *harness) wantMark(got, want sink.Mark) {
	h.Helper()
	if got != want {
		h.Fatalf("the mark is %+v, want %+v", got, want)
	}
}

func (h *harness) wantPeek(task string, want sink.Mark) {
	h.Helper()
	got, err := h.Open().Peek(h.Context(), task)
	if err != nil {
		h.Fatalf("Peek: %v", err)
	}
	h.wantMark(got, want)
}

// wantRows checks that a reader sees each written row once, and no other.
func (h *harness) wantRows() {
	h.Helper()
	results := h.written.Results
	if h.LatestOnly {
		results = latest(results)
	}
	seen := decode[Result](h, Results)
	for i := range seen {
		seen[i].WindowStart = seen[i].WindowStart.UTC()
	}
	wantSame(h, seen, results)
	wantSame(h, decode[Record](h, TooLate), h.written.Records)
}

func latest(results []Result) []Result {
	var kept []Result
	seen := map[string]bool{}
	for _, result := range slices.Backward(results) {
		if key := string(result.key()); !seen[key] {
			seen[key] = true
			kept = append(kept, result)
		}
	}
	return kept
}

func decode[T Result | Record](h *harness, output int) []T {
	h.Helper()
	lines := h.Read(output)
	rows := make([]T, len(lines))
	for i, line := range lines {
		if err := json.Unmarshal(line, &rows[i]); err != nil {
			h.Fatalf("the row %.300s: %v", line, err)
		}
	}
	return rows
}

func wantSame[T Result | Record](h *harness, got, want []T) {
	h.Helper()
	surplus := map[string]int{}
	for _, row := range got {
		surplus[string(encode(row))]++
	}
	for _, row := range want {
		surplus[string(encode(row))]--
	}
	for row, n := range surplus {
		if n != 0 {
			h.Fatalf("a reader sees %d rows of %d; among the differences, %+d of %.300s", len(got), len(want), n, row)
		}
	}
}
