package controllers

import (
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tidemark.dev/tidemark/controllers/plan"
)

const fieldOwner = client.FieldOwner("tidemark")

// hindrance is an error with a reason of its own in status.
type hindrance plan.Obstacle

func (h hindrance) Error() string { return h.Message }

// applied is what was last applied to a child, and the version that resulted.
type applied struct{ digest, version string }

// version ignores changes of status in the kinds that have a generation.
func version(object client.Object) string {
	if generation := object.GetGeneration(); generation > 0 {
		return fmt.Sprintf("%s/%d", object.GetUID(), generation)
	}
	return object.GetResourceVersion()
}

// children returns the pipeline's objects other than the ConfigMap, the StatefulSet last.
func (p *pass) children(record *plan.Record) []client.Object {
	children := []client.Object{
		p.builder.ServiceAccount(), p.builder.Role(), p.builder.RoleBinding(record, p.pods), p.builder.DisruptionBudget(*p.spec.MaxUnavailable),
	}
	if len(p.defaults.AllowFrom) > 0 {
		children = append(children, p.builder.NetworkPolicy(p.defaults.AllowFrom))
	}
	return append(children, p.builder.StatefulSet(record))
}

// get reads a child into object. It fails if the name is taken by an object that is not this pipeline's.
func (p *pass) get(ctx context.Context, kind string, object client.Object) (found bool, err error) {
	key := client.ObjectKey{Namespace: p.object.GetNamespace(), Name: p.builder.Name()}
	err = p.client.Get(ctx, key, object)
	if apierrors.IsNotFound(err) {
		// The cache may be behind, and holds only objects with the operator's labels.
		err = p.live.Get(ctx, key, object)
	}
	if err != nil {
		return false, client.IgnoreNotFound(err)
	}
	owner := metav1.GetControllerOf(object)
	switch {
	case !labels.SelectorFromSet(p.builder.Labels()).Matches(labels.Set(object.GetLabels())):
		return false, hindrance{Reason: "NameTaken", Stalled: true,
			Message: fmt.Sprintf("%s %s exists and does not belong to this pipeline; rename one of them", kind, key.Name)}
	case object.GetDeletionTimestamp() != nil || owner != nil && owner.UID != p.object.GetUID():
		return false, hindrance{Reason: "AwaitingCleanUp", Message: fmt.Sprintf("Waiting for the earlier %s %s to be deleted", kind, key.Name)}
	}
	return true, nil
}

// loadRecord returns the stored Record, or nil. It is never older than the last one written, since pods are deleted on its word.
func (p *pass) loadRecord(ctx context.Context) (*plan.Record, error) {
	stored := new(corev1.ConfigMap)
	if found, err := p.get(ctx, "ConfigMap", stored); !found {
		return nil, err
	}
	if stored.ResourceVersion != p.memory.recordVersion {
		key := client.ObjectKeyFromObject(stored)
		stored = new(corev1.ConfigMap)
		if err := p.live.Get(ctx, key, stored); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
	}
	p.stored, p.memory.recordVersion = stored, stored.ResourceVersion
	record, err := plan.ParseRecord(stored.Data[plan.RecordKey])
	if err != nil {
		return nil, hindrance{Reason: "RecordUnreadable", Stalled: true, Message: fmt.Sprintf(
			"%s in ConfigMap %s cannot be read: %v. Run the operator that wrote it, or delete the ConfigMap; the state is not in it", plan.RecordKey, stored.Name, err)}
	}
	return record, nil
}

// storeRecord commits a step. It fails if the ConfigMap has changed since it was read.
func (p *pass) storeRecord(ctx context.Context, step plan.Plan) error {
	desired := p.builder.ConfigMap(step)
	var err error
	switch {
	case p.stored == nil:
		err = p.client.Create(ctx, desired, fieldOwner)
	case maps.Equal(p.stored.Data, desired.Data) && len(p.stored.OwnerReferences) == len(desired.OwnerReferences):
		return nil
	default:
		p.stored.Data, p.stored.OwnerReferences = desired.Data, desired.OwnerReferences
		desired = p.stored
		err = p.client.Update(ctx, desired, fieldOwner)
	}
	p.memory.recordVersion = ""
	if err == nil {
		p.memory.recordVersion = desired.ResourceVersion
	}
	return err
}

// apply writes a child unless neither it nor the wish for it has changed since the last time.
func (p *pass) apply(ctx context.Context, desired client.Object) error {
	gvk, err := p.client.GroupVersionKindFor(desired)
	if err != nil {
		return err
	}
	existing := metadataOf(gvk)
	found, err := p.get(ctx, gvk.Kind, existing)
	digest := plan.Digest(desired)
	if err != nil || found && p.memory.applied[gvk.Kind] == (applied{digest, version(existing)}) {
		return err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(desired)
	if err != nil {
		return err
	}
	delete(content, "status")
	object := &unstructured.Unstructured{Object: content}
	object.SetGroupVersionKind(gvk)
	if err := p.client.Apply(ctx, client.ApplyConfigurationFromUnstructured(object), fieldOwner, client.ForceOwnership); err != nil {
		return fmt.Errorf("apply %s %s: %w", gvk.Kind, desired.GetName(), err)
	}
	p.memory.applied[gvk.Kind] = applied{digest, version(object)}
	return nil
}

// replacePods deletes pods, but only once the StatefulSet's controller would create them from the new template.
func (p *pass) replacePods(ctx context.Context, names []string) error {
	if len(names) == 0 {
		return nil
	}
	var set appsv1.StatefulSet
	err := p.live.Get(ctx, client.ObjectKey{Namespace: p.object.GetNamespace(), Name: p.builder.Name()}, &set)
	if err != nil || set.Status.ObservedGeneration != set.Generation {
		return err
	}
	for i := range p.pods {
		pod := &p.pods[i]
		if !slices.Contains(names, pod.Name) {
			continue
		}
		if err := p.client.Delete(ctx, pod, client.Preconditions{UID: &pod.UID}); client.IgnoreNotFound(err) != nil {
			return err
		}
		p.record(plan.Event{Reason: "DeletedPod", Message: "Deleted pod " + pod.Name + " to replace it"})
	}
	return nil
}
