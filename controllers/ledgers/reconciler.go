// Package ledgers is the controller of LedgerReconciliations. It runs one day at a time, and each stage of the day
// as an Indexed Job. It never reaches the object store: pods report in their termination messages.
package ledgers

import (
	"context"
	"errors"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/fleet"
	"tidemark.dev/tidemark/controllers/health"
	"tidemark.dev/tidemark/controllers/jobs"
	"tidemark.dev/tidemark/controllers/objects"
	"tidemark.dev/tidemark/controllers/plan"
	"tidemark.dev/tidemark/runtime/fault"
)

// Setup adds the controller and its metrics to a manager.
func Setup(mgr manager.Manager, defaults objects.Defaults) error {
	r := &reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), events: mgr.GetEventRecorder("tidemark"), defaults: defaults, now: time.Now}
	return errors.Join(
		mgr.Add(statusGauges(mgr.GetClient(), time.Now)),
		builder.ControllerManagedBy(mgr).
			For(&v1alpha1.LedgerReconciliation{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
			Owns(&batchv1.Job{}, builder.OnlyMetadata).
			WithOptions(controller.Options{ReconciliationTimeout: jobs.PassTimeout, SkipNameValidation: new(true)}).Complete(r))
}

type reconciler struct {
	client client.Client
	// live is read instead of the cache, where a stale status could name a Job that has already run.
	live     client.Reader
	events   events.EventRecorder
	defaults objects.Defaults
	now      func() time.Time
}

// Reconcile stores each decision before it acts on it, so the operator may die at any point.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	l := new(v1alpha1.LedgerReconciliation)
	if err := r.live.Get(ctx, request.NamespacedName, l); err != nil || l.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	stored := l.Status.DeepCopy()
	// Status keeps whole seconds.
	d := decider{ledger: l, now: r.now().Truncate(time.Second)}
	pod, err := template(l, r.defaults)
	if err == nil {
		d.calendar, err = newCalendar(&l.Spec)
	}
	if err != nil {
		d.note(true, string(fault.InvalidSpec), "%v", err)
		return reconcile.Result{}, r.record(ctx, &d, stored, true, string(fault.InvalidSpec), err.Error())
	}
	owned, err := jobs.Of(ctx, r.live, l, builderFor(l).Labels())
	if err != nil {
		return reconcile.Result{}, err
	}
	a, err := r.observe(ctx, l, owned, pod, d.now)
	if err != nil {
		return reconcile.Result{}, err
	}
	d.decide(a)
	failed, reason, message := verdict(l)
	if err := r.record(ctx, &d, stored, failed, reason, message); err != nil {
		return reconcile.Result{}, err
	}
	err = r.act(ctx, l, owned, pod, d.now)
	if l.Status.Active != nil && (apierrors.IsInvalid(err) || apierrors.IsForbidden(err)) {
		err = r.refused(ctx, &d, err)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: nextLook(l, d.now)}, nil
}

// observe returns how the active run's Job has gone, or nil if there is none.
func (r *reconciler) observe(ctx context.Context, l *v1alpha1.LedgerReconciliation, owned []batchv1.Job, pod plan.Template, now time.Time) (*attempt, error) {
	job := activeJob(l, owned)
	if job == nil {
		return nil, nil
	}
	pods, err := jobs.Pods(ctx, r.live, job)
	if err != nil {
		return nil, err
	}
	a := judge(job, pods, now)
	// An edit of the pods may be what mends those that cannot start.
	if a.trouble != "" && job.Spec.Template.Annotations[fleet.TemplateAnnotation] != pod.Digest {
		a.state = interrupted
	}
	return &a, nil
}

func activeJob(l *v1alpha1.LedgerReconciliation, owned []batchv1.Job) *batchv1.Job {
	for i := range owned {
		if l.Status.Active != nil && owned[i].Name == l.Status.Active.Job {
			return &owned[i]
		}
	}
	return nil
}

// act leaves the active Job, and for their logs the last Jobs of the failed days in the history.
func (r *reconciler) act(ctx context.Context, l *v1alpha1.LedgerReconciliation, owned []batchv1.Job, pod plan.Template, now time.Time) error {
	active := activeJob(l, owned)
	for i := range owned {
		job := &owned[i]
		if job == active || job.DeletionTimestamp != nil || slices.ContainsFunc(l.Status.History, func(run v1alpha1.LedgerRun) bool {
			return run.Job == job.Name && slices.Contains(l.Status.FailedDays, run.Date)
		}) {
			continue
		}
		if err := jobs.Delete(ctx, r.client, job); err != nil {
			return err
		}
	}
	if run := l.Status.Active; run == nil || active != nil || run.NotBefore != nil && run.NotBefore.After(now) {
		return nil
	}
	return client.IgnoreAlreadyExists(r.client.Create(ctx, newJob(l, pod)))
}

// refused shows why the API server will not take the Job, such as a quota or a faulty podTemplate.
func (r *reconciler) refused(ctx context.Context, d *decider, cause error) error {
	stored, run := d.ledger.Status.DeepCopy(), d.ledger.Status.Active
	run.Reason, run.Message = reasonRefused, health.Shorten(cause.Error())
	d.note(true, reasonRefused, "%s", describe(run))
	failed, reason, message := verdict(d.ledger)
	return r.record(ctx, d, stored, failed, reason, message)
}

// record writes the status if it has changed, and then sends the events.
func (r *reconciler) record(ctx context.Context, d *decider, stored *v1alpha1.LedgerStatus, failed bool, reason, message string) error {
	l := d.ledger
	l.Status.ObservedGeneration = l.Generation
	health.Settle(&l.Status.Conditions, l.Generation, d.now, failed, reason, message)
	if equality.Semantic.DeepEqual(stored, &l.Status) {
		return nil
	}
	if err := r.client.Status().Update(ctx, l); err != nil {
		return err
	}
	for _, event := range d.events {
		health.Announce(r.events, l, event)
	}
	d.events = nil
	return nil
}

// nextLook returns 0 if only an edit can give the resource something to do.
func nextLook(l *v1alpha1.LedgerReconciliation, now time.Time) time.Duration {
	switch run := l.Status.Active; {
	case run != nil && run.NotBefore != nil && run.NotBefore.After(now):
		return run.NotBefore.Sub(now)
	case run != nil:
		return jobs.LookAgain
	case l.Status.NextScheduled != nil && !l.Spec.Suspend:
		return l.Status.NextScheduled.Sub(now)
	default:
		return 0
	}
}
