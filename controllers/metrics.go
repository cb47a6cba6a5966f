package controllers

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"tidemark.dev/tidemark/api/v1alpha1"
)

var (
	leadingMetric   = prometheus.NewDesc("tidemark_operator_leading", "Present in the operator that leads.", nil, nil)
	conditionMetric = prometheus.NewDesc("tidemark_pipeline_condition", "A condition of a pipeline's status.",
		[]string{"namespace", "kind", "pipeline", "type", "status", "reason"}, nil)
	savepointMetric = prometheus.NewDesc("tidemark_savepoint_pending_seconds", "The age of a pipeline's oldest Savepoint that is not complete.",
		[]string{"namespace", "kind", "pipeline"}, nil)
)

const scrapeTimeout = 5 * time.Second

// statusMetrics shows Prometheus the resources' status. Alerts on it follow spec.thresholds, and work when no worker does.
type statusMetrics struct{ cache client.Reader }

// Start implements manager.Runnable. It is called only in the operator that leads.
func (m *statusMetrics) Start(ctx context.Context) error {
	if err := metrics.Registry.Register(m); err != nil {
		return err
	}
	<-ctx.Done()
	metrics.Registry.Unregister(m)
	return nil
}

func (m *statusMetrics) Describe(out chan<- *prometheus.Desc) {
	out <- leadingMetric
	out <- conditionMetric
	out <- savepointMetric
}

func (m *statusMetrics) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), scrapeTimeout)
	defer cancel()
	out <- prometheus.MustNewConstMetric(leadingMetric, prometheus.GaugeValue, 1)
	var savepoints v1alpha1.SavepointList
	err := m.cache.List(ctx, &savepoints)
	for _, kind := range v1alpha1.PipelineKinds {
		list := kind.NewList().(client.ObjectList)
		if err == nil {
			err = m.cache.List(ctx, list)
		}
		if err == nil {
			err = meta.EachListItem(list, func(object runtime.Object) error {
				collectPipeline(out, kind.Name, object.(v1alpha1.Pipeline), savepoints.Items)
				return nil
			})
		}
	}
	if err != nil {
		out <- prometheus.NewInvalidMetric(conditionMetric, err)
	}
}

func collectPipeline(out chan<- prometheus.Metric, kind string, pipeline v1alpha1.Pipeline, savepoints []v1alpha1.Savepoint) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{pipeline.GetNamespace(), kind, pipeline.GetName()}, labels...)...)
	}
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
