package controllers

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/health"
	"tidemark.dev/tidemark/runtime/control"
)

// particulars are what is particular to a resource of some kind of pipeline.
type particulars struct {
	// config holds a copy of the spec.
	config     control.Config
	conditions []metav1.Condition
	// invalid is a fault in a part of the spec that config leaves out.
	invalid error
}

func describe(pipeline v1alpha1.Pipeline) particulars {
	if revenue, ok := pipeline.(*v1alpha1.RevenuePipeline); ok {
		return describeRevenue(&revenue.Spec)
	}
	return particulars{config: control.ConfigOf(pipeline)}
}

func describeRevenue(spec *v1alpha1.RevenuePipelineSpec) particulars {
	open := spec.Window.Size.Duration + spec.Window.AllowedLateness.Duration
	retries := health.Condition(v1alpha1.ConditionRetriesCovered, true, "FullRetention", "An ID is remembered for as long as its window takes corrections")
	if retention := spec.Deduplication.Retention; retention != nil && retention.Duration < open {
		retries = health.Condition(v1alpha1.ConditionRetriesCovered, false, "ShortRetention",
			fmt.Sprintf("A retry that arrives between %s and %s after its first copy may be counted twice", retention.Duration, open))
	}
	_, invalid := manifest.RecountZone(spec.Recount)
	spec = spec.DeepCopy()
	spec.Recount = v1alpha1.RecountPolicy{} // Only recounts read it.
	return particulars{config: control.Config{Revenue: spec}, conditions: []metav1.Condition{retries}, invalid: invalid}
}
