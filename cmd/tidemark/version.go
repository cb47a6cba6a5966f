package main

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"
)

func versionCommand() *cobra.Command {
	command := &cobra.Command{Use: "version", Short: "Print the version", Args: cobra.NoArgs}
	out := outputFlag(command)
	command.RunE = func(command *cobra.Command, _ []string) error {
		build := struct {
			Version  string `json:"version"`
			Go       string `json:"go"`
			Platform string `json:"platform"`
		}{version, runtime.Version(), runtime.GOOS + "/" + runtime.GOARCH}
		return out.print(command, build, fmt.Sprintf("tidemark %s (%s, %s)\n", build.Version, build.Go, build.Platform))
	}
	return command
}
