package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"runtime/debug"

	"github.com/spf13/cobra"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/health"
	"tidemark.dev/tidemark/controllers/ledgers"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/ledger"
	"tidemark.dev/tidemark/runtime/secret"
)

type stageOptions struct {
	stage, date, data, secrets, result string
	run, memoryLimit                   int64
	share                              ledger.Share
}

func ledgerStageCommand() *cobra.Command {
	var o stageOptions
	command := &cobra.Command{
		Use:    ledgers.StageCommand,
		Short:  "Do a share of one stage of a reconciliation; the operator starts this in each pod",
		Args:   cobra.NoArgs,
		Hidden: true,
		RunE: func(command *cobra.Command, _ []string) error {
			result, err := o.do(command.Context(), progressTo(command.ErrOrStderr()))
			if err != nil {
				result = ledger.Result{Error: health.Shorten(err.Error()), Reason: fault.ReasonOf(err)}
				if command.Context().Err() != nil {
					result.Reason = ledger.Interrupted
				}
			}
			encoded, errEncode := json.Marshal(result)
			return errors.Join(err, errEncode, os.WriteFile(o.result, encoded, 0o666))
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.stage, "stage", "", "Plan, Scan, Join or Commit")
	flags.StringVar(&o.date, "date", "", "the day")
	flags.Int64Var(&o.run, "run", 0, "the ID that Plan gave")
	flags.IntVar(&o.share.Index, "share", 0, "this process's number, from 0")
	flags.IntVar(&o.share.Of, "shares", 1, "how many processes share the stage")
	flags.StringVar(&o.data, "data", "", "the spec's left, right and output, as JSON")
	flags.StringVar(&o.result, "result", "", "the file that receives the result")
	flags.StringVar(&o.secrets, "secrets-dir", "", "where Secrets are mounted")
	flags.Int64Var(&o.memoryLimit, "memory-limit", 0, "the container's memory limit in bytes, or 0 for none")
	require(command, "stage", "date", "data", "result")
	return command
}

func (o stageOptions) do(ctx context.Context, observe func(ledger.Progress)) (ledger.Result, error) {
	var data v1alpha1.LedgerData
	if err := json.Unmarshal([]byte(o.data), &data); err != nil {
		return ledger.Result{}, fmt.Errorf("--data: %w", err)
	}
	if o.share.Index < 0 || o.share.Index >= o.share.Of {
		return ledger.Result{}, errors.New("--share must be at least 0 and less than --shares")
	}
	job, closeJob, err := ledger.Open(ctx, data, o.date, secret.Dir(o.secrets))
	if err != nil {
		return ledger.Result{}, err
	}
	defer closeJob()
	if job.Observe = observe; o.memoryLimit > 0 {
		job.Workers = min(job.Workers, max(1, int(o.memoryLimit/ledger.WorkerMemory)))
		debug.SetMemoryLimit(o.memoryLimit / 10 * 8)
	}
	return job.Stage(ctx, v1alpha1.LedgerStage(o.stage), o.run, o.share)
}
