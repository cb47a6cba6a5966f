package delta

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"tidemark.dev/tidemark/runtime/columnar"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/store"
)

const day, otherDay = "2026-01-31", "2026-02-01"

var noon = time.Date(2026, 2, 1, 12, 0, 0, 0, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newTable(s store.Store) Table {
	return Table{Name: "test", Store: s, Fields: []columnar.Field{{Name: "id", Type: columnar.Text}, {Name: "n", Type: columnar.Long}}}
}

func load(t *testing.T, table Table) *Snapshot {
	t.Helper()
	snapshot, err := table.Load(t.Context())
	must(t, err)
	return snapshot
}

// write replaces a day with one file of one row.
func write(t *testing.T, table Table, date, id string, n int64, now time.Time) File {
	t.Helper()
	w := columnar.NewWriter(table.Fields)
	w.Columns[0].Text([]byte(id))
	w.Columns[1].Long(n)
	content, size, err := w.Finish()
	must(t, err)
	file := File{Key: Directory(date) + id + ".parquet", Size: size, Rows: 1}
	must(t, table.Store.Put(t.Context(), file.Key, content))
	snapshot := load(t, table)
	must(t, snapshot.Replace(t.Context(), date, []File{file}, n, now))
	must(t, snapshot.Checkpoint(t.Context(), now))
	return file
}

func TestACommitKeepsItsFormat(t *testing.T) {
	table := newTable(store.NewMemory())
	must(t, load(t, table).Replace(t.Context(), day, []File{{Key: Directory(day) + "a b.parquet", Size: 10, Rows: 2}}, 1, noon))
	must(t, load(t, table).Replace(t.Context(), day, nil, 2, noon))
	var got []byte
	for version := range int64(2) {
		commit, err := store.Read(t.Context(), table.Store, commitKey(version))
		must(t, err)
		got = append(got, regexp.MustCompile(`"id":"[^"]*"`).ReplaceAll(commit, []byte(`"id":"ID"`))...)
	}
	if want, _ := os.ReadFile("testdata/commits.jsonl"); string(got) != string(want) {
		t.Errorf("the commits are\n%s", got)
	}
}

func TestOnlyOneOfTwoWritersCommits(t *testing.T) {
	table := newTable(store.NewMemory())
	loser := load(t, table)
	winner := write(t, table, day, "a", 1, noon)
	if err := loser.Replace(t.Context(), day, nil, 2, noon); !errors.Is(err, ErrConflict) {
		t.Fatal(err)
	}
	if s := load(t, table); !slices.Equal(s.Files(day), []File{winner}) || s.Stamp(day) != 1 {
		t.Errorf("the day is %v, stamped %d", s.Files(day), s.Stamp(day))
	}
}

func TestACheckpointStandsForTheCommitsBeforeIt(t *testing.T) {
	table := newTable(store.NewMemory())
	other := write(t, table, otherDay, "other", 99, noon)
	var last File
	for n := range int64(11) {
		last = write(t, table, day, fmt.Sprint("f ", n), n, noon)
	}
	for version := range int64(10) {
		must(t, table.Store.Delete(t.Context(), commitKey(version)))
	}
	// An unfinished checkpoint of several parts is passed over.
	must(t, table.Store.Create(t.Context(), logDir+"00000000000000000011.checkpoint.0000000001.0000000002.parquet", nil))
	s := load(t, table)
	if !slices.Equal(s.Files(day), []File{last}) || !slices.Equal(s.Files(otherDay), []File{other}) || s.Stamp(otherDay) != 99 || len(s.tombstones) != 10 {
		t.Errorf("files %v and %v, stamp %d, %d tombstones", s.Files(day), s.Files(otherDay), s.Stamp(otherDay), len(s.tombstones))
	}
	must(t, table.Store.Delete(t.Context(), commitKey(10)))
	if _, err := table.Load(t.Context()); fault.ReasonOf(err) != fault.SinkIncompatible {
		t.Errorf("a gap in the log gave %v", err)
	}
}

func TestVacuumSparesWhatSomeoneMayNeed(t *testing.T) {
	table := newTable(store.NewMemory())
	write(t, table, day, "expired", 1, noon)
	write(t, table, day, "replaced", 2, noon)
	write(t, table, day, "live", 3, noon.Add(time.Hour))
	for _, name := range []string{"abandoned", "foreign"} {
		must(t, table.Store.Create(t.Context(), Directory(day)+name+".parquet", nil))
	}
	must(t, load(t, table).Vacuum(t.Context(), noon.Add(defaultRetention), func(key string) bool { return !strings.Contains(key, "foreign") }))
	keys, err := store.Sub(table.Store, Directory(day)).List(t.Context(), "")
	if want := []string{"foreign.parquet", "live.parquet", "replaced.parquet"}; err != nil || !slices.Equal(keys, want) {
		t.Errorf("%v are left, want %v: %v", keys, want, err)
	}
}

func TestATableThatACommitCouldDamageIsRefused(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{`"minWriterVersion":2`, `"minWriterVersion":4`, "writer version 4"},
		{`"minReaderVersion":1`, `"minReaderVersion":2`, "reader version 2"},
		{`"minWriterVersion":2`, `"minWriterVersion":7,"writerFeatures":["invariants","deletionVectors"]`, "features deletionVectors,"},
		{`"configuration":{}`, `"configuration":{"delta.appendOnly":"true"}`, "append-only"},
		{`"configuration":{}`, `"configuration":{"delta.deletedFileRetentionDuration":"soon"}`, "interval 7 days"},
		{`"partitionColumns":["date"]`, `"partitionColumns":[]`, "not partitioned"},
		{`\"name\":\"n\"`, `\"name\":\"m\"`, "column m, whose values would be lost"},
		{`\"long\"`, `\"double\"`, `n as "double"`},
		{`\"nullable\":true`, `\"nullable\":false`, "constraint"},
		{`"path":"`, `"path":"s3://elsewhere/`, "not a path below it"},
		{`"path":"`, `"path":"../`, "not a path below it"},
		{`{"txn"`, `{"txn`, "unreadable"},
	} {
		table := newTable(store.NewMemory())
		write(t, table, day, "a", 1, noon)
		commit, err := store.Read(t.Context(), table.Store, commitKey(0))
		must(t, err)
		must(t, table.Store.Put(t.Context(), commitKey(0), strings.NewReader(strings.Replace(string(commit), c.from, c.to, 1))))
		if _, err := table.Load(t.Context()); fault.ReasonOf(err) != fault.SinkIncompatible || !strings.Contains(err.Error(), c.want) {
			t.Errorf("with %s: %v, want %q", c.to, err, c.want)
		}
	}
}
