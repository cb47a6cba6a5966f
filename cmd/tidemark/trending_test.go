package main

import (
	"strings"
	"testing"
)

func TestRunTakesATrendingPipeline(t *testing.T) {
	const sample = "../../config/samples/trending.yaml"
	dir := t.TempDir()
	succeeds(t, "run", "-f", sample, "-o", dir, write(t, "a.jsonl", `{"timestamp":"2026-09-24T10:00:00Z","hashtags":["Go"]}`+"\n{broken\n"))
	if lists := strings.Count(read(t, dir, "results.jsonl"), `"top":[{"key":"go","count":1}]`); lists != 60 {
		t.Errorf("the post is in %d lists", lists)
	}
	if invalid := read(t, dir, "invalid.jsonl"); !strings.Contains(invalid, `"raw":"{broken"`) {
		t.Errorf("the invalid output is %s", invalid)
	}
	summary := succeeds(t, "run", "-f", sample, "-o", t.TempDir(), write(t, "b.jsonl", `{"timestamp":"2026-09-24T10:00:00Z","tags":["go"]}`))
	if !strings.Contains(summary, "no post has a key in hashtags") {
		t.Errorf("a wrong path gives\n%s", summary)
	}
}
