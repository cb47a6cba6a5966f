package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"tidemark.dev/tidemark/demo"
)

var demos = map[string]func(context.Context, io.Writer, time.Duration) error{
	"revenue": demo.Revenue, "trending": demo.Trending, "fraud": demo.Fraud,
}

func demoCommand() *cobra.Command {
	var length time.Duration
	command := &cobra.Command{
		Use:   "demo [revenue|trending|fraud]",
		Short: "Watch a day of messy purchases become exact hourly revenue",
		Long: "Watch a day of messy purchases become exact hourly revenue.\n\n" +
			"It starts an embedded Kafka broker on loopback and two workers, sends purchases\n" +
			"on a fast clock, stops a worker midway, and checks the hours against a recount.\n" +
			"It needs nothing else installed and leaves nothing behind.\n\n" +
			"With trending, it does the same with the top hashtags of two hours of posts.\n" +
			"With fraud, it declines the swipes of cards that cannot have travelled so fast.",
		ValidArgs: slices.Sorted(maps.Keys(demos)),
		Args:      cobra.MaximumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			name := append(args, "revenue")[0]
			if demos[name] == nil {
				return fmt.Errorf("there is no demo %q; choose one of %s", name, strings.Join(command.ValidArgs, ", "))
			}
			if length <= 0 {
				return fmt.Errorf("--duration must be positive, not %s", length)
			}
			// A pipe that closes, as into head, must be an error and not the end of the process, or nothing cleans up.
			signal.Ignore(syscall.SIGPIPE)
			err := demos[name](command.Context(), command.OutOrStdout(), length)
			if errors.Is(err, context.Canceled) {
				return errors.New("interrupted")
			}
			return err
		},
	}
	command.Flags().DurationVar(&length, "duration", 20*time.Second, "how long the story takes; longer if the machine cannot keep up")
	return command
}
