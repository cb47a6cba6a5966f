// Package crd embeds the generated CustomResourceDefinitions.
package crd

import (
	"embed"
	"strings"
)

//go:embed tidemark.dev_*.yaml
var definitions embed.FS

// Of returns the definition of a kind of v1alpha1, as YAML.
func Of(kind string) []byte {
	definition, err := definitions.ReadFile("tidemark.dev_" + strings.ToLower(kind) + "s.yaml")
	if err != nil {
		panic(err) // The kind's CRD has not been generated.
	}
	return definition
}
