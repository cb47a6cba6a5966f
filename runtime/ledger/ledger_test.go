package ledger

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/batch"
	"tidemark.dev/tidemark/runtime/ledger/match"
	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/test/workload/ledgers"
)

func TestADayEqualsItsTruthAndASecondRunChangesNothing(t *testing.T) {
	w := newWorld(t)
	truth := w.generate(ledgers.Options{Transactions: 8000, Every: 20})
	report := w.run()
	w.must(truth.Check(t.Context(), w.Output, day))
	for side, in := range []string{report.Totals.Left.In.Amount.String(), report.Totals.Right.In.Amount.String()} {
		if want := ledgers.Decimal(truth.Cents[side]); in != want {
			t.Errorf("side %d has %s in, want %s", side, in, want)
		}
	}
	if p := report.Plan; p.ScanUnits < 20 || p.JoinUnits < 10 || p.Broadcast != "" || p.SplitBuckets > 0 || len(p.Salted) > 0 {
		t.Errorf("the plan is %+v", p)
	}
	before := w.keys("")
	if !w.run().Unchanged || !slices.Equal(w.keys(""), before) || len(w.litter()) > 0 {
		t.Errorf("the second run left %v", w.keys(""))
	}
}

func TestPodsThatShareTheStagesGiveTheSameDay(t *testing.T) {
	w := newWorld(t)
	truth := w.generate(ledgers.Options{Transactions: 3000, Every: 20})
	planned, err := w.Stage(t.Context(), v1alpha1.LedgerPlan, 0, whole)
	w.must(err)
	for _, stage := range []v1alpha1.LedgerStage{v1alpha1.LedgerScan, v1alpha1.LedgerJoin} {
		for pod := range 3 {
			_, err := w.Stage(t.Context(), stage, planned.Run, Share{pod, 3})
			w.must(err)
		}
	}
	// The second commit is that of a pod whose predecessor was killed before it could answer.
	for range 2 {
		result, err := w.Stage(t.Context(), v1alpha1.LedgerCommit, planned.Run, whole)
		if err != nil || result.Outcome.Flagged != int64(len(truth.Flags)) {
			t.Fatalf("%+v, %v", result, err)
		}
	}
	w.must(truth.Check(t.Context(), w.Output, day))
}

func TestFilesThatCannotBeReadInPlaceGiveTheSameRows(t *testing.T) {
	var plain []string
	for _, compress := range []bool{false, true} {
		w := newWorld(t)
		w.generate(ledgers.Options{Transactions: 2000, Every: 20})
		content, err := store.Read(t.Context(), w.input, "right/gateway.csv")
		w.must(err)
		content = []byte("\ufeff" + strings.NewReplacer("Z,m1", "Z,\"two\r\nlines\"\r\n\r\nx,y,z,m", "\n", "\r\n").Replace(string(content)))
		if compress {
			var packed bytes.Buffer
			zipper := gzip.NewWriter(&packed)
			_, err := zipper.Write(content)
			w.must(err)
			w.must(zipper.Close())
			content = packed.Bytes()
		}
		w.put("right/gateway.csv", string(content))
		run, commit := w.uncommitted()
		if blocks := run.plan.Files[1][0].Blocks; slices.ContainsFunc(blocks, func(b block) bool { return (b.Copy != "") != compress }) {
			t.Errorf("compressed: %t, blocks: %v", compress, blocks)
		}
		w.must(commit(t.Context()))
		if rows := slices.Concat(w.rows(bronzeRight), w.rows(silver)); !compress {
			plain = rows
		} else if !slices.Equal(rows, plain) || !w.run().Unchanged || len(w.litter()) > 0 {
			t.Errorf("the compressed file gives %d other rows than the plain one's %d, and leaves %v", len(rows), len(plain), w.litter())
		}
	}
}

func TestAHotIDIsSalted(t *testing.T) {
	w := newWorld(t)
	w.sizes.MinUnit, w.sizes.MaxUnit = 1<<20, 1<<20
	truth := w.generate(ledgers.Options{Transactions: 30_000, Hot: true})
	plan := w.run().Plan
	w.must(truth.Check(t.Context(), w.Output, day))
	if len(plan.Salted) != 1 || plan.Salted[0].ID != ledgers.HotID || plan.Salted[0].Rows < 18_000 || plan.Salted[0].Salts != plan.ScanUnits {
		t.Errorf("the plan is %+v", plan)
	}
	if want := ledgers.HotID + "|DUPLICATE|"; !strings.HasPrefix(w.rows(gold)[0], want) || !strings.Contains(w.rows(gold)[0], "|10000|10000|") {
		t.Errorf("gold starts with %s", w.rows(gold)[0])
	}
}

func TestAnOversizedBucketIsSplit(t *testing.T) {
	w := newWorld(t)
	w.sizes.MinUnit, w.sizes.MaxUnit = 2<<10, 2<<10
	text := []byte("transaction_id,amount\n")
	for i, found := 0, 0; found < 500; i++ {
		if id := fmt.Sprint(i); batch.RunBucket(xxh3.HashString(id)) == 0 {
			text, found = fmt.Appendf(text, "%s,1\n", id), found+1
		}
	}
	w.put("left/a.csv", string(text))
	w.put("right/a.csv", string(text))
	if report := w.run(); report.Plan.SplitBuckets != 1 || report.Plan.JoinUnits < 5 || report.Totals.Left.Matched.Rows != 500 {
		t.Errorf("%+v", report)
	}
}

func TestABroadcastGivesTheRowsOfAShuffle(t *testing.T) {
	for small, side := range []string{"left", "right"} {
		random := rand.New(rand.NewPCG(uint64(small), 1))
		var files [2]string
		for i := range files {
			text, rows := []byte("transaction_id,amount\n,1\n"), map[bool]int{true: 600, false: 12_000}[i == small]
			for row := range rows {
				id := random.IntN(8000)
				if row%3 == 0 {
					id = 1
				}
				text = fmt.Appendf(text, "id-%d,%d\n", id, random.IntN(2))
			}
			files[i] = string(text)
		}
		var rows [2][]string
		var plans [2]Strategy
		for i, limit := range []int64{1, 1 << 20} {
			w := newWorld(t)
			w.sizes.MaxBroadcast = limit
			w.put("left/a.csv", files[0])
			w.put("right/a.csv", files[1])
			report := w.run()
			rows[i], plans[i] = slices.Concat(w.rows(silver), w.rows(gold)), report.Plan
			for reason, ids := range report.Totals.Flags {
				if ids == 0 {
					t.Errorf("the input has no case of %s", reason)
				}
			}
		}
		if !slices.Equal(rows[0], rows[1]) || plans[0].Broadcast != "" || plans[1].Broadcast != side || plans[1].ShuffledBytes != 0 {
			t.Errorf("%+v gives %d rows, and %+v gives %d that differ", plans[0], len(rows[0]), plans[1], len(rows[1]))
		}
	}
}

func TestIDsThatShareAHashStayApart(t *testing.T) {
	var records [][]byte
	for _, id := range []string{"a", "b", "a"} {
		records = append(records, appendEntry(nil, []byte(id), match.Left, &match.Entry{Sum: match.Sum{Rows: 1}}))
	}
	var same groups
	same.gather(records)
	if len(same) != 2 || same[0].pair[0].Rows != 2 || same[1].pair[0].Rows != 1 {
		t.Errorf("%+v", same)
	}
}
