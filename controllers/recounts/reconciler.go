// Package recounts runs each RevenueRecount as a Job, and creates those that a pipeline's schedule asks for.
// It never reaches the object store or a sink: the pod reports in its termination message.
package recounts

import (
	"context"
	"errors"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/health"
	"tidemark.dev/tidemark/controllers/jobs"
	"tidemark.dev/tidemark/controllers/objects"
	"tidemark.dev/tidemark/controllers/plan"
)

// Setup adds the two controllers and the metrics to a manager.
func Setup(mgr manager.Manager) error {
	r := &reconciler{client: mgr.GetClient(), live: mgr.GetAPIReader(), events: mgr.GetEventRecorder("tidemark"), now: time.Now}
	options := controller.Options{ReconciliationTimeout: jobs.PassTimeout}
	return errors.Join(
		mgr.Add(statusGauges(mgr.GetClient())),
		builder.ControllerManagedBy(mgr).For(&v1alpha1.RevenueRecount{}).Owns(&batchv1.Job{}, builder.OnlyMetadata).
			Watches(&v1alpha1.RevenueRecount{}, handler.EnqueueRequestsFromMapFunc(r.waitingBeside)).
			WithOptions(options).Complete(r),
		builder.ControllerManagedBy(mgr).Named("recount-schedule").
			For(&v1alpha1.RevenuePipeline{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
			WithOptions(options).Complete(reconcile.Func(r.schedule)))
}

type reconciler struct {
	client client.Client
	// live is read where a stale answer could run a Job again.
	live   client.Reader
	events events.EventRecorder
	now    func() time.Time
}

// waitingBeside returns the recounts that an approval of another may have settled.
func (r *reconciler) waitingBeside(ctx context.Context, object client.Object) (requests []reconcile.Request) {
	var all v1alpha1.RevenueRecountList
	if err := r.client.List(ctx, &all, client.InNamespace(object.GetNamespace())); err != nil {
		log.FromContext(ctx).Error(err, "Cannot list the recounts")
	}
	for i := range all.Items {
		if other := &all.Items[i]; completed(other) && overtaken(other, all.Items) {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(other)})
		}
	}
	return requests
}

// Reconcile may be cut short anywhere, since a recount that runs once more changes nothing.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	recount := new(v1alpha1.RevenueRecount)
	if err := r.live.Get(ctx, request.NamespacedName, recount); err != nil || recount.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	stored := recount.Status.DeepCopy()
	wait, err := r.advance(ctx, report{recount, r.now().Truncate(time.Second)})
	if recount.Status.ObservedGeneration = recount.Generation; err != nil || equality.Semantic.DeepEqual(stored, &recount.Status) {
		return reconcile.Result{RequeueAfter: wait}, err
	}
	if err := r.client.Status().Update(ctx, recount); err != nil {
		return reconcile.Result{}, err
	}
	was, ready := meta.FindStatusCondition(stored.Conditions, v1alpha1.ConditionReady), meta.FindStatusCondition(recount.Status.Conditions, v1alpha1.ConditionReady)
	if was == nil || was.Reason != ready.Reason {
		warning := awaitsApproval(recount) || meta.IsStatusConditionTrue(recount.Status.Conditions, v1alpha1.ConditionStalled)
		health.Announce(r.events, recount, plan.Event{Warning: warning, Reason: ready.Reason, Message: ready.Message})
	}
	return reconcile.Result{RequeueAfter: wait}, nil
}

// advance returns when to look again, or 0.
func (r *reconciler) advance(ctx context.Context, recount report) (wait time.Duration, err error) {
	again := completed(recount.RevenueRecount)
	if again {
		var all v1alpha1.RevenueRecountList
		if err := r.client.List(ctx, &all, client.InNamespace(recount.Namespace)); err != nil || !overtaken(recount.RevenueRecount, all.Items) {
			return 0, err
		}
	}
	recount.Status.CompletedAt = nil
	job, err := r.currentJob(ctx, recount.RevenueRecount)
	if err != nil {
		return 0, err
	}
	if job != nil && !again {
		pods, err := jobs.Pods(ctx, r.live, job)
		if err != nil {
			return 0, err
		}
		if wait, again = recount.judge(job, pods); !again {
			return wait, nil
		}
	}
	if job != nil {
		if err := r.remove(ctx, job); err != nil {
			return 0, err
		}
	}
	return jobs.LookAgain, r.start(ctx, recount)
}

// currentJob returns the Job of the present spec, or nil. It removes those of earlier ones, with any approval in them.
func (r *reconciler) currentJob(ctx context.Context, recount *v1alpha1.RevenueRecount) (current *batchv1.Job, err error) {
	owned, err := jobs.Of(ctx, r.live, recount, labels(recount.Spec.Pipeline.Name))
	if err != nil {
		return nil, err
	}
	for _, job := range owned {
		if job.Name == childMeta(recount).Name {
			current = &job
		} else if err := r.remove(ctx, &job); err != nil {
			return nil, err
		}
	}
	return current, nil
}

func (r *reconciler) remove(ctx context.Context, job *batchv1.Job) error {
	if err := r.client.Delete(ctx, &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: job.Namespace, Name: job.Name}}); client.IgnoreNotFound(err) != nil {
		return err
	}
	return jobs.Delete(ctx, r.client, job)
}

// start creates the Job, or says in the status why it cannot.
func (r *reconciler) start(ctx context.Context, recount report) error {
	pipeline, workers, key := new(v1alpha1.RevenuePipeline), new(corev1.ConfigMap), client.ObjectKey{Namespace: recount.Namespace, Name: recount.Spec.Pipeline.Name}
	err := r.live.Get(ctx, key, pipeline)
	if err == nil {
		err = r.live.Get(ctx, client.ObjectKey{Namespace: key.Namespace, Name: objects.Pipeline{Kind: v1alpha1.RevenueKind.Name, Object: pipeline}.Name()}, workers)
	}
	if apierrors.IsNotFound(err) {
		recount.progress("WaitingForPipeline", fmt.Sprintf("No RevenuePipeline %s has started in this namespace", key.Name))
		return nil
	} else if err != nil {
		return err
	}
	task, job, err := build(recount.RevenueRecount, pipeline.Spec.Recount, workers)
	if err != nil {
		recount.stall("PipelineUnusable", err.Error())
		return nil
	}
	if err = r.client.Create(ctx, task.DeepCopy()); apierrors.IsAlreadyExists(err) {
		err = r.client.Update(ctx, task)
	}
	if err == nil {
		err = client.IgnoreAlreadyExists(r.client.Create(ctx, job))
	}
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
		recount.stall("JobRefused", err.Error())
		return nil
	}
	recount.progress("Running", fmt.Sprintf("The Job %s is running", job.Name))
	return err
}
