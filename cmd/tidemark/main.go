// Command tidemark is the operator, the worker and the command line of Tidemark.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// version is set when a release is built.
var version = "dev"

func main() {
	collectEarly()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.
	if err := calledAs(rootCommand(), os.Args).ExecuteContext(ctx); err != nil {
		fmt.Fprintln(os.Stderr, "tidemark:", err)
		os.Exit(exitCode(err))
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "tidemark",
		Short:         "Exact hourly revenue from messy purchase events",
		Version:       version,
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(demoCommand(), runCommand(), ledgerStageCommand(), recountCommand(), recountJobCommand(), explainCommand(), validateCommand(), workerCommand(), operatorCommand())
	root.AddCommand(previewCommand(), adviseCommand(), statusCommand(), savepointCommand(), versionCommand())
	return root
}

// require marks flags that a command has declared as required.
func require(command *cobra.Command, flags ...string) {
	for _, flag := range flags {
		cobra.CheckErr(command.MarkFlagRequired(flag))
	}
}
