package ledger

import (
	"bytes"
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/parquet-go/parquet-go"
	"golang.org/x/text/encoding/unicode"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/store"
)

var writeFixture = flag.Bool("write-fixture", false, "replace testdata/v1 with the work of a new run")

func TestEveryFormatOfFileIsReconciled(t *testing.T) {
	type payment struct {
		ID     string `parquet:"transaction_id"`
		Amount int64  `parquet:"amount,decimal(2:18)"`
		Memo   string `parquet:"memo"`
	}
	var table bytes.Buffer
	errParquet := parquet.Write(&table, []payment{{"a", 150, "kept"}, {"b", -200, ""}})
	wide, errWide := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("transaction_id\tamount\tmemo\r\na\t1.5\tkept\r\nb\t-2\t\r\n")
	for name, content := range map[string]string{
		"parquet": table.String(), "utf-16": wide,
		"array": "[\n  {\"transaction_id\": \"a\",\n   \"amount\": 1.5, \"memo\": \"kept\"},\n  {\"transaction_id\": \"b\", \"amount\": -2}\n]",
	} {
		w := newWorld(t)
		w.must(errParquet)
		w.must(errWide)
		w.put("left/a.csv", "transaction_id,amount\nb,-2\na,1.50")
		w.put("right/file", content)
		if totals := w.run().Totals.Right; totals.Matched != totals.In || totals.In.Rows != 2 || !strings.Contains(w.rows(bronzeRight)[0], "kept") {
			t.Errorf("%s: %+v, and bronze is %q", name, totals, w.rows(bronzeRight))
		}
	}
}

// The fixture is an output whose run was killed after its scan.
func TestTheWorkOfVersion1IsResumed(t *testing.T) {
	const fixture = "testdata/v1"
	w, dir := small(t), t.TempDir()
	if *writeFixture {
		w.must(os.RemoveAll(fixture))
		w.Output = store.NewDir(fixture)
		run, _, err := w.Plan(t.Context())
		w.must(err)
		w.must(run.Scan(t.Context(), whole))
	}
	w.must(os.CopyFS(dir, os.DirFS(fixture)))
	w.Output = store.NewDir(dir)
	w.Observe = func(p Progress) {
		if (p.Stage == v1alpha1.LedgerPlan || p.Stage == v1alpha1.LedgerScan) && p.Resumed != p.Total {
			t.Errorf("work is repeated: %+v", p)
		}
	}
	w.run()
	if want := []string{"a|AMOUNT_MISMATCH|1|2|1|1|FLAGGED|left/a.csv|right/a.csv|2|2"}; !slices.Equal(w.rows(silver), want) {
		t.Errorf("silver is %v", w.rows(silver))
	}
}
