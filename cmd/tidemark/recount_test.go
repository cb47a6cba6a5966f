package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestRecountAndExplainOnFiles(t *testing.T) {
	manifest := write(t, "spec.yaml", "{apiVersion: tidemark.dev/v1alpha1, kind: RevenuePipeline, metadata: {name: shop}, spec: {fields: {arrivalTime: at}}}")
	input := write(t, "in.jsonl", `{"event_id":"a=b","event_time":"2026-03-01T10:05:00Z","at":"2026-03-01T10:05:00Z","amount":100}
{"event_id":"tick","event_time":"2026-03-04T10:05:00Z","at":"2026-03-04T10:05:00Z","amount":1}
{"event_id":"overdue","event_time":"2026-03-01T10:06:00Z","at":"2026-03-04T10:06:00Z","amount":20}
`)
	dir := t.TempDir()
	with := func(args ...string) []string { return append(args, "-f", manifest, "--output", dir, input) }
	says := func(output, want string) {
		t.Helper()
		if !strings.Contains(strings.Join(strings.Fields(output), " "), want) {
			t.Errorf("want %q in\n%s", want, output)
		}
	}
	fails(t, "holds no run", with("recount")...)
	succeeds(t, with("run")...)
	stream := read(t, dir, "results.jsonl")

	output := succeeds(t, with("recount", "--replace", "a=b=10")...)
	says(output, "100.00 30.00 -70.00 too_late +1, amended +0 awaiting approval")
	approval := regexp.MustCompile(`--approve=\S+`).FindString(output)
	fails(t, "not that of this difference", with("recount", approval)...)
	fails(t, "not ID=AMOUNT", with("recount", "--replace", "a")...)
	says(succeeds(t, with("recount", "--approve", "--from", "2026-03-02")...), "No row differs")
	if read(t, dir, "results.jsonl") != stream {
		t.Fatal("the results changed without approval")
	}

	says(succeeds(t, with("recount", "--replace", "a=b=10", approval)...), "Published 1 corrections")
	says(strings.TrimPrefix(read(t, dir, "results.jsonl"), stream), `"revenue":"30.00","event_count":2,"revision":8589934593,"result_state":"FINAL"`)
	says(succeeds(t, with("recount", "--approve")...), "Published 0 corrections")
	says(succeeds(t, with("explain", "overdue")...), "in.jsonl:3 2026-03-01T10:06:00Z 2026-03-01T10:00:00Z {} 20.00 too late counted")
	fails(t, `no record has the ID "nobody"`, with("explain", "nobody")...)
}
