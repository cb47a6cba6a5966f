package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/recount"
)

func explainCommand() *cobra.Command {
	var subject subjectFlags
	var since time.Time
	command := &cobra.Command{
		Use:     "explain EVENT_ID -f SPEC [--output DIR FILE...]",
		Short:   "Show every copy of an event, with its source position, verdict and window",
		Example: "  tidemark explain order-1042 -f revenue.yaml --output out purchases-*.jsonl",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			var found *recount.Explanation
			err := subject.with(command.Context(), args[1:], func(s recount.Subject) (err error) {
				found, err = recount.Explain(command.Context(), s, args[0], since)
				return err
			})
			if err != nil {
				return err
			}
			for _, gap := range found.Missing {
				command.PrintErrln("warning: not searched:", gap)
			}
			if len(found.Copies) == 0 {
				return fmt.Errorf("no record has the ID %q", args[0])
			}
			return printTable(command.OutOrStdout(), describeCopies(found.Copies, subject.dir != ""))
		},
	}
	subject.declare(command)
	timeFlag(command, &since, "since", "without --output, search only the records that arrived from then on")
	return command
}

func describeCopies(copies []recount.Copy, files bool) string {
	text := new(strings.Builder)
	text.WriteString("POSITION\tEVENT TIME\tWINDOW\tDIMENSIONS\tAMOUNT\tSTREAM\tRECOUNT\n")
	stamp := func(millis int64) string { return engine.Time(millis).Format(time.RFC3339Nano) }
	for _, c := range copies {
		if files {
			fmt.Fprintf(text, "%s:%d\t", c.Topic, c.Offset)
		} else {
			fmt.Fprintf(text, "%s/%d@%d\t", c.Topic, c.Partition, c.Offset)
		}
		if c.Invalid != "" {
			fmt.Fprintf(text, "-\t-\t-\t-\tinvalid\tinvalid: %s\n", c.Invalid)
			continue
		}
		fmt.Fprintf(text, "%s\t%s\t%s\t%s\t%s\t%s\n", stamp(c.Time), stamp(c.Start), c.Dimensions, c.Amount, c.Stream, c.Recount)
	}
	return text.String()
}
