package recounts

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/fleet"
	"tidemark.dev/tidemark/controllers/health"
	"tidemark.dev/tidemark/controllers/jobs"
	"tidemark.dev/tidemark/runtime/recount"
)

// pause is how long a Job that gave no answer stays, before another takes its place.
const pause = 5 * time.Minute

// report writes a recount's status.
type report struct {
	*v1alpha1.RevenueRecount
	now time.Time
}

func (r report) progress(reason, message string) {
	health.Progress(&r.Status.Conditions, r.Generation, r.now, reason, message)
	r.awaiting(false, reason, "")
}

func (r report) stall(reason, message string) {
	health.Settle(&r.Status.Conditions, r.Generation, r.now, true, reason, message)
	r.awaiting(false, reason, "")
}

func (r report) awaiting(holds bool, reason, message string) {
	health.Set(&r.Status.Conditions, r.Generation, r.now, health.Condition(v1alpha1.ConditionAwaitingApproval, holds, reason, message))
}

func awaitsApproval(r *v1alpha1.RevenueRecount) bool {
	return meta.IsStatusConditionTrue(r.Status.Conditions, v1alpha1.ConditionAwaitingApproval)
}

func completed(r *v1alpha1.RevenueRecount) bool {
	return r.Status.CompletedAt != nil && r.Status.ObservedGeneration == r.Generation
}

// overtaken reports whether a recount waits for approval of windows that another has had approved since.
func overtaken(r *v1alpha1.RevenueRecount, all []v1alpha1.RevenueRecount) bool {
	return awaitsApproval(r) && slices.ContainsFunc(all, func(other v1alpha1.RevenueRecount) bool {
		return other.Spec.Pipeline == r.Spec.Pipeline && other.Spec.Approve != "" && completed(&other) && !awaitsApproval(&other) &&
			other.Status.CompletedAt.After(r.Status.CompletedAt.Time) && other.Spec.From.Before(&r.Spec.To) && r.Spec.From.Before(&other.Spec.To)
	})
}

// judge records how a Job has gone, and returns when to look again, or whether to replace the Job.
func (r report) judge(job *batchv1.Job, pods []corev1.Pod) (wait time.Duration, replace bool) {
	ended, result := jobs.End(job), lastResult(pods)
	if ended.Type == "" {
		r.progress("Running", fmt.Sprintf("The Job %s is running%s", job.Name, trouble(pods, result)))
		return jobs.LookAgain, false
	}
	switch {
	case result.Summary != nil:
		r.succeed(result.Summary)
	case result.Refused():
		r.stall(string(result.Reason), result.Error)
	case result.Error == "" && ended.Type == batchv1.JobComplete:
		return 0, true // The pod is gone with its answer, and asking again does no harm.
	default:
		message := fmt.Sprintf("%s. It is tried again every %s", cmp.Or(result.Error, "The Job "+job.Name+" failed: "+ended.Message), pause)
		if result.Reason == recount.NotFinal {
			r.progress(string(result.Reason), message)
		} else {
			r.stall(cmp.Or(string(result.Reason), "JobFailed"), message)
		}
		wait = ended.LastTransitionTime.Add(pause).Sub(r.now)
		return max(wait, 0), wait <= 0
	}
	r.Status.CompletedAt = &metav1.Time{Time: r.now}
	return 0, false
}

func (r report) succeed(s *v1alpha1.RecountSummary) {
	reason, message := "NoDifference", "The recount agrees with the stream"
	switch {
	case s.Digest != "":
		reason = "AwaitingApproval"
		message = fmt.Sprintf("%d rows wait for approval. Read %s, and set spec.approve to %s", s.Waiting, s.Report, s.Digest)
		if r.Spec.Approve != "" {
			reason, message = "ApprovalOutdated", "spec.approve is not the digest of the present difference. "+message
		}
	case s.Corrected > 0:
		reason, message = "Corrected", fmt.Sprintf("%d rows are corrected, by %s in all", s.Corrected, s.Difference.Amount)
	}
	r.Status.Summary = s
	health.Settle(&r.Status.Conditions, r.Generation, r.now, false, reason, message)
	r.awaiting(s.Digest != "", reason, message)
}

// lastResult returns the answer of the pod that succeeded, or else of the one that ended last.
func lastResult(pods []corev1.Pod) (result recount.Result) {
	var last *corev1.ContainerStateTerminated
	for _, pod := range pods {
		for _, container := range pod.Status.ContainerStatuses {
			end := container.State.Terminated
			if container.Name == fleet.Container && end != nil && (last == nil || end.ExitCode == 0 || last.ExitCode != 0 && end.FinishedAt.After(last.FinishedAt.Time)) {
				last = end
			}
		}
	}
	switch {
	case last == nil:
	case last.Reason == "OOMKilled":
		result.Error = "The pod ran out of memory; raise the pipeline's spec.recount.memoryMiB, or shorten the range"
	case json.Unmarshal([]byte(last.Message), &result) != nil:
		result.Error = fmt.Sprintf("The pod exited with %d: %s", last.ExitCode, last.Message)
	}
	return result
}

// trouble is the end of a sentence on why a Job is not getting on, or "".
func trouble(pods []corev1.Pod, last recount.Result) string {
	for _, pod := range pods {
		if why := jobs.WhyPending(&pod); why != "" {
			return ", but " + why
		}
	}
	if last.Error != "" {
		return ", after a try that failed: " + last.Error
	}
	return ""
}
