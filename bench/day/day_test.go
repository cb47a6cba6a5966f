//go:build linux

package main

import (
	"testing"

	"tidemark.dev/tidemark/runtime/control"
)

func TestASmallDayIsExactAndExpires(t *testing.T) {
	const ids = 200_000
	r, err := run(t.Context(), options{ids: ids, shards: 2, root: t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	if full, end := r.samples[stepsPerRetention].disk, r.samples.last().disk; full < 20*ids || end > full*5/4 {
		t.Errorf("the volume has %d bytes after one retention, and %d at the end", full, end)
	}
}

func TestWrongBooksAreRefused(t *testing.T) {
	input, right := &purchases{unique: 2, retries: 1, cents: 300}, control.Counters{Records: 3, Counted: 2, Duplicates: 1}
	if err := (books{"a": 100, "b": 200}).check(right, input); err != nil {
		t.Error(err)
	}
	if (books{"a": 100, "b": 201}).check(right, input) == nil || (books{"a": 300}).check(control.Counters{Records: 3, Counted: 3}, input) == nil {
		t.Error("a cent too many or a counted retry passes")
	}
}
