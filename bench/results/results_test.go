package results

import "testing"

func TestTable(t *testing.T) {
	if got, want := (Table{{"Engine", "MiB"}, {"a", MiB(3 << 19)}}).String(), "| Engine | MiB |\n|---|--:|\n| a | 1.5 |\n"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
