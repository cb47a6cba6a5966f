//go:build servers

package ledger

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/runtime/store/bucket"
	"tidemark.dev/tidemark/test/servers"
	"tidemark.dev/tidemark/test/workload/ledgers"
)

func TestDeltaRSAndDuckDBReadTheTablesAndAReviewSurvives(t *testing.T) {
	w, dir := newWorld(t), t.TempDir()
	w.Output, w.sizes = store.NewDir(dir), sizes{}
	truth := w.generate(ledgers.Options{Transactions: 30_000, Every: 100})
	w.run()
	ids := slices.Sorted(maps.Keys(truth.Flags))
	got := servers.DeltaScript(t, `
os.chdir(sys.argv[1])
for name, sql in [
    ("bronze/left", "select count(*), max(row), count(error), count(header), min(file), min(date) from t"),
    ("bronze/right", "select count(*), max(row) - 1, count(error), count(header), min(file), min(date) from t"),
    ("silver", "select sum(left_count), cast(sum(left_amount) as decimal(20,2)), sum(right_count), cast(sum(right_amount) as decimal(20,2)), count(*) filter (where status = 'MATCHED') from t"),
    ("gold", "select transaction_id, reason from t order by 1"),
]:
    table = DeltaTable(name)
    query(table, sql)
    duck.read_parquet(table.file_uris(), hive_partitioning=True).create_view("t")
    show(duck.sql(sql).fetchall())
show(duck.sql("select count(*) from t where flag_key <> left(sha256(date || '|' || transaction_id), 32)").fetchall())
table.update(new_values={"review_status": "ESCALATED", "review_note": "it's odd"}, predicate=f"transaction_id = '{sys.argv[2]}'")
table.optimize.compact()
table.create_checkpoint()
os.remove("gold/_delta_log/00000000000000000000.json")
`, dir, ids[0])
	var flags strings.Builder
	for _, id := range ids {
		fmt.Fprintf(&flags, "%s|%s\n", id, truth.Flags[id])
	}
	want := ""
	for _, answer := range []string{
		fmt.Sprintf("%d|%[1]d|0|0|left/core.jsonl|%s\n", truth.Rows[0], day),
		fmt.Sprintf("%d|%[1]d|0|%[1]d|right/gateway.csv|%s\n", truth.Rows[1], day),
		fmt.Sprintf("%d|%s|%d|%s|%d\n", truth.Rows[0], ledgers.Decimal(truth.Cents[0]), truth.Rows[1], ledgers.Decimal(truth.Cents[1]), truth.Matched),
		flags.String(),
	} {
		want += answer + answer
	}
	if got != want+"0\n" {
		t.Fatalf("the readers saw\n%.1000s\nwant\n%.1000s", got, want)
	}

	const reviews = `query(DeltaTable(sys.argv[1] + "/gold"), "select transaction_id, reason, review_status, review_note, left_amount from t where review_status <> 'OPEN' or transaction_id = 'new' order by 1")`
	reviewed := servers.DeltaScript(t, reviews, dir)
	w.put("left/late.jsonl", `{"transaction_id":"new","amount":-1.5}`)
	w.run()
	if got := servers.DeltaScript(t, reviews, dir); !strings.Contains(got, "|ESCALATED|it's odd|") || got != reviewed+"new|MISSING_RIGHT|OPEN|None|-1.500000000\n" {
		t.Errorf("the reviews were\n%s\nand are\n%s", reviewed, got)
	}
}

func TestADayInS3(t *testing.T) {
	s3 := servers.NewS3(t, servers.S3Options{})
	s3.Setenv(t)
	w, url := newWorld(t), "s3://"+s3.NewBucket(t)
	root, closer, err := bucket.Open(t.Context(), v1alpha1.ObjectStore{URL: url}, "")
	w.must(err)
	defer func() { w.must(closer.Close()) }()
	source := func(path string) v1alpha1.LedgerSource {
		return v1alpha1.LedgerSource{ObjectStore: v1alpha1.ObjectStore{URL: url + path}, LedgerFormat: w.Inputs[0].Format}
	}
	job, closeJob, err := Open(t.Context(), v1alpha1.LedgerData{
		Left: source("/core/{date}/"), Right: source("/gateway-{date}.csv"), Output: v1alpha1.ObjectStore{URL: url + "/lake"},
	}, day, "")
	w.must(err)
	defer closeJob()
	w.Job = job
	w.fails(func(ctx context.Context) error { _, err := job.Run(ctx); return err }, InputMissing, url+"/core/"+day+"/, is missing")

	var left, right bytes.Buffer
	truth, err := ledgers.Generate(ledgers.Options{Transactions: 20_000, Every: 100}, &left, &right)
	w.must(err)
	w.must(root.Put(t.Context(), "core/"+day+"/part-0.jsonl", &left))
	w.must(root.Put(t.Context(), "gateway-"+day+".csv", &right))
	w.runUntil(20)
	w.run()
	w.must(truth.Check(t.Context(), job.Output, day))
	if !w.run().Unchanged || len(w.litter()) > 0 {
		t.Errorf("%v are left", w.litter())
	}
}
