package ledgers

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"tidemark.dev/tidemark/controllers/fleet"
	"tidemark.dev/tidemark/controllers/jobs"
	"tidemark.dev/tidemark/runtime/ledger"
)

// lostAfter is how long a deleted pod may outstay its grace period before its node counts as gone. The Job would
// wait for it for ever.
const lostAfter = 2 * time.Minute

type attemptState int

const (
	running attemptState = iota
	succeeded
	failed
	// interrupted means that pods ended through no fault of their own.
	interrupted
)

// attempt is how one Job has gone.
type attempt struct {
	state    attemptState
	podsDone int32
	// result is that of a pod that succeeded, or of one that failed.
	result ledger.Result
	// trouble is why a pod of a running Job has not started.
	trouble string
}

func judge(job *batchv1.Job, pods []corev1.Pod, now time.Time) attempt {
	a := attempt{podsDone: job.Status.Succeeded}
	end := jobs.End(job).Type
	switch end {
	case batchv1.JobComplete:
		a.state = succeeded
	case batchv1.JobFailed:
		a.state = interrupted
	}
	for i := range pods {
		pod := &pods[i]
		result, isError := resultOf(pod)
		switch {
		case a.state == succeeded && pod.Status.Phase == corev1.PodSucceeded:
			a.result = result
		case end == batchv1.JobFailed && isError && (a.state != failed || ledger.Mendable(a.result.Reason)):
			a.state, a.result = failed, result
		case a.state == running && pod.DeletionTimestamp != nil && now.Sub(pod.DeletionTimestamp.Time) > lostAfter:
			a.state = interrupted
		case a.state == running && pod.Status.Phase == corev1.PodPending:
			a.trouble = cmp.Or(a.trouble, jobs.WhyPending(pod))
		}
	}
	if a.state == running && len(pods) == 0 && now.Sub(job.CreationTimestamp.Time) > lostAfter {
		a.trouble = "it has no pods; see the events of the Job " + job.Name
	}
	return a
}

// resultOf returns what a pod that has ended says, and whether it failed by itself.
func resultOf(pod *corev1.Pod) (result ledger.Result, isError bool) {
	const killed, terminated = 128 + 9, 128 + 15
	var end corev1.ContainerStateTerminated
	for _, container := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if t := container.State.Terminated; t != nil && (container.Name == fleet.Container || end.ExitCode == 0 && t.ExitCode != 0) {
			end = *t
		}
	}
	spoke := json.Unmarshal([]byte(end.Message), &result) == nil
	disrupted := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.DisruptionTarget && c.Status == corev1.ConditionTrue
	})
	switch {
	case pod.Status.Phase != corev1.PodFailed, disrupted, pod.DeletionTimestamp != nil, result.Reason == ledger.Interrupted:
		return result, false
	case spoke && result.Error != "":
		return result, true
	case end.Reason == "OOMKilled":
		return ledger.Result{Error: fmt.Sprintf("pod %s ran out of memory; raise spec.resources.limits.memory", pod.Name)}, true
	case pod.Status.Reason == "Evicted":
		return ledger.Result{Error: fmt.Sprintf("pod %s exceeded a limit: %s", pod.Name, pod.Status.Message)}, true
	case end.ExitCode == 0, end.ExitCode == killed, end.ExitCode == terminated:
		return result, false
	default:
		return ledger.Result{Error: fmt.Sprintf("pod %s exited with %d: %s", pod.Name, end.ExitCode, strings.TrimSpace(end.Message))}, true
	}
}
