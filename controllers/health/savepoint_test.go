package health

import (
	"testing"
	"time"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/argocdtest"
	"tidemark.dev/tidemark/controllers/plan"
	"tidemark.dev/tidemark/runtime/control"
)

func TestASavepointInArgoCD(t *testing.T) {
	for name, c := range map[string]struct {
		answer      control.SavepointStatus
		unavailable plan.Obstacle
		want        string
	}{
		"waiting":    {want: "Progressing"},
		"retrying":   {answer: control.SavepointStatus{Error: "the store is down"}, want: "Progressing"},
		"impossible": {unavailable: plan.Obstacle{Reason: "InvalidSpec", Message: "it is wrong", Stalled: true}, want: "Degraded"},
		"complete":   {answer: control.SavepointStatus{Done: true}, want: "Healthy"},
	} {
		savepoint := new(v1alpha1.Savepoint)
		savepoint.Name, savepoint.UID, savepoint.Generation = "s", "0123456789", 1
		c.answer.ID = plan.SavepointID(savepoint)
		savepoint.Status, _ = Savepoint(savepoint, &control.Status{Savepoints: []control.SavepointStatus{c.answer}}, c.unavailable, false, time.Now())
		if got := argocdtest.Health(t, "Savepoint", savepoint); got != c.want {
			t.Errorf("%s: Argo CD shows %s, want %s", name, got, c.want)
		}
		savepoint.Generation++
		if got := argocdtest.Health(t, "Savepoint", savepoint); got != "Progressing" {
			t.Errorf("%s: after an edit, Argo CD shows %s", name, got)
		}
	}
}
