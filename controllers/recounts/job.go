package recounts

import (
	"encoding/json"
	"fmt"
	"path"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/fleet"
	"tidemark.dev/tidemark/controllers/objects"
	"tidemark.dev/tidemark/controllers/plan"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/recount"
)

const (
	taskVolume, taskDir, taskKey = "recount-task", "/etc/tidemark/recount", "task.json"
	// retries is how often a Job replaces a pod that failed by itself.
	retries = 3
	// headroomMiB is for the binary, the clients' buffers and the rows.
	headroomMiB = 256
)

func labels(pipeline string) map[string]string {
	return map[string]string{objects.KindLabel: v1alpha1.RecountKind, objects.PipelineLabel: pipeline}
}

// childMeta names the Job and the ConfigMap of the present spec.
func childMeta(r *v1alpha1.RevenueRecount) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Name: fmt.Sprintf("%s-%.10s", r.Name, plan.Digest(fmt.Sprint(r.UID, "/", r.Generation))), Namespace: r.Namespace,
		Labels: labels(r.Spec.Pipeline.Name), OwnerReferences: objects.OwnedBy(v1alpha1.RecountKind, r),
	}
}

// build makes a recount's objects from the ConfigMap of its pipeline, so that it has the workers' image, rules,
// Secrets and identity.
func build(r *v1alpha1.RevenueRecount, policy v1alpha1.RecountPolicy, workers *corev1.ConfigMap) (*corev1.ConfigMap, *batchv1.Job, error) {
	task := recount.Task{Request: recount.Request{
		Name: r.Name, From: r.Spec.From.Time, To: r.Spec.To.Time, Amendments: r.Spec.Amendments, Approve: r.Spec.Approve,
	}}
	record, err := plan.ParseRecord(workers.Data[plan.RecordKey])
	if err != nil {
		return nil, nil, err
	}
	if err := json.Unmarshal([]byte(workers.Data[control.ConfigKey]), &task.Config); err != nil || task.Config.Revenue == nil {
		return nil, nil, fmt.Errorf("the ConfigMap %s does not describe a RevenuePipeline", workers.Name)
	}
	task.Config.Revenue.Recount, task.Config.Workers, task.Config.Savepoints = policy, nil, nil

	meta := childMeta(r)
	pod := objects.BatchPod(record.Release.Template, record.Secrets(), recount.TaskCommand)
	for key, value := range meta.Labels {
		metav1.SetMetaDataLabel(&pod.ObjectMeta, key, value)
	}
	pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: taskVolume, VolumeSource: corev1.VolumeSource{
		ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: corev1.LocalObjectReference{Name: meta.Name}},
	}})
	container := &pod.Spec.Containers[slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == fleet.Container })]
	container.VolumeMounts = append(container.VolumeMounts, corev1.VolumeMount{Name: taskVolume, MountPath: taskDir, ReadOnly: true})
	// The policy, and not the workers' limit, sets the memory.
	container.Args = append(container.Args[:slices.Index(container.Args, "--memory-limit")],
		"--task", path.Join(taskDir, taskKey), "--result", corev1.TerminationMessagePathDefault)
	memory := *resource.NewQuantity((policy.MemoryMiB+headroomMiB)<<20, resource.BinarySI)
	for _, list := range []*corev1.ResourceList{&container.Resources.Requests, &container.Resources.Limits} {
		if *list == nil {
			*list = corev1.ResourceList{}
		}
		(*list)[corev1.ResourceMemory] = memory
	}
	return &corev1.ConfigMap{ObjectMeta: meta, Data: map[string]string{taskKey: string(plan.Encode(task))}},
		&batchv1.Job{ObjectMeta: childMeta(r), Spec: batchv1.JobSpec{
			BackoffLimit: new(int32(retries)), Template: pod,
			// A recount may run beside its own zombie, so it need not wait for a lost node.
			PodReplacementPolicy: new(batchv1.TerminatingOrFailed),
		}}, nil
}
