package main

import (
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

// calledAs adapts the root command to the name that the binary was started by. kubectl runs kubectl-tidemark for
// "kubectl tidemark", and kubectl_complete-tidemark to complete its arguments.
func calledAs(root *cobra.Command, args []string) *cobra.Command {
	switch strings.TrimSuffix(filepath.Base(args[0]), ".exe") {
	case "kubectl-tidemark":
		const name = "kubectl tidemark"
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: name}
		for _, command := range root.Commands() {
			command.Example = strings.ReplaceAll(command.Example, "  tidemark ", "  "+name+" ")
		}
	case "kubectl_complete-tidemark":
		root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, args[1:]...))
	}
	return root
}
