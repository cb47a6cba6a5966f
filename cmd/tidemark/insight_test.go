package main

import (
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
)

func TestPreviewAndAdvise(t *testing.T) {
	manifest := write(t, "spec.yaml", "{apiVersion: tidemark.dev/v1alpha1, kind: RevenuePipeline, metadata: {name: p}, spec: {fields: {arrivalTime: at}, watermark: {outOfOrderness: 0s}, window: {allowedLateness: 5s}, deduplication: {retention: 1m}}}")
	events := write(t, "events", `{"event_id":1,"event_time":"2026-09-24T11:00:20Z","at":"2026-09-24T11:00:20Z","amount":5}
{"event_id":2,"event_time":"2026-09-24T10:59:00Z","at":"2026-09-24T11:00:25Z","amount":5}`)
	if out := succeeds(t, "preview", "-f", manifest, "--records", "1", events); !strings.HasPrefix(out, "Records: 1 read, 1 counted") {
		t.Errorf("preview printed %s", out)
	}
	patch := strings.Join(strings.Fields(succeeds(t, "advise", "-f", manifest, "-o", "patch", "--on-time", "50%", events)), "")
	if want := `{"spec":{"watermark":{"outOfOrderness":"0s"},"window":{"allowedLateness":"30s"},"deduplication":{"retention":null}}}`; patch != want {
		t.Errorf("the patch is %s, want %s", patch, want)
	}
	fails(t, "no record is valid", "preview", "-f", manifest, write(t, "other", "{}"))
	fails(t, "name files to read", "preview", "-f", manifest)
	fails(t, "for topics", "preview", "-f", manifest, "--since", "1h", events)
	fails(t, "such as 99.9%", "advise", "-f", manifest, "--complete", "0.999", events)
	fails(t, "one of text, json", "preview", "-f", manifest, "-o", "yaml", events)
}

func TestVersionAsJSON(t *testing.T) {
	var build struct{ Version string }
	if err := json.Unmarshal([]byte(succeeds(t, "version", "-o", "json")), &build); err != nil || build.Version != version {
		t.Errorf("got %+v, %v", build, err)
	}
}

func TestHelpUsesTheNameItWasCalledBy(t *testing.T) {
	for args, want := range map[string][]string{
		"/bin/tidemark status -h":               {"  tidemark status [NAME]", "  tidemark status purchases"},
		"/bin/kubectl-tidemark status -h":       {"  kubectl tidemark status [NAME]", "  kubectl tidemark status purchases"},
		"/bin/kubectl_complete-tidemark savepo": {"savepoint\t"},
		"/bin/tidemark completion zsh":          {"#compdef tidemark"},
	} {
		cmd := command(t)
		cmd.Args = strings.Fields(args)
		out, err := cmd.Output()
		for _, phrase := range want {
			if err != nil || !strings.Contains(string(out), phrase) {
				t.Errorf("%s: %v, want %q in %.600s", args, err, phrase, out)
			}
		}
	}
}

func TestTheManualHasEveryCommand(t *testing.T) {
	manual := read(t, filepath.Join("..", "..", "docs", "cli.md"))
	for _, command := range rootCommand().Commands() {
		if !command.Hidden && !strings.Contains(manual, "`"+command.Name()+"`") {
			t.Errorf("docs/cli.md lacks the command %s", command.Name())
		}
	}
}
