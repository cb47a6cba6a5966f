package match

import (
	"strings"
	"testing"

	"tidemark.dev/tidemark/runtime/money"
)

func TestTotalsThatLoseARowOrACentDoNotBalance(t *testing.T) {
	one, err := money.Parse([]byte("0.01"))
	if err != nil {
		t.Fatal(err)
	}
	for want, spoil := range map[string]func(*Totals){
		"":                             func(*Totals) {},
		"left ledger has 2 rows":       func(t *Totals) { t.Left.In.Rows++ },
		"add up to 1 worth 0.02":       func(t *Totals) { t.Right.Unreadable.Amount = one },
		"are matched with 0 right row": func(t *Totals) { t.Right.Flagged, t.Right.Matched = t.Right.Matched, Sum{} },
	} {
		row := Sum{Rows: 1, Amount: one}
		totals := Totals{Left: SideTotals{In: row}, Right: SideTotals{In: row}}
		pair := Pair{{Sum: row}, {Sum: row}}
		totals.Count(&pair, pair.Judge())
		spoil(&totals)
		if err := totals.Balance(); (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%v, want %q", err, want)
		}
	}
}
