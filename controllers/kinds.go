package controllers

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/health"
	"tidemark.dev/tidemark/runtime/control"
)

// pipeline is a resource of any pipeline kind.
type pipeline interface {
	client.Object
	Shared() (*v1alpha1.PipelineSpec, *v1alpha1.PipelineStatus)
}

// kind is all that the controller needs to know about a kind of pipeline.
type kind struct {
	name string
	new  func() pipeline
	// describe returns what is particular to a resource of the kind.
	describe func(pipeline) particulars
}

type particulars struct {
	// config holds a copy of the spec.
	config     control.Config
	conditions []metav1.Condition
}

var kinds = []kind{{
	name:     "RevenuePipeline",
	new:      func() pipeline { return new(v1alpha1.RevenuePipeline) },
	describe: func(p pipeline) particulars { return describeRevenue(&p.(*v1alpha1.RevenuePipeline).Spec) },
}}

func describeRevenue(spec *v1alpha1.RevenuePipelineSpec) particulars {
	open := spec.Window.Size.Duration + spec.Window.AllowedLateness.Duration
	retries := health.Condition(v1alpha1.ConditionRetriesCovered, true, "FullRetention", "An ID is remembered for as long as its window takes corrections")
	if retention := spec.Deduplication.Retention; retention != nil && retention.Duration < open {
		retries = health.Condition(v1alpha1.ConditionRetriesCovered, false, "ShortRetention",
			fmt.Sprintf("A retry that arrives between %s and %s after its first copy may be counted twice", retention.Duration, open))
	}
	spec = spec.DeepCopy()
	spec.Recount = v1alpha1.RecountPolicy{} // Only recounts read it.
	return particulars{control.Config{Revenue: spec}, []metav1.Condition{retries}}
}
