package main

import (
	"errors"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"tidemark.dev/tidemark/controllers/inspect"
)

func statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show a pipeline's windows, partitions and tasks, and what holds its watermark",
		Long: "Show a pipeline's windows, partitions and tasks, and what holds its watermark.\n\n" +
			"NAME may be left out if the namespace has one pipeline.",
		Example: "  tidemark status purchases -n shop",
	}
	out := outputFlag(command)
	onPipeline(command, func(client *inspect.Client, pipeline *inspect.Pipeline) error {
		status := client.Status(command.Context(), pipeline)
		return out.print(command, status, status.Text())
	})
	return command
}

// onPipeline makes a command act on a pipeline in a cluster, which it finds as kubectl would.
func onPipeline(command *cobra.Command, act func(*inspect.Client, *inspect.Pipeline) error) {
	rules, overrides := clientcmd.NewDefaultClientConfigLoadingRules(), new(clientcmd.ConfigOverrides)
	flags := command.Flags()
	flags.StringVar(&rules.ExplicitPath, "kubeconfig", "", "the kubeconfig `file`")
	flags.StringVar(&overrides.CurrentContext, "context", "", "the kubeconfig's context")
	flags.StringVarP(&overrides.Context.Namespace, "namespace", "n", "", "the pipeline's namespace")
	connect := func() (*inspect.Client, error) {
		klog.SetLogger(logr.Discard()) // The client logs what it also returns.
		loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
		config, err := loader.ClientConfig()
		if clientcmd.IsEmptyConfig(err) {
			return nil, errors.New("no cluster is configured; set KUBECONFIG or --kubeconfig, as for kubectl")
		} else if err != nil {
			return nil, err
		}
		namespace, _, err := loader.Namespace()
		if err != nil {
			return nil, err
		}
		return inspect.New(config, namespace)
	}
	command.Args = cobra.MaximumNArgs(1)
	command.RunE = func(command *cobra.Command, args []string) error {
		client, err := connect()
		if err != nil {
			return err
		}
		pipeline, err := client.Find(command.Context(), append(args, "")[0])
		if err != nil {
			return err
		}
		return act(client, pipeline)
	}
	command.ValidArgsFunction = func(command *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		if client, err := connect(); err == nil && len(args) == 0 {
			pipelines, _ := client.Pipelines(command.Context()) // A shell has no place for an error.
			for _, pipeline := range pipelines {
				names = append(names, cobra.CompletionWithDesc(pipeline.Name, pipeline.Kind))
			}
		}
		return names, cobra.ShellCompDirectiveNoFileComp
	}
}
