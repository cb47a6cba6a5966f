package sinktest

import (
	"cmp"
	"encoding/json"
	"slices"

	"tidemark.dev/tidemark/runtime/sink"
)

func recountAndScan(h *harness) {
	stream, recounts := h.claim(task, owner(1, 1)), h.claim("recount", owner(2, 0))
	h.write(stream, books{[]Result{NewResult("JP", 1, "EARLY"), NewResult("JP", 2, "FINAL")}, []Record{NewRecord(7)}})
	var last Result
	for revision := range int64(2) {
		last = NewResult("JP", 10+revision, "FINAL")
		last.Recount, last.Revenue = true, "123456789012345678901.000000001"
		h.write(recounts, books{Results: []Result{last}})
		h.wantRows()
	}
	h.wantPeek(task, stream.mark)

	if _, volatile := h.Open().(sink.Volatile); volatile {
		return // It makes no promise to hold what was written.
	}
	scanner, ok := h.Open().(sink.Scanner)
	if !ok {
		h.Fatal("the sink is no Scanner")
	}
	var seen []Result
	err := scanner.Scan(h.Context(), Results, sink.Span{Column: "window_start", From: last.WindowStart}, func(row []byte) error {
		seen = append(seen, Result{})
		return json.Unmarshal(row, &seen[len(seen)-1])
	})
	if err != nil {
		h.Fatalf("Scan: %v", err)
	}
	slices.SortFunc(seen, func(a, b Result) int { return cmp.Compare(a.Revision, b.Revision) })
	wantSame(h, latest(seen), []Result{last})
}
