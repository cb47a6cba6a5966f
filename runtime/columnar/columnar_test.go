package columnar

import (
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"tidemark.dev/tidemark/runtime/money"
	"tidemark.dev/tidemark/test/workload/ledgers"
)

var fields = []Field{{"text", Text}, {"label", Label}, {"long", Long}, {"amount", Amount}}

func TestAnotherReaderFindsWhatWasWritten(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	w := NewWriter(fields)
	for _, rows := range []int{1, 7, 8, 9, 129, pageValues - 1, pageValues, pageValues + 1, 3*pageValues + 5} {
		for _, nullPercent := range []int{0, 1, 50, 100} {
			w.Reset()
			var want []string
			for row := range rows {
				text, label, long := strings.Repeat("é", random.IntN(20)), fmt.Sprint("l", random.IntN(1+row/20)), int64(random.Uint64())>>random.IntN(64)
				written := fmt.Sprintf("%d.%08d1", random.Int64N(2e14)-1e14, random.IntN(1e8))
				amount, err := money.Parse([]byte(written))
				if err != nil {
					t.Fatal(err)
				}
				cells := []string{text, label, fmt.Sprint(long), written}
				for i, add := range []func(*Column){
					func(c *Column) { c.Text([]byte(text)) }, func(c *Column) { c.Label(label) },
					func(c *Column) { c.Long(long) }, func(c *Column) { c.Amount(amount) },
				} {
					if random.IntN(100) < nullPercent {
						cells[i], add = "-", (*Column).Null
					}
					add(&w.Columns[i])
				}
				want = append(want, strings.Join(cells, "|"))
			}
			file, size, err := w.Finish()
			if err != nil {
				t.Fatal(err)
			}
			content, _ := io.ReadAll(file)
			got, err := ledgers.AppendRows(nil, content)
			if err != nil || size != int64(len(content)) || !slices.Equal(got, want) {
				t.Fatalf("%d rows, %d%% null: read %d rows that differ, from %d of %d bytes: %v", rows, nullPercent, len(got), len(content), size, err)
			}
		}
	}
}

func TestARaggedRowIsRefused(t *testing.T) {
	w := NewWriter(fields)
	w.Columns[0].Null()
	if _, _, err := w.Finish(); err == nil || !strings.Contains(err.Error(), "label has 0 values for 1 rows") {
		t.Fatal(err)
	}
}
