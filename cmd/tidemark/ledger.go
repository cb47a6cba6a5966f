package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/ledger"
	"tidemark.dev/tidemark/runtime/ledger/match"
)

// The exit codes of a reconciliation, by which a scheduler knows what to do.
const (
	exitRetry        = 1
	exitNeedsPerson  = 2
	exitInputMissing = 3
	exitFlagged      = 4
)

// exitError is an error with an exit code of its own.
type exitError struct {
	error
	code int
}

func (e exitError) Unwrap() error { return e.error }

func exitCode(err error) int {
	if exit, ok := errors.AsType[exitError](err); ok {
		return exit.code
	}
	return exitRetry
}

// runLedger reconciles a day, and gives each outcome its exit code.
func runLedger(command *cobra.Command, data v1alpha1.LedgerData, o runOptions, files []string) error {
	report, err := reconcileFiles(command, data, o.date, o.output, files)
	switch reason := fault.ReasonOf(err); {
	case errors.Is(err, context.Canceled):
		return errInterrupted
	case reason == ledger.InputMissing:
		return exitError{err, exitInputMissing}
	case !ledger.Mendable(reason):
		return exitError{err, exitNeedsPerson}
	case err == nil && o.failOnFlags && report.Totals.FlaggedIDs()+report.Totals.Left.Unreadable.Rows+report.Totals.Right.Unreadable.Rows > 0:
		return exitError{fmt.Errorf("%s is committed, and has flagged or unreadable rows", o.date), exitFlagged}
	}
	return err
}

func reconcileFiles(command *cobra.Command, data v1alpha1.LedgerData, date, output string, files []string) (*ledger.Report, error) {
	if len(files) != 2 || date == "" {
		return nil, fault.Errorf(fault.InvalidSpec, "name the day and both ledgers: tidemark run -f SPEC --output DIR --date 2026-01-31 LEFT RIGHT")
	}
	var errs [3]error
	data.Left.ObjectStore, errs[0] = storeAt(files[0])
	data.Right.ObjectStore, errs[1] = storeAt(files[1])
	data.Output, errs[2] = storeAt(output)
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	job, closeJob, err := ledger.Open(command.Context(), data, date, "")
	if err != nil {
		return nil, err
	}
	defer closeJob()
	started := time.Now()
	job.Observe = progressTo(command.ErrOrStderr())
	report, err := job.Run(command.Context())
	if err != nil {
		return nil, err
	}
	_, err = io.WriteString(command.OutOrStdout(), summariseLedger(report, output, time.Since(started)))
	return report, err
}

// storeAt takes a URL or a local path.
func storeAt(place string) (v1alpha1.ObjectStore, error) {
	if strings.Contains(place, "://") {
		return v1alpha1.ObjectStore{URL: place}, nil
	}
	if info, err := os.Stat(place); err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeDevice) != 0 {
		return v1alpha1.ObjectStore{}, fault.Errorf(fault.InvalidSpec, "%s is not a file, and a ledger is read more than once; save it first", place)
	}
	absolute, err := filepath.Abs(place)
	return v1alpha1.ObjectStore{URL: (&url.URL{Scheme: "file", Path: filepath.ToSlash(absolute)}).String()}, err
}

func summariseLedger(report *ledger.Report, output string, took time.Duration) string {
	var text strings.Builder
	if report.Unchanged {
		fmt.Fprintf(&text, "%s was already reconciled from these inputs; nothing changed.\n", report.Date)
	} else {
		fmt.Fprintf(&text, "%s reconciled in %s.\n", report.Date, took.Round(time.Millisecond))
	}
	rows := "\tleft rows\tleft amount\tright rows\tright amount\t\n"
	left, right := report.Totals.Left, report.Totals.Right
	line := func(name string, l, r match.Sum) {
		rows += fmt.Sprintf("%s\t%d\t%s\t%d\t%s\t\n", name, l.Rows, l.Amount, r.Rows, r.Amount)
	}
	line("in", left.In, right.In)
	line("matched", left.Matched, right.Matched)
	line("flagged", left.Flagged, right.Flagged)
	line("unreadable", left.Unreadable, right.Unreadable)
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	_, _ = io.WriteString(table, rows) // A Builder does not fail.
	_ = table.Flush()
	for _, reason := range match.Reasons {
		fmt.Fprintf(&text, "%12d %s\n", report.Totals.Flags[reason], reason)
	}
	for _, side := range match.Sides {
		if rows := report.Unreadable[side.String()]; len(rows) > 0 {
			fmt.Fprintf(&text, "warning: bronze/%s keeps the unreadable rows; the first is %s, row %d: %s\n", side, rows[0].File, rows[0].Row, rows[0].Error)
		}
	}
	output, _, _ = strings.Cut(output, "?")
	fmt.Fprintf(&text, "plan: %s\nreport: %s/%s\n", report.Plan, strings.TrimSuffix(output, "/"), ledger.ReportKey(report.Date))
	return text.String()
}
