package objects

import (
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"tidemark.dev/tidemark/controllers/plan"
)

// BatchPod turns a worker's template into the pod of a Job that runs another command of the same binary. The
// command takes the workers' --secrets-dir and --memory-limit, and has their volume for temporary files.
func BatchPod(template plan.Template, secrets []string, command string, args ...string) corev1.PodTemplateSpec {
	batch := pod(template, secrets)
	batch.Spec.RestartPolicy, batch.Spec.AutomountServiceAccountToken = corev1.RestartPolicyNever, new(false)
	container := worker(&batch)
	container.Command = []string{container.Command[0], command}
	container.Args = slices.Concat([]string{"--secrets-dir", secretsDir}, container.Args[len(container.Args)-2:], args)
	container.Env = append(container.Env, corev1.EnvVar{Name: "TMPDIR", Value: dataDir})
	container.Ports, container.LivenessProbe, container.ReadinessProbe = nil, nil, nil
	return batch
}

// Literal keeps the kubelet from expanding $(NAME) in an argument.
func Literal(arg string) string { return strings.ReplaceAll(arg, "$", "$$") }
