package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"tidemark.dev/tidemark/controllers/health"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/recount"
	"tidemark.dev/tidemark/runtime/secret"
)

func recountJobCommand() *cobra.Command {
	var taskPath, resultPath, secrets string
	command := &cobra.Command{
		Use:    recount.TaskCommand,
		Short:  "Run a RevenueRecount; the operator starts this in its Job",
		Args:   cobra.NoArgs,
		Hidden: true,
		RunE: func(command *cobra.Command, _ []string) error {
			var result recount.Result
			outcome, err := runRecountTask(command, taskPath, secret.Dir(secrets))
			if err != nil {
				result.Reason, result.Error = fault.ReasonOf(err), health.Shorten(err.Error())
			} else {
				result.Summary, err = &outcome.Summary, printOutcome(command.OutOrStdout(), outcome)
			}
			// A fault is an answer. Anything else is for the Job to try again.
			if result.Reason != "" {
				command.PrintErrln(err)
				err = nil
			}
			message, errEncode := json.Marshal(result)
			return errors.Join(err, errEncode, os.WriteFile(resultPath, message, 0o666))
		},
	}
	command.Flags().StringVar(&taskPath, "task", "", "the file that describes the recount")
	command.Flags().StringVar(&resultPath, "result", "", "the file for the result")
	command.Flags().StringVar(&secrets, "secrets-dir", "", "where Secrets are mounted")
	require(command, "task", "result", "secrets-dir")
	return command
}

func runRecountTask(command *cobra.Command, path string, secrets secret.Dir) (outcome *recount.Outcome, err error) {
	var task recount.Task
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &task); err != nil || task.Config.Version != control.ConfigVersion || task.Config.Revenue == nil {
		return nil, fmt.Errorf("%s is not a task of format %d: give the pipeline the operator's own image", path, control.ConfigVersion)
	}
	limitMemory(task.Config.Revenue.Recount)
	err = withPipeline(command.Context(), &task.Config, secrets, func(s recount.Subject) (err error) {
		outcome, err = recount.Run(command.Context(), s, task.Request)
		return err
	})
	return outcome, err
}
