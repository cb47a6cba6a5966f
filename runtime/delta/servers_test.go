//go:build servers

package delta

import (
	"fmt"
	"testing"
	"time"

	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/test/servers"
)

func TestEachWriterReadsTheOthersCheckpoint(t *testing.T) {
	dir := t.TempDir()
	table := newTable(store.NewDir(dir))
	dropLogUpTo := func(last int64) {
		for version := range last {
			must(t, table.Store.Delete(t.Context(), commitKey(version)))
		}
	}
	write(t, table, otherDay, "other", 99, time.Now())
	for n := range int64(9) {
		write(t, table, day, fmt.Sprint("f ", n), n, time.Now())
	}
	dropLogUpTo(9)
	got := servers.DeltaScript(t, `
t = DeltaTable(sys.argv[1])
query(t, "select id, n, date from t order by n")
print(t.transaction_version("tidemark/2026-02-01"))
t.update(updates={"n": "n + 1"}, predicate="id = 'other'")
write_deltalake(t, QueryBuilder().execute("select 'undated' as id, cast(0 as bigint) as n, cast(null as date) as date").read_all(), mode="append")
t.alter.set_table_properties({"delta.deletedFileRetentionDuration": "interval 2 days"})
t.create_checkpoint()
`, dir)
	if want := "f 8|8|2026-01-31\nother|99|2026-02-01\n99\n"; got != want {
		t.Fatalf("delta-rs read\n%s", got)
	}

	dropLogUpTo(12)
	s := load(t, table)
	if retention, _ := s.Retention(); s.checkpointed != 12 || s.Stamp(otherDay) != 99 || len(s.Files(otherDay)) != 1 || retention != 48*time.Hour {
		t.Fatalf("checkpoint %d, stamp %d, files %v, retention %s", s.checkpointed, s.Stamp(otherDay), s.Files(otherDay), retention)
	}
	for n := range int64(10) {
		write(t, table, day, fmt.Sprint("g", n), n, time.Now())
	}
	dropLogUpTo(22)
	got = servers.DeltaScript(t, `query(DeltaTable(sys.argv[1]), "select id, n, date from t order by n")`, dir)
	if want := "undated|0|None\ng9|9|2026-01-31\nother|100|2026-02-01\n"; got != want {
		t.Errorf("delta-rs read\n%s", got)
	}
}
