// Command workload writes purchases or swipes with a known answer to files, and checks the
// output of "tidemark run" against that answer.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"tidemark.dev/tidemark/test/workload"
)

func main() {
	log.SetFlags(0)
	var err error
	switch args := os.Args[1:]; {
	case len(args) > 0 && args[0] == "revenue":
		err = generate(args[1:])
	case len(args) == 3 && args[0] == "check-revenue":
		err = check(args[1], args[2])
	case len(args) > 0 && args[0] == "fraud":
		err = generateSwipes(args[1:])
	case len(args) == 3 && args[0] == "check-fraud":
		err = checkSwipes(args[1], args[2])
	default:
		log.Fatal("usage: workload revenue|fraud [flags] | workload check-revenue|check-fraud INPUT_DIR OUTPUT_DIR")
	}
	if err != nil {
		log.Fatal(err)
	}
}

func generate(args []string) error {
	var o workload.Options
	flags := flag.NewFlagSet("revenue", flag.ExitOnError)
	out := flags.String("out", "data", "directory for part-N.jsonl and truth.json")
	flags.IntVar(&o.Records, "n", 1_000_000, "number of records")
	flags.Uint64Var(&o.Seed, "seed", 1, "random seed")
	flags.IntVar(&o.Partitions, "partitions", 0, "number of files, one per source partition (default 4)")
	flags.DurationVar(&o.Span, "span", 0, "time over which the records arrive (default 30h)")
	flags.IntVar(&o.Retries, "retries", 0, "percentage of the records that are retries (default 3)")
	flags.IntVar(&o.Countries, "countries", 0, "number of made-up countries, equally frequent (default 20 real ones, skewed)")
	flags.BoolVar(&o.TextIDs, "text-ids", false, "write IDs that are not UUIDs")
	flags.BoolVar(&o.Nested, "nested", false, "write records of about 500 bytes, with order.amount and context.geo.country")
	flags.Func("start", "arrival `time` of the first record (default 2026-09-24T00:00:00Z)", func(s string) (err error) {
		o.Start, err = time.Parse(time.RFC3339, s)
		return err
	})
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: name the directory with -out", flags.Arg(0))
	}
	_, _, err := workload.WriteFiles(*out, o)
	return err
}

func check(input, output string) error {
	truth, err := workload.ReadTruth(input)
	if err != nil {
		return err
	}
	out, err := workload.ReadOutput(output)
	if err != nil {
		return err
	}
	report, err := truth.Check(out)
	if err != nil {
		return err
	}
	fmt.Println(report)
	return nil
}
