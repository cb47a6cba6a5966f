package controllers

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/gauges"
)

var (
	leadingMetric   = prometheus.NewDesc("tidemark_operator_leading", "Present in the operator that leads.", nil, nil)
	conditionMetric = prometheus.NewDesc("tidemark_pipeline_condition", "A condition of a pipeline's status.",
		[]string{"namespace", "kind", "pipeline", "type", "status", "reason"}, nil)
	savepointMetric = prometheus.NewDesc("tidemark_savepoint_pending_seconds", "The age of a pipeline's oldest Savepoint that is not complete.",
		[]string{"namespace", "kind", "pipeline"}, nil)
)

// statusGauges are what alerts read, so that those follow spec.thresholds and work when no worker does.
func statusGauges(cache client.Reader) *gauges.Collector {
	return &gauges.Collector{Descs: []*prometheus.Desc{conditionMetric, savepointMetric, leadingMetric}, Measure: func(ctx context.Context, gauge gauges.Set) error {
		gauge(leadingMetric, 1)
		var savepoints v1alpha1.SavepointList
		if err := cache.List(ctx, &savepoints); err != nil {
			return err
		}
		for _, kind := range v1alpha1.PipelineKinds {
			list := kind.NewList().(client.ObjectList)
			err := cache.List(ctx, list)
			if err == nil {
				err = meta.EachListItem(list, func(object runtime.Object) error {
					setGauges(kind.Name, object.(v1alpha1.Pipeline), savepoints.Items, gauge)
					return nil
				})
			}
			if err != nil {
				return err
			}
		}
		return nil
	}}
}

func setGauges(kind string, pipeline v1alpha1.Pipeline, savepoints []v1alpha1.Savepoint, gauge gauges.Set) {
	gauge = gauge.With(pipeline.GetNamespace(), kind, pipeline.GetName())
	spec, status := pipeline.Shared()
	for _, c := range status.Conditions {
		// Nobody is to be paged for what a suspended pipeline does not do.
		if !spec.Suspend || c.Type == v1alpha1.ConditionReady {
			gauge(conditionMetric, 1, c.Type, string(c.Status), c.Reason)
		}
	}
	var pending time.Duration
	for _, s := range savepoints {
		own := s.Namespace == pipeline.GetNamespace() && s.Spec.Pipeline == v1alpha1.PipelineReference{Kind: kind, Name: pipeline.GetName()}
		if own && s.Status.CompletedAt == nil && !spec.Suspend {
			pending = max(pending, time.Since(s.CreationTimestamp.Time))
		}
	}
	gauge(savepointMetric, pending.Seconds())
}
