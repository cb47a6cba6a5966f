package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/plan"
)

const (
	// finalizer is set only under the policy Delete. Any other pipeline can be deleted while the operator is down.
	finalizer = "tidemark.dev/purge"
	// purgeLimit bounds a deletion whose store refuses or whose workers cannot start.
	purgeLimit = 2 * time.Minute
)

// keepFinalizer makes the finalizer follow the deletion policy, and reports whether the pass should go on.
func (p *pass) keepFinalizer(ctx context.Context) (proceed bool, err error) {
	deleting, has := p.object.GetDeletionTimestamp() != nil, controllerutil.ContainsFinalizer(p.object, finalizer)
	switch {
	case deleting && has && p.spec.DeletionPolicy != v1alpha1.DeletionDelete:
		// The policy was withdrawn, perhaps while the operator was down.
		return false, p.letGo(ctx)
	case deleting:
		return has, nil
	case has != (p.spec.DeletionPolicy == v1alpha1.DeletionDelete):
		err := p.setFinalizer(ctx, !has)
		return err == nil, err
	}
	return true, nil
}

// setFinalizer patches metadata alone: an update would write the spec.
func (p *pass) setFinalizer(ctx context.Context, on bool) error {
	patch := client.MergeFromWithOptions(p.object.DeepCopyObject().(client.Object), client.MergeFromWithOptimisticLock{})
	if on {
		controllerutil.AddFinalizer(p.object, finalizer)
	} else {
		controllerutil.RemoveFinalizer(p.object, finalizer)
	}
	return p.client.Patch(ctx, p.object, patch, fieldOwner)
}

// finalize lets the resource go once its state is deleted, or cannot be.
func (p *pass) finalize(ctx context.Context, step plan.Plan, problem error) (done bool, err error) {
	purged := false
	if step.Record != nil {
		leader := step.Record.Leader(p.workers)
		purged = leader != nil && leader.Purged
	}
	hopeless := p.now.Sub(p.object.GetDeletionTimestamp().Time) >= purgeLimit ||
		apierrors.HasStatusCause(problem, corev1.NamespaceTerminatingCause) || step.Record == nil && explain(problem).Stalled
	switch {
	case purged:
		p.record(plan.Event{Reason: "StateDeleted", Message: "Deleted the checkpoints, the savepoints and the exchange"})
		for i := range p.savepoints {
			if err := p.client.Delete(ctx, &p.savepoints[i]); client.IgnoreNotFound(err) != nil {
				return true, err
			}
		}
	case hopeless:
		_, status := p.object.Shared()
		message := fmt.Sprintf("The state at %s could not be deleted and is left behind. %s", status.StateURL, cmp.Or(explain(problem).Message, step.Obstacle.Message))
		p.record(plan.Event{Warning: true, Reason: "StateLeftBehind", Message: message})
		log.FromContext(ctx).Info(message)
	default:
		return false, nil
	}
	return true, p.letGo(ctx)
}

// letGo removes the finalizer. First it does the garbage collector's work, since children have no owner during a purge.
func (p *pass) letGo(ctx context.Context) error {
	children := map[string]client.Object{"ConfigMap": new(corev1.ConfigMap)}
	for _, kind := range childKinds(p.defaults) {
		children[kind.Kind] = metadataOf(kind)
	}
	for kind, child := range children {
		found, err := p.get(ctx, kind, child)
		if found {
			err = p.client.Delete(ctx, child)
		}
		if _, notOurs := errors.AsType[hindrance](err); client.IgnoreNotFound(err) != nil && !notOurs {
			return err
		}
	}
	return p.setFinalizer(ctx, false)
}
