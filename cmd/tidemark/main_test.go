package main

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const asCommand = "TIDEMARK_TEST_AS_COMMAND"

// TestMain lets tests run this binary as the command, so that they see its exit code and can kill it.
func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func command(t *testing.T, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(t.Context(), os.Args[0], args...)
	cmd.Env = append(os.Environ(), asCommand+"=1")
	return cmd
}

// succeeds runs the command and returns what it printed.
func succeeds(t *testing.T, args ...string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := command(t, args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("tidemark %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out)
}

// fails runs the command and expects exit code 1 with one line that holds want.
func fails(t *testing.T, want string, args ...string) {
	t.Helper()
	var stderr bytes.Buffer
	cmd := command(t, args...)
	cmd.Stderr = &stderr
	_ = cmd.Run() // The exit code says how it went.
	message := strings.TrimSpace(stderr.String())
	if cmd.ProcessState.ExitCode() != 1 || !strings.Contains(message, want) || strings.Contains(message, "\n") {
		t.Errorf("tidemark %s: %v with %q, want one line with %q", strings.Join(args, " "), cmd.ProcessState, message, want)
	}
}

func write(t *testing.T, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

func TestValidate(t *testing.T) {
	sample := filepath.Join("..", "..", "config", "samples", "minimal.yaml")
	if out := succeeds(t, "validate", "-f", sample); !strings.Contains(out, "is valid") {
		t.Errorf("printed %q", out)
	}
	fails(t, "spec.windw", "validate", write(t, "spec.yaml", read(t, sample)+"  windw: {}\n"))
	for _, clash := range []string{"  exchange: {topic: hourly-revenue}\n", "  exchange: {topic: hourly-revenue.invalid}\n"} {
		fails(t, "is used twice", "validate", write(t, "spec.yaml", read(t, sample)+clash))
	}
	fails(t, "tidemark run takes the manifest as it is", "validate", filepath.Join(filepath.Dir(sample), "files.yaml"))
	fails(t, "no such file", "validate", "absent.yaml")
	fails(t, "name a manifest", "validate")
}

func TestValidateTakesEveryKind(t *testing.T) {
	samples, err := filepath.Glob(filepath.Join("..", "..", "config", "samples", "*.yaml"))
	if err != nil {
		t.Fatal(err)
	}
	all := "{apiVersion: v1, kind: Secret, metadata: {name: other}}\n"
	for _, sample := range samples {
		if filepath.Base(sample) != "files.yaml" {
			all += "---\n" + read(t, sample)
		}
	}
	out := succeeds(t, "validate", write(t, "all.yaml", all))
	if strings.Count(out, "is valid") != len(samples)-1 || !strings.Contains(out, ": Savepoint ") || !strings.Contains(out, ": RevenueRecount ") {
		t.Errorf("of %d samples, printed %s", len(samples)-1, out)
	}
	const head = "---\napiVersion: tidemark.dev/v1alpha1\nmetadata: {name: bad}\n"
	for document, want := range map[string]string{
		"kind: Savepoint\nspec: {pipeline: {name: p}, ttl: 7d}":                                                       "Savepoint bad: spec.ttl",
		"kind: RevenueRecount\nspec: {pipeline: {name: p}, from: '2026-01-02T00:00:00Z', to: '2026-01-01T00:00:00Z'}": "RevenueRecount bad: spec",
		"kind: SavePoint": `not "SavePoint"`,
	} {
		fails(t, want, "validate", write(t, "all.yaml", all+head+document))
	}
}
