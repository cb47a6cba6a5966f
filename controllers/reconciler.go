package controllers

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/fleet"
	"tidemark.dev/tidemark/controllers/health"
	"tidemark.dev/tidemark/controllers/objects"
	"tidemark.dev/tidemark/controllers/plan"
	"tidemark.dev/tidemark/runtime/fault"
)

// Changes wake the reconciler by themselves. These intervals serve the time limits and the figures.
const (
	busyInterval   = time.Second
	steadyInterval = 5 * time.Second
	// hurryFor bounds the time for which a pipeline that makes no progress is watched closely.
	hurryFor = 3 * time.Minute
)

// reconciler runs the pipelines of one kind.
type reconciler struct {
	kind     v1alpha1.PipelineKind
	defaults objects.Defaults
	client   client.Client
	live     client.Reader
	events   events.EventRecorder
	// newMemory starts watching a pipeline.
	newMemory func(client.ObjectKey) *memory

	mu       sync.Mutex
	memories map[client.ObjectKey]*memory
}

// memory is what is kept of a pipeline between passes. Losing it costs a few requests and nothing else.
type memory struct {
	prober        *fleet.Prober
	recordVersion string
	applied       map[string]applied
	failure       string
	// release is what the spec asked for as of releaseOf. Making it compiles the spec's expressions.
	release   *plan.Release
	refusal   error
	releaseOf string
}

// pass is one reconcile of one pipeline.
type pass struct {
	*reconciler
	memory  *memory
	now     time.Time
	object  v1alpha1.Pipeline
	spec    *v1alpha1.PipelineSpec
	builder objects.Pipeline

	pods       []corev1.Pod
	workers    fleet.Fleet
	savepoints []v1alpha1.Savepoint
	stored     *corev1.ConfigMap
}

// Reconcile observes a pipeline, decides on a step, records it, carries it out and reports.
func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	p := &pass{reconciler: r, now: time.Now(), object: r.kind.New()}
	if err := r.client.Get(ctx, request.NamespacedName, p.object); apierrors.IsNotFound(err) {
		r.forget(request.NamespacedName)
		return reconcile.Result{}, p.orphanSavepoints(ctx, request.NamespacedName)
	} else if err != nil {
		return reconcile.Result{}, err
	}
	p.memory, p.builder = r.remember(request.NamespacedName), objects.Pipeline{Kind: r.kind.Name, Object: p.object}
	p.spec, _ = p.object.Shared()
	if proceed, err := p.keepFinalizer(ctx); !proceed {
		return reconcile.Result{}, ignoreStale(err)
	}
	if complete, err := p.observe(ctx); !complete {
		return reconcile.Result{}, err
	}

	step, problem := p.advance(ctx)
	if p.object.GetDeletionTimestamp() != nil {
		if done, err := p.finalize(ctx, step, problem); done {
			return reconcile.Result{}, ignoreStale(err)
		}
	}
	if problem != nil && ignoreStale(problem) == nil {
		return reconcile.Result{RequeueAfter: busyInterval}, nil
	}
	if err := ignoreStale(p.report(ctx, step, problem)); err != nil {
		log.FromContext(ctx).Error(err, "Status was not written")
	}
	// Errors are not returned: their growing back-off would delay this pipeline's failovers and time limits.
	hurry := p.inMotion(step)
	p.memory.prober.Hurry(hurry)
	if hurry {
		return reconcile.Result{RequeueAfter: busyInterval}, nil
	}
	return reconcile.Result{RequeueAfter: steadyInterval}, nil
}

// observe is complete once every worker has been asked, so that a new operator does not take silence for failure.
// The first answers start another pass.
func (p *pass) observe(ctx context.Context) (complete bool, err error) {
	var pods corev1.PodList
	if err := p.client.List(ctx, &pods, client.InNamespace(p.object.GetNamespace()), client.MatchingLabels(p.builder.Labels())); err != nil {
		return false, err
	}
	for _, pod := range pods.Items {
		if owner := metav1.GetControllerOf(&pod); owner != nil && owner.Kind == "StatefulSet" && owner.Name == p.builder.Name() {
			p.pods = append(p.pods, pod)
		}
	}
	if p.savepoints, err = p.listSavepoints(ctx, client.ObjectKeyFromObject(p.object)); err != nil {
		return false, err
	}
	reports, complete := p.memory.prober.Watch(p.pods)
	p.workers = fleet.Observe(p.pods, reports, p.now)
	return complete, nil
}

// advance takes one step. A spec that cannot be carried out leaves the pipeline running as it is, failovers included.
func (p *pass) advance(ctx context.Context) (plan.Plan, error) {
	record, err := p.loadRecord(ctx)
	if err != nil {
		return plan.Plan{}, err
	}
	in := plan.Input{
		Now: p.now, Name: p.builder.Name(), Generation: p.object.GetGeneration(), Spec: p.spec,
		Purge: p.object.GetDeletionTimestamp() != nil, Record: record, Pods: p.workers, Savepoints: p.savepoints, Failure: p.memory.failure,
	}
	refusal := p.desire(ctx, &in)
	if record == nil && in.Desired == nil {
		return plan.Plan{}, refusal
	}
	step := plan.Decide(in)
	if err := p.storeRecord(ctx, step); err != nil {
		return plan.Plan{}, err
	}
	for _, event := range step.Events {
		p.record(event)
	}
	err = p.carryOut(ctx, step)
	p.memory.failure = explain(err).Message
	return step, cmp.Or(err, p.tendSavepoints(ctx, step), refusal)
}

func (p *pass) desire(ctx context.Context, in *plan.Input) error {
	if current := version(p.object); p.memory.releaseOf != current {
		p.memory.release, p.memory.refusal = desiredRelease(p.builder, p.spec, describe(p.object), p.defaults)
		p.memory.releaseOf = current
	}
	release, err := p.memory.release, p.memory.refusal
	if err == nil {
		in.Schedule, err = manifest.Schedule(p.spec.Savepoints)
	}
	if err != nil {
		return hindrance{Reason: string(fault.InvalidSpec), Message: err.Error(), Stalled: true}
	}
	if p.spec.Restore != nil && !in.Purge {
		var all v1alpha1.SavepointList
		if err := p.client.List(ctx, &all, client.InNamespace(p.object.GetNamespace()), client.UnsafeDisableDeepCopy); err != nil {
			return err
		}
		if in.Restore, err = desiredRestore(p.spec.Restore, in.Record, all.Items); err != nil {
			return hindrance{Reason: "SavepointUnavailable", Message: err.Error(), Stalled: true}
		}
	}
	in.Desired = release
	return nil
}

func (p *pass) carryOut(ctx context.Context, step plan.Plan) error {
	for _, child := range p.children(step.Record) {
		if err := p.apply(ctx, child); err != nil {
			return err
		}
	}
	return p.replacePods(ctx, step.Replace)
}

func (p *pass) report(ctx context.Context, step plan.Plan, problem error) error {
	_, status := p.object.Shared()
	in := health.Input{
		Now: p.now, Generation: p.object.GetGeneration(), Spec: p.spec, Previous: *status.DeepCopy(),
		Base: v1alpha1.PipelineStatus{
			Replicas: int32(len(p.pods)), Selector: labels.FormatLabels(p.builder.Labels()), Image: status.Image, StateURL: status.StateURL,
		},
		Plan: step, Hindrance: explain(problem), Pods: p.workers, Extra: describe(p.object).conditions,
	}
	if step.Record != nil {
		in.Base.Image, in.Base.StateURL = objects.Image(step.Record.Release.Template), stateURL(step.Config)
	}
	if newest := plan.Newest(p.savepoints); len(newest) > 0 {
		in.Base.LastSavepoint = newest[0].Name
	}
	next, write := health.Status(in)
	if !write {
		return nil
	}
	*status = next
	if err := p.client.Status().Update(ctx, p.object, fieldOwner); err != nil {
		return err
	}
	for _, event := range health.Transitions(in.Previous.Conditions, next.Conditions) {
		p.record(event)
	}
	return nil
}

// explain puts an error into status.
func explain(err error) plan.Obstacle {
	if known, ok := errors.AsType[hindrance](err); ok || err == nil {
		return plan.Obstacle(known)
	}
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) {
		return plan.Obstacle{Reason: "Refused", Message: err.Error(), Stalled: true}
	}
	return plan.Obstacle{Reason: "RequestFailed", Message: err.Error()}
}

// inMotion reports whether a step is under way, so that the workers' answers are awaited.
func (p *pass) inMotion(step plan.Plan) bool {
	if step.Record == nil {
		return false
	}
	_, status := p.object.Shared()
	waiting := meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionReconciling) || step.Record.Upgrade != nil ||
		len(step.Record.Moves) > 0 || len(step.Config.Savepoints) > 0
	return waiting && p.now.Sub(time.UnixMilli(step.Config.Serial)) < hurryFor
}

func (p *pass) record(event plan.Event) { health.Announce(p.events, p.object, event) }

// ignoreStale drops the errors that only say that the cache was behind. Its catching up starts another pass.
func ignoreStale(err error) error {
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

func (r *reconciler) remember(key client.ObjectKey) *memory {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.memories[key] == nil {
		r.memories[key] = r.newMemory(key)
	}
	return r.memories[key]
}

func (r *reconciler) forget(key client.ObjectKey) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if memory := r.memories[key]; memory != nil {
		memory.prober.Watch(nil)
		delete(r.memories, key)
	}
}
