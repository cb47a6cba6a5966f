package health

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/plan"
)

// Announce gives a recorder an event about a resource.
func Announce(recorder events.EventRecorder, about runtime.Object, event plan.Event) {
	kind := corev1.EventTypeNormal
	if event.Warning {
		kind = corev1.EventTypeWarning
	}
	recorder.Eventf(about, nil, kind, event.Reason, event.Reason, "%s", Shorten(event.Message))
}

// steps are the reasons whose events come from the plan.
var steps = []string{"WorkerUnavailable", "TasksStarting", "Rescaling", "Upgrading", "RollingBack", "Suspending"}

// Transitions returns an event for each new reason of Ready, and for each aspect of health that has turned bad.
func Transitions(before, after []metav1.Condition) (found []plan.Event) {
	for _, condition := range after {
		if was := meta.FindStatusCondition(before, condition.Type); was != nil && was.Reason == condition.Reason {
			continue
		}
		event := plan.Event{Warning: true, Reason: condition.Reason, Message: condition.Message}
		switch condition.Type {
		case v1alpha1.ConditionReady:
			event.Warning = meta.IsStatusConditionTrue(after, v1alpha1.ConditionStalled)
			if event.Warning || !slices.Contains(steps, condition.Reason) {
				found = append(found, event)
			}
		case v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled, v1alpha1.ConditionWorkersAvailable:
		default:
			if condition.Status == metav1.ConditionFalse {
				found = append(found, event)
			}
		}
	}
	return found
}
