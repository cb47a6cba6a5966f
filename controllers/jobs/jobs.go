// Package jobs finds, judges and removes the Jobs of recounts and ledger reconciliations.
package jobs

import (
	"context"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const (
	// PassTimeout bounds one reconciliation.
	PassTimeout = 30 * time.Second
	// LookAgain paces the search for pods that do not start, of which a Job's status says nothing.
	LookAgain = 15 * time.Second
)

// Of returns the Jobs with some labels that a resource controls. Those of an earlier resource of the same name
// are left to the garbage collector.
func Of(ctx context.Context, reader client.Reader, owner metav1.Object, labels map[string]string) ([]batchv1.Job, error) {
	var list batchv1.JobList
	err := reader.List(ctx, &list, client.InNamespace(owner.GetNamespace()), client.MatchingLabels(labels))
	return slices.DeleteFunc(list.Items, func(job batchv1.Job) bool { return !metav1.IsControlledBy(&job, owner) }), err
}

// Pods returns a Job's pods.
func Pods(ctx context.Context, reader client.Reader, job *batchv1.Job) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := reader.List(ctx, &list, client.InNamespace(job.Namespace), client.MatchingLabels{batchv1.ControllerUidLabel: string(job.UID)})
	return list.Items, err
}

// Delete removes a Job with its pods, which by default would stay.
func Delete(ctx context.Context, writer client.Writer, job *batchv1.Job) error {
	return client.IgnoreNotFound(writer.Delete(ctx, job, client.PropagationPolicy(metav1.DeletePropagationBackground)))
}

// End returns the condition Complete or Failed of a Job that has ended, and otherwise one without a type.
func End(job *batchv1.Job) batchv1.JobCondition {
	for _, c := range job.Status.Conditions {
		if (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed) && c.Status == corev1.ConditionTrue {
			return c
		}
	}
	return batchv1.JobCondition{}
}

// WhyPending returns a clause on what keeps a pod from starting, or "".
func WhyPending(pod *corev1.Pod) string {
	for _, c := range pod.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Status == corev1.ConditionFalse {
			return "pod " + pod.Name + " cannot be scheduled: " + c.Message
		}
	}
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if waiting := container.State.Waiting; waiting != nil && waiting.Message != "" {
			return "pod " + pod.Name + " cannot start: " + waiting.Message
		}
	}
	return ""
}
