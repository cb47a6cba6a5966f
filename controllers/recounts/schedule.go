package recounts

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/objects"
)

// onDay returns a time of day, some days after the one that holds an instant. If the clock skips it, it is the time that follows.
func onDay(instant time.Time, days, hour, minute int) time.Time {
	year, month, day := instant.Date()
	at := time.Date(year, month, day+days, hour, minute, 0, 0, instant.Location())
	_, offset := at.Zone()
	short := time.Date(year, month, day+days, hour, minute, 0, 0, time.FixedZone("", offset)).Sub(at)
	return at.Add(max(short, 0))
}

// due returns the recount of the schedule's last tick, or nil if none is owed, and the time of the next tick.
// It reaches back to the end of the previous one, so days that the operator missed are covered too, and to any time that is owed.
func due(pipeline *v1alpha1.RevenuePipeline, previousEnd, owed, now time.Time) (*v1alpha1.RevenueRecount, time.Time, error) {
	spec, schedule := &pipeline.Spec, pipeline.Spec.Recount.Schedule
	zone, err := manifest.RecountZone(spec.Recount)
	if err != nil {
		return nil, now, err
	}
	at, err := time.Parse("15:04", schedule.At)
	if err != nil {
		return nil, now, err
	}
	tick := onDay(now.In(zone), 0, at.Hour(), at.Minute())
	if tick.After(now) {
		tick = onDay(now.In(zone), -1, at.Hour(), at.Minute())
	}
	next := onDay(tick, 1, at.Hour(), at.Minute())

	size := spec.Window.Size.Milliseconds()
	closed := tick.Add(-spec.Window.AllowedLateness.Duration-spec.Watermark.OutOfOrderness.Duration).UnixMilli() / size * size
	to := onDay(time.UnixMilli(closed).In(zone), 0, 0, 0)
	from := onDay(to, -int(schedule.Days), 0, 0)
	for _, earlier := range []time.Time{previousEnd, owed} {
		if !earlier.IsZero() && earlier.Before(from) {
			from = earlier
		}
	}
	// What came before the pipeline is a backfill, for which the raw data may be gone.
	if from.Before(pipeline.CreationTimestamp.Time) {
		from = pipeline.CreationTimestamp.Time
	}
	firstStart := time.UnixMilli((from.UnixMilli() + size - 1) / size * size)
	if !firstStart.Before(to) || !previousEnd.Before(to) || spec.EmitFrom != nil && !spec.EmitFrom.Time.Before(to) {
		return nil, next, nil
	}
	return &v1alpha1.RevenueRecount{
		ObjectMeta: metav1.ObjectMeta{
			Name: pipeline.Name + "-" + to.Add(-time.Second).Format(time.DateOnly), Namespace: pipeline.Namespace,
			Labels: labels(pipeline.Name), OwnerReferences: objects.OwnedBy(v1alpha1.RevenueKind.Name, pipeline),
		},
		Spec: v1alpha1.RevenueRecountSpec{Pipeline: v1alpha1.RecountedPipeline{Name: pipeline.Name}, From: metav1.NewTime(from), To: metav1.NewTime(to)},
	}, next, nil
}

// reach is where a recount stopped, or else where it is meant to. One that refuses says so itself, and to take on
// its range would make every later one refuse too.
func reach(r *v1alpha1.RevenueRecount) time.Time {
	if s := r.Status.Summary; s != nil && !s.To.IsZero() {
		return s.To.Time
	}
	return r.Spec.To.Time
}

// owedFrom returns the first time that a recount left out because it was not FINAL, and that no later one has taken on,
// or the zero time. The recounts are in order, newest first.
func owedFrom(recounts []v1alpha1.RevenueRecount) (owed time.Time) {
	for i := range recounts {
		end := reach(&recounts[i])
		for _, later := range slices.Backward(recounts[:i]) {
			if !later.Spec.From.After(end) && reach(&later).After(end) {
				end = reach(&later)
			}
		}
		if end.Before(recounts[i].Spec.To.Time) && (owed.IsZero() || end.Before(owed)) {
			owed = end
		}
	}
	return owed
}

// schedule creates a pipeline's daily recount, and deletes old ones.
func (r *reconciler) schedule(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	pipeline := new(v1alpha1.RevenuePipeline)
	if err := r.client.Get(ctx, request.NamespacedName, pipeline); err != nil || pipeline.Spec.Recount.Schedule == nil || pipeline.Spec.Suspend || pipeline.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	var all v1alpha1.RevenueRecountList
	if err := r.live.List(ctx, &all, client.InNamespace(pipeline.Namespace), client.MatchingLabels(labels(pipeline.Name))); err != nil {
		return reconcile.Result{}, err
	}
	own := slices.DeleteFunc(all.Items, func(recount v1alpha1.RevenueRecount) bool { return !metav1.IsControlledBy(&recount, pipeline) })
	slices.SortFunc(own, func(a, b v1alpha1.RevenueRecount) int { return b.Spec.To.Compare(a.Spec.To.Time) })
	var previousEnd time.Time
	if len(own) > 0 {
		previousEnd = own[0].Spec.To.Time
	}
	now, keep := r.now(), int(pipeline.Spec.Recount.Schedule.Keep)
	recount, next, err := due(pipeline, previousEnd, owedFrom(own), now)
	if err != nil {
		return reconcile.Result{}, reconcile.TerminalError(err) // The pipeline's own status says so.
	}
	if recount != nil {
		if err := r.client.Create(ctx, recount); client.IgnoreAlreadyExists(err) != nil {
			return reconcile.Result{}, err
		}
		own = slices.Insert(own, 0, *recount)
	}
	for i := len(own) - 1; i >= keep; i-- {
		// What is owed is known from the recounts alone, so those that tell it stay.
		rest := slices.Delete(slices.Clone(own), i, i+1)
		if completed(&own[i]) && !awaitsApproval(&own[i]) && owedFrom(rest).Equal(owedFrom(own)) {
			if err := r.client.Delete(ctx, &own[i]); client.IgnoreNotFound(err) != nil {
				return reconcile.Result{}, err
			}
			own = rest
		}
	}
	return reconcile.Result{RequeueAfter: next.Sub(now)}, nil
}
