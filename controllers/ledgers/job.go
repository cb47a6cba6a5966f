package ledgers

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/objects"
	"tidemark.dev/tidemark/controllers/plan"
	"tidemark.dev/tidemark/runtime/ledger"
	"tidemark.dev/tidemark/runtime/ledger/match"
)

// StageCommand is the command that each pod runs.
const StageCommand = "ledger-stage"

// Check applies the rules that a schema cannot express.
func Check(spec *v1alpha1.LedgerReconciliationSpec) error {
	_, errCalendar := newCalendar(spec)
	_, errLeft := ledger.Rules(match.Left, spec.Left.LedgerFormat)
	_, errRight := ledger.Rules(match.Right, spec.Right.LedgerFormat)
	errPod := manifest.Check(&v1alpha1.Operations{Pods: pods(spec), Savepoints: v1alpha1.SavepointPolicy{Schedule: v1alpha1.ScheduleNever}})
	return cmp.Or(errCalendar, errLeft, errRight, errPod)
}

func pods(spec *v1alpha1.LedgerReconciliationSpec) v1alpha1.Pods {
	return v1alpha1.Pods{
		Image: spec.Image, Resources: spec.Resources, PodTemplate: spec.PodTemplate,
		ServiceAccountName: cmp.Or(spec.ServiceAccountName, "default"), Storage: v1alpha1.Storage{EmptyDir: true},
	}
}

func builderFor(l *v1alpha1.LedgerReconciliation) objects.Pipeline {
	return objects.Pipeline{Kind: v1alpha1.LedgerKind, Object: l}
}

// template checks a spec, and renders its pod.
func template(l *v1alpha1.LedgerReconciliation, defaults objects.Defaults) (plan.Template, error) {
	if err := Check(&l.Spec); err != nil {
		return plan.Template{}, err
	}
	t, err := builderFor(l).Template(defaults, pods(&l.Spec))
	if err != nil {
		return t, err
	}
	for _, store := range stores(&l.Spec) {
		err = errors.Join(err, objects.CheckDurable(t, store))
	}
	return t, err
}

func stores(spec *v1alpha1.LedgerReconciliationSpec) []v1alpha1.ObjectStore {
	return []v1alpha1.ObjectStore{spec.Left.ObjectStore, spec.Right.ObjectStore, spec.Output}
}

// newJob builds the Job of the active run's stage. Kubernetes replaces a pod that it has disrupted. Any other failure
// ends only that pod's index, and leaves it to the operator to tell an error from a kill.
func newJob(l *v1alpha1.LedgerReconciliation, t plan.Template) *batchv1.Job {
	var secrets []string
	for _, store := range stores(&l.Spec) {
		if store.S3 != nil {
			secrets = append(secrets, store.S3.AccessKeyID.Name, store.S3.SecretAccessKey.Name)
		}
	}
	slices.Sort(secrets)
	run := l.Status.Active
	count := currentStage(run).Pods
	return &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{
			Name: run.Job, Namespace: l.Namespace, Labels: builderFor(l).Labels(),
			OwnerReferences: objects.OwnedBy(v1alpha1.LedgerKind, l),
		},
		Spec: batchv1.JobSpec{
			CompletionMode: new(batchv1.IndexedCompletion), Completions: &count, Parallelism: &count, BackoffLimitPerIndex: new(int32(0)),
			PodFailurePolicy: &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{{
				Action:          batchv1.PodFailurePolicyActionIgnore,
				OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}},
			}}},
			Template: objects.BatchPod(t, slices.Compact(secrets), StageCommand,
				"--stage", string(run.Stage), "--date", string(run.Date), "--run", fmt.Sprint(run.ID),
				"--share", "$(JOB_COMPLETION_INDEX)", "--shares", fmt.Sprint(count),
				"--data", objects.Literal(string(plan.Encode(l.Spec.LedgerData))), "--result", corev1.TerminationMessagePathDefault),
		},
	}
}
