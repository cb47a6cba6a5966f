package main

import (
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/ledgers"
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
				resources, err := loadFile(path, validate)
				if err != nil {
					return err
				}
				for _, resource := range resources {
					command.Printf("%s: %s %s is valid\n", path, resource.GetObjectKind().GroupVersionKind().Kind, resource.GetName())
				}
			}
			return nil
		},
	}
	command.SetOut(os.Stdout)
	command.Flags().StringVarP(&path, "file", "f", "", "the manifest")
	return command
}

func validate(source []byte) ([]manifest.Resource, error) {
	resources, err := manifest.LoadAll(source, check)
	if err == nil {
		return resources, nil
	}
	if _, forCluster := manifest.LoadAny(source); forCluster != nil {
		if pipeline, forFiles := manifest.LoadAnyForFiles(source); forFiles == nil && check(pipeline) == nil {
			err = fmt.Errorf("%w (in a cluster; tidemark run takes the manifest as it is)", err)
		}
	}
	return nil, err
}

// check applies the rules that the operator and the workers would, beyond those of the CRD.
func check(resource manifest.Resource) (err error) {
	switch resource := resource.(type) {
	case v1alpha1.Pipeline:
		_, err = configOf(resource)
	case *v1alpha1.LedgerReconciliation:
		err = ledgers.Check(&resource.Spec)
	}
	return err
}
