// Package crd embeds the generated CustomResourceDefinitions.
package crd

import _ "embed"

// RevenuePipeline is the definition of that kind, as YAML.
//
//go:embed tidemark.dev_revenuepipelines.yaml
var RevenuePipeline []byte
