// Package workload finds the rules for a pipeline's kind.
package workload

import (
	"tidemark.dev/tidemark/runtime/census"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/event"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/fraud"
	"tidemark.dev/tidemark/runtime/revenue"
	"tidemark.dev/tidemark/runtime/trending"
)

// Rules are a workload, and how it reads its records.
type Rules interface {
	engine.Workload
	Events() *event.Rules
}

// For returns the workload that a configuration describes.
func For(config *control.Config) (Rules, error) {
	if spec := config.Pipeline(); spec != nil {
		if err := census.Check(spec); err != nil {
			return nil, err
		}
	}
	rules, err := rulesOf(config)
	if err != nil {
		return nil, err
	}
	return rules, checkTopics(config.Pipeline(), rules.Outputs())
}

func rulesOf(config *control.Config) (Rules, error) {
	switch {
	case config.Revenue != nil:
		return revenue.New(config.Revenue)
	case config.Trending != nil:
		return trending.New(config.Trending)
	case config.Fraud != nil:
		return fraud.New(config.Fraud)
	}
	return nil, fault.Errorf(fault.StateIncompatible, "the configuration holds no kind of pipeline that this release knows: run the release that wrote it")
}
