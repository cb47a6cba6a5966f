package main

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"tidemark.dev/tidemark/demo"
)

func demoCommand() *cobra.Command {
	var length time.Duration
	command := &cobra.Command{
		Use:   "demo",
		Short: "Watch a day of messy purchases become exact hourly revenue",
		Long: "Watch a day of messy purchases become exact hourly revenue.\n\n" +
			"It starts an embedded Kafka broker on loopback and two workers, sends purchases\n" +
			"on a fast clock, stops a worker midway, and checks the hours against a recount.\n" +
			"It needs nothing else installed and leaves nothing behind.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if length <= 0 {
				return fmt.Errorf("--duration must be positive, not %s", length)
			}
			// A pipe that closes, as into head, must be an error and not the end of the process, or nothing cleans up.
			signal.Ignore(syscall.SIGPIPE)
			err := demo.Revenue(command.Context(), command.OutOrStdout(), length)
			if errors.Is(err, context.Canceled) {
				return errors.New("interrupted")
			}
			return err
		},
	}
	command.Flags().DurationVar(&length, "duration", 20*time.Second, "how long the day takes; longer if the machine cannot keep up")
	return command
}
