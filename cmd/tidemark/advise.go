package main

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"tidemark.dev/tidemark/runtime/advise"
	"tidemark.dev/tidemark/runtime/display"
	"tidemark.dev/tidemark/runtime/sample"
)

func adviseCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "advise -f SPEC [FILE...]",
		Short: "Recommend out-of-orderness, lateness and retention from real traffic",
		Long: "Recommend out-of-orderness, lateness and retention from real traffic.\n\nIt replays the files or, without any, the manifest's topics, and shows what each\n" +
			"setting would have cost. It prints a patch and changes nothing.",
		Example: "  tidemark advise -f revenue.yaml --brokers localhost:9092 --on-time 98% --complete 99.9%",
		Args:    cobra.ArbitraryArgs,
	}
	flags, out, target := sampleFlags{since: 72 * time.Hour}, outputFlag(command, "patch"), advise.Target{OnTime: 0.99, Complete: 0.9999}
	flags.declare(command)
	command.Flags().Var((*share)(&target.OnTime), "on-time", "the least revenue in a window's first ON_TIME result")
	command.Flags().Var((*share)(&target.Complete), "complete", "the least revenue in its FINAL result")
	command.Flags().Var((*share)(&target.Twice), "twice", "the most revenue that retries may add, in return for less state")
	command.RunE = func(command *cobra.Command, files []string) error {
		return flags.try(command, files, func(job sample.Job) error {
			advice, err := advise.Run(command.Context(), job, target)
			if err != nil {
				return err
			} else if out.format == "patch" {
				for _, warning := range advice.Warnings {
					command.PrintErrln("Warning:", warning)
				}
				return out.print(command, advice.Patch, "")
			}
			text, err := advice.Text()
			return errors.Join(err, out.print(command, advice, text))
		})
	}
	return command
}

// share is a flag's value. It insists on the sign, because 0.99 could mean 99% or less than 1%.
type share float64

func (s *share) String() string { return display.Percent(float64(*s)) }
func (s *share) Type() string   { return "percent" }

func (s *share) Set(text string) error {
	number, signed := strings.CutSuffix(text, "%")
	value, err := strconv.ParseFloat(number+"e-2", 64)
	if !signed || err != nil || value < 0 || value > 1 {
		return errors.New("must be from 0% to 100%, with the sign, such as 99.9%")
	}
	*s = share(value)
	return nil
}
