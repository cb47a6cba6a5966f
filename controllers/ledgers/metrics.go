package ledgers

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/gauges"
)

func metric(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc("tidemark_ledger_"+name, help, append([]string{"namespace", "name"}, labels...), nil)
}

var (
	stalledMetric       = metric("stalled", "1 if a day has failed or the spec cannot be used.")
	failedDaysMetric    = metric("failed_days", "Days whose last run failed.")
	runningMetric       = metric("running_seconds", "How long the active day has been running or waiting, or 0.")
	waitingMetric       = metric("waiting_for_input", "1 while the active day waits for an input.")
	stageMetric         = metric("stage_active", "1 for the stage that is running.", "stage")
	stageSecondsMetric  = metric("stage_seconds", "Time spent in a stage of the active run, or else of the last.", "stage")
	retriesMetric       = metric("stage_retries", "Tries after an error in a stage of the active run, or else of the last.", "stage")
	interruptionsMetric = metric("stage_interruptions", "Tries after a kill in a stage of the active run, or else of the last.", "stage")
	successMetric       = metric("last_success_timestamp_seconds", "When a run last succeeded.")
	rowsMetric          = metric("rows", "Rows of the last run that succeeded.", "side", "total")
	flagsMetric         = metric("flagged_ids", "Flagged IDs of the last run that succeeded.", "reason")
)

func statusGauges(cache client.Reader, now func() time.Time) *gauges.Collector {
	descs := []*prometheus.Desc{
		stalledMetric, failedDaysMetric, runningMetric, waitingMetric, stageMetric, stageSecondsMetric,
		retriesMetric, interruptionsMetric, successMetric, rowsMetric, flagsMetric,
	}
	return &gauges.Collector{Descs: descs, Measure: func(ctx context.Context, gauge gauges.Set) error {
		var list v1alpha1.LedgerReconciliationList
		err := cache.List(ctx, &list)
		for _, l := range list.Items {
			measure(&l.Status, now(), gauge.With(l.Namespace, l.Name))
		}
		return err
	}}
}

func measure(status *v1alpha1.LedgerStatus, now time.Time, gauge gauges.Set) {
	gauge(stalledMetric, gauges.Flag(meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionStalled)))
	gauge(failedDaysMetric, float64(len(status.FailedDays)))
	gauge(waitingMetric, gauges.Flag(status.Active != nil && status.Active.Reason == reasonWaiting))
	latest, since := new(v1alpha1.LedgerRun), now
	if status.Active != nil {
		latest, since = status.Active, status.Active.StartedAt.Time
	} else if len(status.History) > 0 {
		latest = &status.History[0]
	}
	gauge(runningMetric, now.Sub(since).Seconds())
	for _, stage := range latest.Stages {
		name := string(stage.Name)
		gauge(stageMetric, gauges.Flag(status.Active != nil && stage.Name == latest.Stage), name)
		gauge(stageSecondsMetric, cmp.Or(stage.FinishedAt, latest.FinishedAt, &metav1.Time{Time: now}).Sub(stage.StartedAt.Time).Seconds(), name)
		gauge(retriesMetric, float64(stage.Retries), name)
		gauge(interruptionsMetric, float64(stage.Interruptions), name)
	}
	i := slices.IndexFunc(status.History, func(run v1alpha1.LedgerRun) bool { return run.Outcome != nil })
	if i < 0 {
		return
	}
	outcome := status.History[i].Outcome
	gauge(successMetric, float64(status.History[i].FinishedAt.Unix()))
	for side, t := range map[string]v1alpha1.LedgerTotals{"left": outcome.Left, "right": outcome.Right} {
		for total, sum := range map[string]v1alpha1.LedgerSum{"in": t.In, "matched": t.Matched, "flagged": t.Flagged, "unreadable": t.Unreadable} {
			gauge(rowsMetric, float64(sum.Rows), side, total)
		}
	}
	for reason, ids := range outcome.Flags {
		gauge(flagsMetric, float64(ids), reason)
	}
}
