package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tidemark.dev/tidemark/controllers/inspect"
	"tidemark.dev/tidemark/runtime/display"
)

func savepointCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "savepoint [NAME]",
		Short:   "Take a savepoint of a pipeline, and wait for it",
		Long:    "Take a savepoint of a pipeline, and wait for it.\n\nIt creates a Savepoint resource. The pipeline goes on meanwhile.",
		Example: "  tidemark savepoint purchases -n shop --name before-the-sale --ttl 168h",
	}
	out, flags := outputFlag(command), command.Flags()
	name := flags.String("name", "", "the Savepoint's name (default the pipeline's, with a random end)")
	ttl := flags.Duration("ttl", 0, "delete it and its files this long after it is complete (default never)")
	timeout := flags.Duration("timeout", 10*time.Minute, "how long to wait, or 0 for not at all")
	onPipeline(command, func(client *inspect.Client, pipeline *inspect.Pipeline) error {
		var life *metav1.Duration
		if *ttl < 0 || *timeout < 0 {
			return errors.New("--ttl and --timeout cannot be negative")
		} else if *ttl > 0 {
			life = &metav1.Duration{Duration: *ttl}
		}
		savepoint, err := client.Save(command.Context(), pipeline, *name, life)
		if err != nil {
			return err
		} else if *timeout == 0 {
			return out.print(command, savepoint, fmt.Sprintf("Savepoint %s is requested.\n", savepoint.Name))
		}
		ctx, cancel := context.WithTimeout(command.Context(), *timeout)
		defer cancel()
		if savepoint, err = client.Await(ctx, savepoint.Name); err != nil {
			return err
		}
		return out.print(command, savepoint, fmt.Sprintf("Savepoint %s is complete: %s at %s\nTo return to it, set spec.restore.savepoint: %[1]s\n",
			savepoint.Name, display.Bytes(float64(savepoint.Status.Size.Value())), savepoint.Status.URL))
	})
	return command
}
