package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// Pipeline is a resource of any kind that the stream engine runs.
// +kubebuilder:object:generate=false
type Pipeline interface {
	metav1.Object
	runtime.Object
	// Shared returns the parts that every kind of pipeline has.
	Shared() (*PipelineSpec, *PipelineStatus)
}

// PipelineKind makes the resources of one kind of Pipeline.
// +kubebuilder:object:generate=false
type PipelineKind struct {
	Name    string
	New     func() Pipeline
	NewList func() runtime.Object
}

// The kinds of Pipeline.
var (
	RevenueKind  = PipelineKind{"RevenuePipeline", func() Pipeline { return new(RevenuePipeline) }, func() runtime.Object { return new(RevenuePipelineList) }}
	TrendingKind = PipelineKind{"TrendingPipeline", func() Pipeline { return new(TrendingPipeline) }, func() runtime.Object { return new(TrendingPipelineList) }}
	FraudKind    = PipelineKind{"FraudPipeline", func() Pipeline { return new(FraudPipeline) }, func() runtime.Object { return new(FraudPipelineList) }}
)

// PipelineKinds are all of them.
var PipelineKinds = []PipelineKind{RevenueKind, TrendingKind, FraudKind}
