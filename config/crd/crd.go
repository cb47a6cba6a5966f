// Package crd embeds the generated CustomResourceDefinitions.
package crd

import (
	"embed"
	"strings"
)

//go:embed tidemark.dev_*pipelines.yaml
var pipelines embed.FS

// Pipeline returns the definition of one of v1alpha1.PipelineKinds, as YAML.
func Pipeline(kind string) []byte {
	definition, err := pipelines.ReadFile("tidemark.dev_" + strings.ToLower(kind) + "s.yaml")
	if err != nil {
		panic(err) // The kind's CRD has not been generated.
	}
	return definition
}
