package main

import (
	"fmt"
	"log/slog"
	"os"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/yaml"

	"tidemark.dev/tidemark/controllers"
)

func operatorCommand() *cobra.Command {
	var options controllers.Options
	var defaultsFile string
	command := &cobra.Command{
		Use:   "operator",
		Short: "Run the Kubernetes operator",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			defaults, err := os.ReadFile(defaultsFile)
			if err == nil {
				err = yaml.UnmarshalStrict(defaults, &options.Defaults)
			}
			if err != nil {
				return fmt.Errorf("--worker-defaults: %w", err)
			}
			cluster, err := config.GetConfig()
			if err != nil {
				return err
			}
			logger := logr.FromSlogHandler(slog.NewJSONHandler(command.ErrOrStderr(), nil))
			log.SetLogger(logger)
			klog.SetLogger(logger)
			logger.Info("Starting the operator", "version", version)
			return controllers.Run(command.Context(), cluster, options)
		},
	}
	flags := command.Flags()
	flags.StringVar(&defaultsFile, "worker-defaults", "/etc/tidemark/worker.yaml", "`file` with the workers' resources, podTemplate and allowFrom")
	flags.StringVar(&options.Defaults.Image, "worker-image", "localhost/tidemark:"+version, "`image` of pipelines that name none")
	flags.StringSliceVar(&options.Namespaces, "namespaces", nil, "namespaces to watch (default all)")
	flags.StringVar(&options.LeaseNamespace, "lease-namespace", "", "elect a leader by a Lease in this `namespace`")
	flags.StringVar(&options.MetricsAddress, "metrics", ":8080", "`address` for Prometheus metrics, or 0")
	flags.StringVar(&options.HealthAddress, "health", ":8081", "`address` for /healthz, or 0")
	return command
}
