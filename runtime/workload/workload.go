// Package workload finds the rules for a pipeline's kind.
package workload

import (
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/revenue"
)

// For returns the workload that a configuration describes.
func For(config *control.Config) (engine.Workload, error) {
	switch {
	case config.Revenue != nil:
		return revenue.New(config.Revenue)
	}
	return nil, fault.Errorf(fault.StateIncompatible, "the configuration holds no kind of pipeline that this release knows: run the release that wrote it")
}
