package recounts

import (
	"context"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"tidemark.dev/tidemark/api/v1alpha1"
)

func metric(name, help string) *prometheus.Desc {
	return prometheus.NewDesc("tidemark_recount_"+name, help, []string{"namespace", "pipeline"}, nil)
}

var (
	differenceMetric = metric("difference", "Revenue of the recount that completed last, less the stream's.")
	absoluteMetric   = metric("absolute_difference", "The same, with each row's difference taken without its sign.")
	completionMetric = metric("last_completion_timestamp_seconds", "When a recount last completed.")
	awaitingMetric   = metric("awaiting_approval", "Recounts that wait for approval.")
	failedMetric     = metric("failed", "1 if the newest recount has failed or refused.")
)

// collector reads the metrics off the resources' status, so they survive the operator.
type collector struct{ cache client.Reader }

// Start serves the metrics for as long as this operator leads.
func (c collector) Start(ctx context.Context) error {
	if err := metrics.Registry.Register(c); err != nil {
		return err
	}
	<-ctx.Done()
	metrics.Registry.Unregister(c)
	return nil
}

func (c collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{differenceMetric, absoluteMetric, completionMetric, awaitingMetric, failedMetric} {
		out <- desc
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), passTimeout)
	defer cancel()
	var all v1alpha1.RevenueRecountList
	if err := c.cache.List(ctx, &all); err != nil {
		out <- prometheus.NewInvalidMetric(failedMetric, err)
	}
	slices.SortFunc(all.Items, func(a, b v1alpha1.RevenueRecount) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	pipelines := map[client.ObjectKey]map[*prometheus.Desc]float64{}
	one := map[bool]float64{true: 1}
	for _, r := range all.Items {
		key := client.ObjectKey{Namespace: r.Namespace, Name: r.Spec.Pipeline.Name}
		if pipelines[key] == nil {
			pipelines[key] = map[*prometheus.Desc]float64{}
		}
		gauges := pipelines[key]
		gauges[awaitingMetric] += one[awaitsApproval(&r)]
		gauges[failedMetric] = one[meta.IsStatusConditionTrue(r.Status.Conditions, v1alpha1.ConditionStalled)]
		if s := r.Status.Summary; s != nil && completed(&r) && gauges[failedMetric] == 0 && float64(r.Status.CompletedAt.Unix()) >= gauges[completionMetric] {
			gauges[completionMetric] = float64(r.Status.CompletedAt.Unix())
			// A recount writes plain decimals, and a gauge may round.
			gauges[differenceMetric], _ = strconv.ParseFloat(s.Difference.Amount, 64)
			gauges[absoluteMetric], _ = strconv.ParseFloat(s.AbsoluteDifference, 64)
		}
	}
	for key, gauges := range pipelines {
		for desc, value := range gauges {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, key.Namespace, key.Name)
		}
	}
}
