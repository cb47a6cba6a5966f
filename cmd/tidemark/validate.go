package main

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/workload"
)

func validateCommand() *cobra.Command {
	var path string
	command := &cobra.Command{
		Use:   "validate [-f] SPEC...",
		Short: "Check manifests with the cluster's own defaults and rules, offline",
		RunE: func(command *cobra.Command, paths []string) error {
			if path != "" {
				paths = append([]string{path}, paths...)
			} else if len(paths) == 0 {
				return fmt.Errorf("name a manifest: %s", command.UseLine())
			}
			for _, path := range paths {
				if ledger, err := loadLedger(path, false); err != nil {
					return err
				} else if ledger != nil {
					command.Printf("%s: %s %s is valid\n", path, ledger.Kind, ledger.Name)
					continue
				}
				config, err := loadConfig(path, manifest.LoadAny)
				if err != nil {
					if _, forFiles := loadConfig(path, manifest.LoadAnyForFiles); forFiles == nil {
						err = fmt.Errorf("%w (in a cluster; tidemark run takes the manifest as it is)", err)
					}
					return err
				}
				command.Printf("%s: %s %s is valid\n", path, config.ResourceKind(), config.Name)
			}
			return nil
		},
	}
	command.SetOut(os.Stdout)
	command.Flags().StringVarP(&path, "file", "f", "", "the manifest")
	return command
}

// loadConfig reads a manifest as the configuration that workers would get.
func loadConfig[P v1alpha1.Pipeline](path string, load func([]byte) (P, error)) (*control.Config, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	source, err := io.ReadAll(io.LimitReader(file, manifest.MaxBytes+1))
	if err != nil {
		return nil, err
	}
	pipeline, err := load(source)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	config := new(control.ConfigOf(pipeline))
	config.Version, config.Namespace, config.Name = control.ConfigVersion, cmp.Or(pipeline.GetNamespace(), "default"), pipeline.GetName()
	if _, err := workload.For(config); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return config, nil
}
