package health

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/plan"
	"tidemark.dev/tidemark/runtime/control"
)

// Savepoint returns a Savepoint's status given the leader's, which is nil if there is none, and whether its
// files are gone. unavailable says why the pipeline cannot take it, if that is so.
func Savepoint(savepoint *v1alpha1.Savepoint, leader *control.Status, unavailable plan.Obstacle, expire bool, now time.Time) (status v1alpha1.SavepointStatus, gone bool) {
	var answer control.SavepointStatus
	if leader != nil {
		id := plan.SavepointID(savepoint)
		if i := slices.IndexFunc(leader.Savepoints, func(s control.SavepointStatus) bool { return s.ID == id }); i >= 0 {
			answer = leader.Savepoints[i]
		}
	}
	status = *savepoint.Status.DeepCopy()
	status.ObservedGeneration = savepoint.Generation
	if answer.Done && !answer.Deleted && status.CompletedAt == nil {
		status.URL, status.Size, status.CompletedAt = answer.URL, Size(answer.Bytes), new(metav1.NewTime(now))
	}
	v := verdict{reconciling, "InProgress", "Waiting for the pipeline's leader"}
	switch {
	case expire || plan.Expired(savepoint):
		v = verdict{reconciling, plan.ReasonExpired, cmp.Or(answer.Error, "Deleting the files")}
		gone = answer.Done && answer.Deleted
	case status.CompletedAt != nil:
		v = verdict{current, "Complete", "The savepoint can be restored"}
	case answer.Error != "":
		v = verdict{reconciling, "Retrying", answer.Error}
	case unavailable.Reason != "":
		v = blocked(unavailable)
	}
	summarize(&status.Conditions, savepoint.Generation, now, v)
	return status, gone
}
