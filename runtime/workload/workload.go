// Package workload finds the rules for a pipeline's kind.
package workload

import (
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/revenue"
)

// For returns the workload that a configuration describes.
func For(config *control.Config) (engine.Workload, error) {
	return revenue.New(config.Revenue)
}
