package ledger

import (
	"os"
	"path/filepath"
	"testing"

	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/test/workload/ledgers"
)

func BenchmarkDay(b *testing.B) {
	const transactions = 2_000_000
	for name, hot := range map[string]bool{"even": false, "hot": true} {
		b.Run(name, func(b *testing.B) {
			w, dir := newWorld(b), b.TempDir()
			w.sizes, w.Workers = sizes{}, DefaultWorkers()
			var files [2]*os.File
			for side := range files {
				var err error
				files[side], err = os.Create(filepath.Join(dir, w.Inputs[side].Path))
				w.must(err)
				defer func() { w.must(files[side].Close()) }()
				w.Inputs[side].Store = store.NewDir(dir)
			}
			_, err := ledgers.Generate(ledgers.Options{Transactions: transactions, Hot: hot}, files[0], files[1])
			w.must(err)
			for b.Loop() {
				w.Output = store.NewDir(b.TempDir())
				w.run()
			}
			b.ReportMetric(float64(transactions*b.N)/b.Elapsed().Seconds(), "transactions/s")
		})
	}
}
