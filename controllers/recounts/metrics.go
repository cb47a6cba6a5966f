package recounts

import (
	"context"
	"slices"
	"strconv"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/gauges"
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

func statusGauges(cache client.Reader) *gauges.Collector {
	descs := []*prometheus.Desc{failedMetric, differenceMetric, absoluteMetric, completionMetric, awaitingMetric}
	return &gauges.Collector{Descs: descs, Measure: func(ctx context.Context, gauge gauges.Set) error {
		var list v1alpha1.RevenueRecountList
		err := cache.List(ctx, &list)
		measure(list.Items, gauge)
		return err
	}}
}

// measure sums up the recounts of each pipeline.
func measure(all []v1alpha1.RevenueRecount, gauge gauges.Set) {
	slices.SortFunc(all, func(a, b v1alpha1.RevenueRecount) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	pipelines := map[client.ObjectKey]map[*prometheus.Desc]float64{}
	for _, r := range all {
		key := client.ObjectKey{Namespace: r.Namespace, Name: r.Spec.Pipeline.Name}
		if pipelines[key] == nil {
			pipelines[key] = map[*prometheus.Desc]float64{}
		}
		values := pipelines[key]
		values[awaitingMetric] += gauges.Flag(awaitsApproval(&r))
		values[failedMetric] = gauges.Flag(meta.IsStatusConditionTrue(r.Status.Conditions, v1alpha1.ConditionStalled))
		if s := r.Status.Summary; s != nil && completed(&r) && values[failedMetric] == 0 && float64(r.Status.CompletedAt.Unix()) >= values[completionMetric] {
			values[completionMetric] = float64(r.Status.CompletedAt.Unix())
			// A recount writes plain decimals, and a gauge may round.
			values[differenceMetric], _ = strconv.ParseFloat(s.Difference.Amount, 64)
			values[absoluteMetric], _ = strconv.ParseFloat(s.AbsoluteDifference, 64)
		}
	}
	for key, values := range pipelines {
		for desc, value := range values {
			gauge(desc, value, key.Namespace, key.Name)
		}
	}
}
