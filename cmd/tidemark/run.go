package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/filerun"
)

var errInterrupted = errors.New("interrupted; run the same command again to resume")

type runOptions struct {
	path, output string
	// date and failOnFlags are for a LedgerReconciliation.
	date        string
	failOnFlags bool
}

func runCommand() *cobra.Command {
	var o runOptions
	command := &cobra.Command{
		Use:   "run -f SPEC --output DIR FILE...",
		Short: "Run a manifest on JSON, CSV or Parquet files, with no cluster",
		Long: "Run a manifest on JSON, CSV or Parquet files, with no cluster.\n\nEach file stands in for a partition of the source, and DIR for the sinks and\n" +
			"the checkpoints. If it is interrupted, the same command resumes it.\n\n" +
			"A LedgerReconciliation takes --date and two files, directories or URLs: the left and the\nright ledger. DIR, which may be a URL, receives the Delta tables.",
		Example: "  tidemark run -f revenue.yaml --output out purchases-*.jsonl\n" +
			"  tidemark run -f ledgers.yaml --output lake --date 2026-01-31 core.jsonl gateway.csv",
		RunE: func(command *cobra.Command, files []string) error {
			switch ledger, err := loadLedger(o.path); {
			case err != nil:
				return exitError{err, exitNeedsPerson}
			case ledger != nil:
				return runLedger(command, ledger.Spec.LedgerData, o, files)
			case o.date != "" || o.failOnFlags:
				return exitError{errors.New("--date and --fail-on-flags need a readable manifest of a LedgerReconciliation"), exitNeedsPerson}
			}
			return runPipeline(command, o, files)
		},
	}
	flags := command.Flags()
	flags.StringVarP(&o.path, "file", "f", "", "the manifest")
	flags.StringVarP(&o.output, "output", "o", "", "the directory for results, side outputs and checkpoints")
	flags.StringVar(&o.date, "date", "", "for a LedgerReconciliation, the `day` to reconcile, such as 2026-01-31")
	flags.BoolVar(&o.failOnFlags, "fail-on-flags", false, fmt.Sprintf("for a LedgerReconciliation, exit with %d if any row is flagged or unreadable", exitFlagged))
	require(command, "file", "output")
	return command
}

func runPipeline(command *cobra.Command, o runOptions, files []string) error {
	if len(files) == 0 {
		return fmt.Errorf("name the files to read: %s", command.UseLine())
	}
	config, err := loadConfig(o.path, manifest.LoadAnyForFiles)
	if err != nil {
		return err
	}
	keepRawInvalid(config)
	job := filerun.Job{Config: config, Files: files, Dir: o.output, Now: time.Now(), Progress: new(filerun.Progress)}
	hide := showProgress(os.Stderr, job.Progress)
	result, err := filerun.Run(command.Context(), job)
	hide()
	if errors.Is(err, context.Canceled) {
		return errInterrupted
	} else if err != nil {
		return err
	}
	return summarise(command.OutOrStdout(), result, job)
}

// keepRawInvalid puts raw records in the invalid output, since they are on this disk already.
func keepRawInvalid(config *control.Config) {
	switch {
	case config.Revenue != nil:
		config.Revenue.KeepRawInvalid = true
	case config.Trending != nil:
		config.Trending.KeepRawInvalid = true
	case config.Fraud != nil:
		config.Fraud.KeepRawInvalid = true
	}
}

// summarise prints what became of the records, and fails if none of them could be used.
func summarise(out io.Writer, result filerun.Result, job filerun.Job) error {
	var text strings.Builder
	counters, file := result.Counters, func(name string) string { return filepath.Join(job.Dir, name+".jsonl") }
	if result.Repeated {
		text.WriteString("This run had already finished.\n")
	}
	fmt.Fprintf(&text, "%12d records in %s\n", counters.Records, time.Since(job.Now).Round(time.Millisecond))
	for _, line := range []struct {
		count       int64
		what, where string
	}{
		{counters.Counted, "counted", file("results")},
		{counters.Duplicates, "duplicates", ""},
		{counters.Conflicts, "conflicts", file("conflicts")},
		{counters.TooLate, "too late", file("too-late")},
		{counters.Invalid, "invalid", file("invalid")},
		{counters.Filtered, "filtered", ""},
	} {
		if line.count == 0 {
			line.where = ""
		}
		text.WriteString(strings.TrimRight(fmt.Sprintf("%12d %-11s %s", line.count, line.what, line.where), " ") + "\n")
	}
	if job.Config.Fraud != nil {
		fmt.Fprintf(&text, "%12d of the counted swipes are declined\n%12d bytes of state\n", result.Declined, result.StateBytes)
	} else {
		fmt.Fprintf(&text, "%12d bytes of state for %d IDs\n", result.StateBytes, result.StateEntries)
	}
	if o := result.Overflow; o.Events > 0 {
		fmt.Fprintf(&text, "warning: %d events are summed as (other), beyond window.maxGroups; the dimension %s has the most values\n", o.Events, o.Dimension)
	}
	if trending := job.Config.Trending; trending != nil && counters.Counted == 0 && counters.Filtered > 0 {
		fmt.Fprintf(&text, "warning: no post has a key in %s (fields.key); check the path, and input.filter\n", trending.Fields.Key)
	} else if counters.Filtered > 0 && counters.Filtered == counters.Records {
		text.WriteString("warning: every record was filtered; check input.filter and emitFrom\n")
	}
	if result.Unsorted > 0 && counters.TooLate > 0 {
		fmt.Fprintf(&text, "warning: %d records are far out of the order of arrival, which can make them too late; sort each file by fields.arrivalTime, or leave that out to run a batch\n", result.Unsorted)
	}
	for _, setting := range result.NeverSeen() {
		fmt.Fprintf(&text, "warning: no counted event has a value for %s; check the path\n", setting)
	}
	allInvalid := counters.Invalid > 0 && counters.Invalid == counters.Records-counters.Filtered
	if counters.Invalid > 0 && !allInvalid {
		fmt.Fprintf(&text, "the last invalid record: %s\n", result.LastInvalid)
	}
	if _, err := io.WriteString(out, text.String()); err != nil {
		return err
	}
	if allInvalid {
		return fmt.Errorf("every record is invalid: %s", result.LastInvalid)
	}
	return nil
}
