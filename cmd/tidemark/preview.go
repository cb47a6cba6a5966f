package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"tidemark.dev/tidemark/runtime/preview"
	"tidemark.dev/tidemark/runtime/sample"
)

func previewCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "preview -f SPEC [FILE...]",
		Short: "Show how a manifest reads and judges a sample, writing nothing",
		Long: "Show how a manifest reads and judges a sample, writing nothing.\n\nThe sample is the start of the files or, without any, the newest records of the\n" +
			"manifest's topics. If a path leads nowhere, it lists the paths that the records have.",
		Example: "  tidemark preview -f revenue.yaml --brokers localhost:9092\n  tidemark preview -f revenue.yaml purchases.jsonl",
		Args:    cobra.ArbitraryArgs,
	}
	flags, out := sampleFlags{records: 1000}, outputFlag(command)
	flags.declare(command)
	show := command.Flags().Int("show", 3, "how many records to show of each verdict and reason")
	paths := command.Flags().Bool("paths", false, "list the paths that the records have, even if the manifest's are right")
	command.RunE = func(command *cobra.Command, files []string) error {
		return flags.try(command, files, func(job sample.Job) error {
			report, err := preview.Run(command.Context(), job, *show)
			if err == nil {
				err = out.print(command, report, report.Text(*paths))
			}
			if err == nil && report.Counters.Invalid > 0 && report.Counters.Invalid+report.Counters.Filtered == report.Counters.Records {
				err = fmt.Errorf("no record is valid: %s", report.Reasons[0].Reason)
			}
			return err
		})
	}
	return command
}
