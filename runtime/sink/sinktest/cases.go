package sinktest

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"time"

	"tidemark.dev/tidemark/runtime/sink"
)

func newSinkHasNoMark(h *harness) {
	if h.Open().String() == "" {
		h.Error("the sink has no name")
	}
	h.wantPeek(task, sink.NoMark)
	want := sink.Mark{Owner: owner(1, 1), ClosedThrough: math.MinInt64}
	h.wantMark(h.claim(task, owner(1, 1)).mark, want)
	h.wantPeek(task, want)
	h.wantRows()
}

func rowsAndMarksLast(h *harness) {
	w := h.claim(task, owner(1, 1))
	h.write(w, books{[]Result{NewResult("DE", 1, "EARLY"), NewResult("FR", 1, "EARLY"), NewResult("DE", 2, "EARLY")}, []Record{NewRecord(7)}})
	h.wantRows()
	// The session must outlive a Peek.
	h.wantPeek(task, w.mark)
	h.write(w, books{Results: []Result{NewResult("DE", 3, "ON_TIME"), NewResult("DE", 4, "FINAL")}})
	w.mark.Offset, w.mark.ClosedThrough = 1<<60, 1772362800000
	h.write(w, books{})
	h.wantPeek(task, w.mark)
	h.wantMark(h.claim(task, owner(1, 1)).mark, w.mark)
	h.wantRows()
}

func tasksAreIndependent(h *harness) {
	first := h.claim("shard-1", owner(1, 9))
	h.write(first, sample(1))
	h.wantPeek("shard-10", sink.NoMark)
	second := h.claim("shard-10", owner(1, 1))
	h.write(second, sample(2))
	h.write(first, sample(3))
	h.wantPeek("shard-1", first.mark)
	h.wantPeek("shard-10", second.mark)
	h.wantRows()
}

func newerOwnerFences(h *harness) {
	old := h.claim(task, owner(1, 1))
	h.write(old, sample(1))
	sleeper := h.claim(task, owner(1, 2))
	current := h.claim(task, owner(1, 3))
	h.wantMark(current.mark, sink.Mark{Owner: owner(1, 3), Offset: 1, ClosedThrough: math.MinInt64})
	h.wantWriteRefused(old, sample(-1))
	// The sleeper wakes only when the sink may have cleaned up the traces of its time.
	for n := range int64(20) {
		h.write(current, sample(2+n))
	}
	h.wantWriteRefused(sleeper, sample(-2))
	h.wantClaimFenced(owner(1, 2))
	h.wantPeek(task, current.mark)

	// A refused claim may have ended the rightful session, as it does in Kafka, but not its right.
	again := h.claim(task, owner(1, 3))
	h.wantMark(again.mark, current.mark)
	h.write(again, sample(100))
	h.wantRows()
}

func claimFencesSameOwner(h *harness) {
	first := h.claim(task, owner(1, 1))
	h.write(first, sample(1))
	second := h.claim(task, owner(1, 1))
	h.wantWriteRefused(first, sample(-1))
	h.wantPeek(task, second.mark)
	h.write(second, sample(2))
	h.wantRows()
}

func generations(h *harness) {
	old := h.claim(task, owner(1, 50))
	old.mark.ClosedThrough = -3600000
	h.write(old, books{Results: []Result{NewResult("DE", 1<<32+9, "EARLY")}})
	current := h.claim(task, owner(2, 1))
	want := sink.Mark{Owner: owner(2, 1), ClosedThrough: -3600000}
	h.wantMark(current.mark, want)
	h.wantPeek(task, want)
	h.wantWriteRefused(old, sample(-1))
	h.write(current, books{Results: []Result{NewResult("DE", 2<<32+1, "ON_TIME")}})
	h.wantClaimFenced(owner(1, 51))
	h.wantPeek(task, current.mark)
	h.wantRows()
}

// settle claims the task after a write with an unknown outcome, and believes the mark.
func (h *harness) settle(w *writer, doubtful books) *writer {
	h.Helper()
	next := h.claim(task, w.mark.Owner)
	want := w.mark
	if next.mark.Offset != want.Offset {
		want.Offset++
		h.written.add(doubtful)
	}
	h.wantMark(next.mark, want)
	return next
}

// interruptedWrites cancels writes at moments spread over the time that one takes.
func interruptedWrites(h *harness) {
	const steps, size = 6, 200
	batch := func(n int64) (rows books) {
		for i := range int64(size) {
			rows.add(sample(n*size + i))
		}
		return rows
	}
	w := h.claim(task, owner(1, 1))
	start := time.Now()
	h.write(w, batch(steps))
	whole := time.Since(start)
	for step := range int64(steps) {
		rows := batch(step)
		ctx, cancel := context.WithTimeout(h.Context(), whole*time.Duration(step)/steps)
		_, err := w.try(ctx, rows)
		cancel()
		if err == nil {
			h.written.add(rows)
		} else {
			w = h.settle(w, rows)
		}
	}
	h.wantRows()
}

func claimStopsBusyWriter(h *harness) {
	zombie := h.claim(task, owner(1, 1))
	h.write(zombie, sample(0))
	ctx, cancel := context.WithCancel(h.Context())
	busy, stopped := make(chan struct{}), make(chan struct{})
	defer func() { cancel(); <-stopped }()
	go func() {
		defer close(stopped)
		for {
			if _, err := zombie.try(ctx, sample(zombie.mark.Offset)); err != nil {
				return
			}
			if zombie.mark.Offset == 3 {
				close(busy)
			}
		}
	}()
	select {
	case <-busy:
	case <-stopped:
		h.Fatal("the writer failed before anyone else claimed")
	}
	current := h.claim(task, owner(1, 2))
	select {
	case <-stopped:
	case <-time.After(time.Minute):
		h.Fatal("the writer goes on after a later claim")
	}
	// Only the write that failed is in doubt.
	if lead := current.mark.Offset - zombie.mark.Offset; lead != 0 && lead != 1 {
		h.Fatalf("the claim found offset %d, but writes were acknowledged through %d", current.mark.Offset, zombie.mark.Offset)
	}
	for n := int64(1); n < current.mark.Offset; n++ {
		h.written.add(sample(n))
	}
	h.wantPeek(task, current.mark)
	h.wantRows()
}

func awkwardValues(h *harness) {
	var rows books
	for i, text := range []string{
		"", " ", "a", "A", "a ", "NULL", "null", `\N`, `\.`, `\u0000`, `'); DROP TABLE revenue; --`, `"`, `\`, "{a,b}", "$1 %s ?", "../..",
		"line\nbreak\r\ttab", "\x01\x1f\x7f", "<&>", "\u00e9", "e\u0301", "日本語", "\U0001F9FE", "\u2028\u2029", "\u202eright", "\ufeff", "\ufffd", "\uffff", "\U0010FFFF",
	} {
		result := NewResult(text, 1, "EARLY")
		result.Dimensions[text] = "name"
		rows.add(books{[]Result{result}, []Record{{Pipeline: Pipeline, Key: text, Offset: int64(i), Raw: text}}})
	}
	for i, revenue := range []string{"0", "-0.000000001", "170141183460469231731687303715.884105727", "-99999999999999999999.5"} {
		result := NewResult("", 1<<53-1, "FINAL")
		result.Dimensions, result.Revenue, result.Partial = map[string]string{}, revenue, true
		result.WindowStart = time.Date([]int{1, 1969, 2038, 9999}[i], 12, 31, 23, 59, 59, 999e6, time.UTC)
		rows.Results = append(rows.Results, result)
	}
	// The largest object and row that the contract allows, in text that does not compress.
	random := rand.New(rand.NewPCG(1, 2))
	wide := NewResult(noise(random, 2048-len(`{"country":""}`)), 1, "EARLY")
	rows.add(books{[]Result{wide}, []Record{
		{Pipeline: Pipeline, Key: "least", Offset: math.MinInt64},
		{Pipeline: Pipeline, Key: "greatest", Offset: math.MaxInt64, Raw: noise(random, 899<<10)},
	}})
	h.write(h.claim(task, owner(1, 1)), rows)
	h.wantRows()
}

func noise(random *rand.Rand, size int) string {
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"
	var text strings.Builder
	for range size {
		text.WriteByte(letters[random.IntN(len(letters))])
	}
	return text.String()
}

func largeWrite(h *harness) {
	const windows, revisions, records = 20_000, 3, 40_000
	var rows books
	for revision := range int64(revisions) {
		for window := range windows {
			rows.Results = append(rows.Results, NewResult(fmt.Sprint(window), revision+1, "EARLY"))
		}
	}
	for offset := range int64(records) {
		rows.Records = append(rows.Records, NewRecord(offset))
	}
	w := h.claim(task, owner(1, 1))
	h.write(w, rows)
	h.wantPeek(task, w.mark)
	h.wantRows()
}
