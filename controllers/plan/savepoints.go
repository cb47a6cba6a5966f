package plan

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/control"
)

// TriggerLabel marks the Savepoints that the operator made, which are the ones that spec.savepoints retires.
const TriggerLabel = "tidemark.dev/trigger"

// The values of TriggerLabel.
const (
	TriggerSchedule = "schedule"
	TriggerUpgrade  = "upgrade"
)

// ReasonExpired is the reason of a Savepoint's Ready condition from the moment that its files may be deleted.
const ReasonExpired = "Expired"

// Trigger asks for a Savepoint. The name is recorded first, so that a trigger cannot make two.
type Trigger struct{ Name, Label string }

// SavepointID names a Savepoint in the store. A resource that is created again under the same name is another savepoint.
func SavepointID(savepoint *v1alpha1.Savepoint) string {
	return savepoint.Name + "-" + Digest(savepoint.UID)[:8]
}

// Expired reports whether a Savepoint's files are being deleted.
func Expired(savepoint *v1alpha1.Savepoint) bool {
	ready := meta.FindStatusCondition(savepoint.Status.Conditions, v1alpha1.ConditionReady)
	return ready != nil && ready.Reason == ReasonExpired
}

// Usable reports whether a Savepoint can be restored.
func Usable(savepoint *v1alpha1.Savepoint) bool {
	return savepoint.Status.CompletedAt != nil && !Expired(savepoint)
}

// Newest returns the usable Savepoints, the newest first.
func Newest(savepoints []v1alpha1.Savepoint) []v1alpha1.Savepoint {
	usable := slices.DeleteFunc(slices.Clone(savepoints), func(s v1alpha1.Savepoint) bool { return !Usable(&s) })
	slices.SortFunc(usable, func(a, b v1alpha1.Savepoint) int {
		return cmp.Or(b.Status.CompletedAt.Compare(a.Status.CompletedAt.Time), cmp.Compare(b.Name, a.Name))
	})
	return usable
}

func (p *planner) savepoint(name string) *v1alpha1.Savepoint {
	if i := slices.IndexFunc(p.Savepoints, func(s v1alpha1.Savepoint) bool { return s.Name == name }); i >= 0 {
		return &p.Savepoints[i]
	}
	return nil
}

// schedule asks for one savepoint when its time has come, however many times were missed.
func (p *planner) schedule() {
	if p.savepoint(p.r.Due) != nil {
		p.r.Due = ""
	}
	pending := slices.ContainsFunc(p.Savepoints, func(s v1alpha1.Savepoint) bool {
		return s.Labels[TriggerLabel] == TriggerSchedule && s.Status.CompletedAt == nil
	})
	if p.Schedule != nil && p.r.Due == "" && !pending && p.r.Upgrade == nil && !p.Schedule.Next(p.r.Scheduled).After(p.Now) {
		p.r.Scheduled, p.r.Due = p.Now, fmt.Sprintf("%s-%s", p.Name, p.Now.UTC().Format("20060102-150405"))
	}
	if p.r.Due != "" {
		p.plan.Take = append(p.plan.Take, Trigger{p.r.Due, TriggerSchedule})
	}
}

// expire picks the savepoints that are past their time or count, and those that an upgrade gave up on.
func (p *planner) expire() {
	kept := int32(0)
	for _, savepoint := range Newest(p.Savepoints) {
		age := p.Now.Sub(savepoint.Status.CompletedAt.Time)
		over := savepoint.Spec.TTL != nil && age >= savepoint.Spec.TTL.Duration
		if savepoint.Labels[TriggerLabel] != "" && !over {
			kept++
			over = kept > p.Spec.Savepoints.Keep || kept > 1 && age >= p.Spec.Savepoints.MaxAge.Duration
		}
		if over && !p.needs(&savepoint) {
			p.plan.Expire = append(p.plan.Expire, savepoint.Name)
		}
	}
	for _, savepoint := range p.Savepoints {
		if savepoint.Labels[TriggerLabel] == TriggerUpgrade && savepoint.Status.CompletedAt == nil && !p.needs(&savepoint) {
			p.plan.Expire = append(p.plan.Expire, savepoint.Name)
		}
	}
}

func (p *planner) needs(savepoint *v1alpha1.Savepoint) bool {
	url, restore := savepoint.Status.URL, p.Spec.Restore
	return p.r.Upgrade != nil && p.r.Upgrade.Savepoint == savepoint.Name ||
		p.r.Restore != nil && p.r.Restore.URL == url ||
		restore != nil && (restore.Savepoint == savepoint.Name || url != "" && restore.URL == url)
}

func (p *planner) savepointRequests() (requests []control.SavepointRequest) {
	for _, savepoint := range p.Savepoints {
		if !Usable(&savepoint) && !p.Purge {
			requests = append(requests, control.SavepointRequest{ID: SavepointID(&savepoint), Delete: Expired(&savepoint)})
		}
	}
	slices.SortFunc(requests, func(a, b control.SavepointRequest) int { return cmp.Compare(a.ID, b.ID) })
	return requests
}
