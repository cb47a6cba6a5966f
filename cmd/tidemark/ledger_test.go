package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestALedgerRunHasAnExitCodeForEachOutcome(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "odd #?% name")
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	sample, err := os.ReadFile("../../config/samples/ledgers.yaml")
	if err != nil {
		t.Fatal(err)
	}
	t.Chdir(dir)
	const head = "apiVersion: tidemark.dev/v1alpha1\nkind: LedgerReconciliation\nmetadata: {name: a}\n"
	for name, content := range map[string]string{
		"sample.yaml": string(sample), "bare.yaml": head + "spec: {}", "typo.yaml": head + "spec: {lefft: {}}",
		"undated.yaml": strings.Replace(string(sample), "{date}", "today", 1),
		"core.jsonl":   `{"transaction_id":"a","amount":1.5}`, "same.csv": "transaction_id,amount\na,1.50", "other.csv": "transaction_id,amount\na,2\nb,",
		"empty.csv": "", "wrong.csv": "id,sum\na,1",
	} {
		if err := os.WriteFile(name, []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	const run = "run -f sample.yaml -o lake --date 2026-01-31 core.jsonl "
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"validate sample.yaml", 0, "LedgerReconciliation end-of-day is valid"},
		{"validate undated.yaml", 1, "spec.left.url: must hold {date}"},
		{run + "same.csv --fail-on-flags", 0, "Join   1 of 1 units"},
		{"run -f bare.yaml -o lake --date 2026-01-31 core.jsonl same.csv", 0, "nothing changed"},
		{run + "other.csv", 0, "other.csv, row 3: amount"},
		{run + "other.csv --fail-on-flags", exitFlagged, "1 AMOUNT_MISMATCH"},
		{run + "absent.csv", exitInputMissing, "absent.csv, is missing"},
		{run + "empty.csv", exitInputMissing, "empty.csv, has no rows"},
		{run + "wrong.csv", exitNeedsPerson, "lacks"},
		{run + "/dev/null", exitNeedsPerson, "is not a file"},
		{"run -f sample.yaml -o lake --date 2026-01-31 same.csv same.csv", exitNeedsPerson, "are the same"},
		{run, exitNeedsPerson, "both ledgers"},
		{run + "same.csv --date 2026-02-30", exitNeedsPerson, "not a day"},
		{run + "same.csv -f typo.yaml", exitNeedsPerson, "lefft"},
		{run + "same.csv -o same.csv", exitRetry, "not a directory"},
	} {
		var output strings.Builder
		command, code := rootCommand(), 0
		for _, sub := range command.Commands() {
			sub.SetOut(&output)
			sub.SetErr(&output)
		}
		command.SetArgs(strings.Fields(c.args))
		if err := command.ExecuteContext(t.Context()); err != nil {
			code = exitCode(err)
			output.WriteString(err.Error())
		}
		if code != c.code || !strings.Contains(output.String(), c.want) {
			t.Errorf("%s exited with %d, want %d and %q:\n%s", c.args, code, c.code, c.want, &output)
		}
	}
}
