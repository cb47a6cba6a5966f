package ledger

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/columnar"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/store"
)

// TestScripts runs the transcripts in testdata/scripts. Their commands are:
//
//	put KEY           stores an input file; \xff in it is that byte
//	set SETTING       changes the right ledger's: marker, cents or decimal-comma; or next-day
//	run               prints the outcome
//	show TABLE        prints the day's rows
//	cat KEY           prints an object of the output
//	review ID STATUS  edits gold as a person would, with the input as the note
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata/scripts", func(t *testing.T, path string) {
		w := newWorld(t)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			arg := func(i int) string { return d.CmdArgs[i].Key }
			switch d.Cmd {
			case "put":
				w.put(arg(0), strings.ReplaceAll(d.Input, `\xff`, "\xff"))
			case "set":
				w.set(arg(0))
			case "run":
				report, err := w.Run(t.Context())
				if err != nil {
					return fmt.Sprintf("%s: %v", fault.ReasonOf(err), err)
				}
				return fmt.Sprintf("matched %d, flagged %d, unchanged %t", report.Totals.Left.Matched.Rows, report.Totals.FlaggedIDs(), report.Unchanged)
			case "show":
				return strings.Join(w.rows(table(arg(0))), "\n")
			case "cat":
				content, err := store.Read(t.Context(), w.Output, arg(0))
				w.must(err)
				return string(content)
			case "review":
				w.review(arg(0), review{Status: new(arg(1)), Note: &d.Input})
			default:
				t.Fatalf("unknown command %s", d.Cmd)
			}
			return ""
		})
	})
}

func (w *world) set(setting string) {
	switch right := &w.Inputs[1]; setting {
	case "marker":
		right.Marker = "done"
	case "cents":
		right.Format.Input.Amount = &v1alpha1.AmountFormat{Scale: 2}
	case "decimal-comma":
		right.Format.Input.CSV = &v1alpha1.LedgerCSV{DecimalMark: v1alpha1.DecimalComma}
	case "next-day":
		w.Date = "2026-02-01"
	default:
		w.t.Fatalf("unknown setting %s", setting)
	}
}

// review commits as another writer does: it leaves the day's stamp as it is.
func (w *world) review(id string, verdict review) {
	w.t.Helper()
	ctx := w.t.Context()
	snapshot, err := w.table(gold).Load(ctx)
	w.must(err)
	run, rewritten, files := &Run{job: w.Job}, columnar.NewWriter(goldFields), written{}
	for _, file := range snapshot.Files(w.Date) {
		w.must(run.readGold(ctx, file, func(row *goldRow) error {
			if row.ID == id {
				row.review = verdict
			}
			row.writeTo(rewritten)
			return nil
		}))
	}
	w.must(run.put(ctx, gold, rewritten, files))
	w.must(snapshot.Replace(ctx, w.Date, files[gold], snapshot.Stamp(w.Date), w.now))
	if !slices.ContainsFunc(w.rows(gold), func(row string) bool { return strings.HasPrefix(row, id+"|") }) {
		w.t.Fatalf("%s is not flagged", id)
	}
}
