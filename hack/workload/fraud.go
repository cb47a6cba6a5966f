package main

import (
	"flag"
	"fmt"
	"time"

	"tidemark.dev/tidemark/test/workload/swipes"
)

func generateSwipes(args []string) error {
	var o swipes.Options
	flags := flag.NewFlagSet("fraud", flag.ExitOnError)
	out := flags.String("out", "data", "directory for part-N.jsonl, truth.json and truth.csv")
	records := flags.Int("n", 1_000_000, "number of records")
	span := flags.Duration("span", 30*time.Hour, "time over which the records arrive")
	flags.Uint64Var(&o.Seed, "seed", 1, "random seed")
	flags.IntVar(&o.Partitions, "partitions", 4, "number of files, one per source partition")
	flags.IntVar(&o.Cards, "cards", 0, "number of cards (default a tenth of the records)")
	flags.IntVar(&o.Retries, "retries", 0, "retries per thousand records")
	flags.IntVar(&o.Late, "late", 0, "swipes up to 8 hours late, per thousand records")
	flags.IntVar(&o.Overdue, "overdue", 0, "swipes 27 to 60 hours late, per thousand records")
	flags.IntVar(&o.Invalid, "invalid", 0, "invalid swipes per thousand records")
	if err := flags.Parse(args); err != nil {
		return err
	}
	switch {
	case flags.NArg() > 0:
		return fmt.Errorf("unexpected argument %q: name the directory with -out", flags.Arg(0))
	case min(*records, o.Partitions) < 1 || min(int(*span), o.Cards, o.Retries, o.Late, o.Overdue, o.Invalid) < 0:
		return fmt.Errorf("-n (%d) and -partitions (%d) must be positive, and no flag negative", *records, o.Partitions)
	case o.Cards == 0:
		o.Cards = *records / 10
	}
	_, err := swipes.NewGenerator(o).WriteFiles(*out, *records, *span)
	return err
}

func checkSwipes(input, output string) error {
	truth, err := swipes.ReadTruth(input)
	if err != nil {
		return err
	}
	report, err := truth.CheckFiles(output)
	if err == nil {
		fmt.Println(report)
	}
	return err
}
