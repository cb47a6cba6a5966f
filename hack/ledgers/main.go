// Command ledgers writes two ledgers with known differences: core.jsonl, gateway.csv and truth.csv.
package main

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"tidemark.dev/tidemark/test/workload/ledgers"
)

func main() {
	var o ledgers.Options
	dir := flag.String("out", "data", "directory for the files")
	flag.IntVar(&o.Transactions, "n", 1_000_000, "number of transactions")
	flag.Uint64Var(&o.Seed, "seed", 1, "random seed")
	flag.BoolVar(&o.Hot, "hot", false, "give a third of the rows one placeholder ID")
	flag.Parse()
	if err := write(*dir, o); err != nil {
		log.Fatal(err)
	}
}

func write(dir string, o ledgers.Options) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	left, errLeft := os.Create(filepath.Join(dir, "core.jsonl"))
	right, errRight := os.Create(filepath.Join(dir, "gateway.csv"))
	if err := errors.Join(errLeft, errRight); err != nil {
		return err
	}
	truth, err := ledgers.Generate(o, left, right)
	answer := []byte("transaction_id,reason\n")
	for _, id := range slices.Sorted(maps.Keys(truth.Flags)) {
		answer = fmt.Appendf(answer, "%s,%s\n", id, truth.Flags[id])
	}
	return errors.Join(err, left.Close(), right.Close(), os.WriteFile(filepath.Join(dir, "truth.csv"), answer, 0o644))
}
