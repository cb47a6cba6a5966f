package main

import (
	"fmt"
	"log/slog"
	"net"

	"github.com/spf13/cobra"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/host"
	"tidemark.dev/tidemark/runtime/secret"
)

func workerCommand() *cobra.Command {
	var options host.Options
	var configMap, namespace, configFile, address string
	command := &cobra.Command{
		Use:   "worker",
		Short: "Run a pipeline's tasks; the operator starts this in each pod",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			options.Log = slog.New(slog.NewJSONHandler(command.ErrOrStderr(), nil))
			listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
			if err != nil {
				return err
			}
			worker := host.NewWorker(options)
			if configFile != "" {
				err = host.FollowFile(ctx, worker, configFile)
			} else {
				err = host.FollowConfigMap(ctx, worker, namespace, configMap)
			}
			if err != nil {
				return fmt.Errorf("read the configuration: %w", err)
			}
			options.Log.Info("started", "worker", options.Name, "version", version)
			return host.Serve(ctx, worker, listener)
		},
	}
	flags := command.Flags()
	flags.StringVar(&configMap, "config-map", "", "the ConfigMap to follow")
	flags.StringVar(&namespace, "namespace", "", "the ConfigMap's namespace")
	flags.StringVar(&configFile, "config-file", "", "a file with the ConfigMap's "+control.ConfigKey+", to follow instead")
	flags.StringVar(&options.Name, "name", "", "this worker's name in the configuration")
	flags.StringVar(&options.DataDir, "data-dir", "/var/lib/tidemark", "where state files are cached")
	flags.StringVar((*string)(&options.Secrets), "secrets-dir", string(secret.Mounted), "where Secrets are mounted")
	flags.StringVar(&address, "listen", fmt.Sprintf("127.0.0.1:%d", control.StatusPort), "the address of the status endpoint")
	flags.Int64Var(&options.MemoryLimit, "memory-limit", 0, "the container's memory limit in bytes, or 0 for none")
	command.MarkFlagsOneRequired("config-map", "config-file")
	command.MarkFlagsMutuallyExclusive("config-map", "config-file")
	command.MarkFlagsRequiredTogether("config-map", "namespace")
	require(command, "name")
	return command
}
