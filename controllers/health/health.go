// Package health turns what the operator sees into the status of a resource and its events. It reads no clock
// and no cluster.
package health

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/fleet"
	"tidemark.dev/tidemark/controllers/plan"
	"tidemark.dev/tidemark/runtime/fault"
)

const (
	// refreshAfter keeps a steady pipeline to two writes in any minute, given that times are stored in whole seconds.
	refreshAfter = 32 * time.Second
	// progressAfter paces new messages while a pipeline is reconciling.
	progressAfter = 5 * time.Second
	// maxMessage fits an event as well as a condition.
	maxMessage = 1000
)

// Input is what a pipeline's status is made from.
type Input struct {
	Now        time.Time
	Generation int64
	Spec       *v1alpha1.PipelineSpec
	// Previous is the stored status, and Base holds the new values of the fields that need no judgement.
	Previous, Base v1alpha1.PipelineStatus
	// Plan is empty if none could be made. Hindrance is what the operator itself ran into.
	Plan      plan.Plan
	Hindrance plan.Obstacle
	Pods      fleet.Fleet
	// Extra are the conditions that are particular to the pipeline's kind.
	Extra []metav1.Condition
}

// Status returns the pipeline's status, and whether it differs enough from the stored one to be written.
func Status(in Input) (status v1alpha1.PipelineStatus, write bool) {
	stale := in.status(false)
	age := refreshAfter
	if in.Previous.ObservedAt != nil {
		age = in.Now.Sub(in.Previous.ObservedAt.Time)
	}
	fresh := in.status(true)
	switch {
	case !equality.Semantic.DeepEqual(outline(stale), outline(in.Previous)):
	case in.Previous.Counters == nil && fresh.Counters != nil, in.Previous.Watermark == nil && fresh.Watermark != nil:
	case age >= refreshAfter && (len(in.Pods.Answering()) > 0 || !equality.Semantic.DeepEqual(stale, in.Previous)):
	case age >= progressAfter && meta.IsStatusConditionTrue(stale.Conditions, v1alpha1.ConditionReconciling) &&
		!equality.Semantic.DeepEqual(stale, in.Previous):
	default:
		return in.Previous, false
	}
	return fresh, true
}

// status leaves the figures, and the conditions judged from them, as they were unless refresh is set.
func (in Input) status(refresh bool) v1alpha1.PipelineStatus {
	status := in.Base
	status.ObservedGeneration, status.StateGeneration = in.Generation, in.Previous.StateGeneration
	status.Conditions, status.Figures = slices.Clone(in.Previous.Conditions), in.Previous.Figures
	for _, pod := range in.Pods.Answering() {
		status.StateGeneration = max(status.StateGeneration, pod.Status.Generation)
	}
	conditions := slices.Clone(in.Extra)
	if in.Plan.Record != nil {
		conditions = append(conditions, in.workers())
	}
	if refresh || in.firstVerdictChanges() {
		var judged []metav1.Condition
		status.Figures, judged = in.figures()
		conditions = append(conditions, judged...)
	}
	Set(&status.Conditions, in.Generation, in.Now, conditions...)
	summarize(&status.Conditions, in.Generation, in.Now, in.verdict(status.Conditions))
	return status
}

// outline is a status without what may wait for the next refresh.
func outline(status v1alpha1.PipelineStatus) v1alpha1.PipelineStatus {
	status.Figures, status.Conditions = v1alpha1.Figures{}, slices.Clone(status.Conditions)
	for i := range status.Conditions {
		status.Conditions[i].Message = ""
	}
	return status
}

// state is a resource's state in the terms of kstatus.
type state int

const (
	current state = iota
	reconciling
	stalled
)

type verdict struct {
	state           state
	reason, message string
}

func blocked(obstacle plan.Obstacle) verdict {
	if obstacle.Stalled {
		return verdict{stalled, obstacle.Reason, obstacle.Message}
	}
	return verdict{reconciling, obstacle.Reason, obstacle.Message}
}

// verdict decides Ready. Lag and size stay out of it, or a backfill would block a sync.
func (in Input) verdict(conditions []metav1.Condition) verdict {
	record, obstacle := in.Plan.Record, in.Plan.Obstacle
	records := meta.FindStatusCondition(conditions, v1alpha1.ConditionRecordsValid)
	switch {
	case in.Hindrance.Reason != "":
		return blocked(in.Hindrance)
	case in.Plan.Config.Purge:
		return verdict{reconciling, "Deleting", strings.TrimSpace("Deleting the state. " + obstacle.Message)}
	case in.Spec.Suspend && record.Settled != in.Generation:
		return verdict{reconciling, "Suspending", "Waiting for the workers to stop"}
	case in.Spec.Suspend:
		return verdict{current, "Suspended", "No workers run, and the state is kept"}
	case in.Plan.Overdue != "":
		return verdict{stalled, "UpgradeFailed", in.Plan.Overdue}
	case record.Upgrade != nil:
		return in.upgrading()
	case obstacle.Stalled:
		return blocked(obstacle)
	case record.Rejected != nil:
		return verdict{stalled, "RolledBack", record.Rejected.Message}
	case records != nil && records.Reason == string(fault.AllRecordsInvalid):
		return verdict{stalled, records.Reason, records.Message}
	case obstacle.Reason != "":
		return blocked(obstacle)
	case record.Settled != in.Generation:
		return verdict{reconciling, "Rescaling", cmp.Or(in.missingWorker(), fmt.Sprintf("Spreading the tasks over %d workers", *in.Spec.Replicas))}
	}
	return verdict{current, "Running", "All tasks are running"}
}

func (in Input) upgrading() verdict {
	upgrade, obstacle := in.Plan.Record.Upgrade, in.Plan.Obstacle
	if obstacle.Stalled && upgrade.Fallback == nil && upgrade.Phase == plan.Verifying {
		return blocked(obstacle)
	}
	reason, step := "Upgrading", "Checking that the release stays healthy"
	if upgrade.RollingBack {
		reason = "RollingBack"
	}
	switch upgrade.Phase {
	case plan.Saving:
		step = "Waiting for Savepoint " + upgrade.Savepoint
	case plan.Replacing:
		step = "Replacing pods"
	}
	if detail := cmp.Or(in.missingWorker(), obstacle.Message); detail != "" {
		step += ". " + detail
	}
	return verdict{reconciling, reason, step}
}

func (in Input) missingWorker() string {
	for ordinal := range in.Plan.Record.Pods {
		if pod := in.Pods.At(ordinal); pod.Status == nil {
			return fmt.Sprintf("Pod %s %s", cmp.Or(pod.Name, fmt.Sprint("number ", ordinal)), pod.Trouble)
		}
	}
	return ""
}

func (in Input) workers() metav1.Condition {
	if missing := in.missingWorker(); missing != "" {
		return Condition(v1alpha1.ConditionWorkersAvailable, false, "WorkerUnavailable", missing)
	}
	return Condition(v1alpha1.ConditionWorkersAvailable, true, "AllAnswer", fmt.Sprintf("%d workers answer", in.Plan.Record.Pods))
}

func summarize(conditions *[]metav1.Condition, generation int64, now time.Time, v verdict) {
	Set(conditions, generation, now,
		Condition(v1alpha1.ConditionReady, v.state == current, v.reason, v.message),
		Condition(v1alpha1.ConditionReconciling, v.state == reconciling, v.reason, only(v.state == reconciling, v.message)),
		Condition(v1alpha1.ConditionStalled, v.state == stalled, v.reason, only(v.state == stalled, v.message)))
}

func only(keep bool, message string) string {
	if keep {
		return message
	}
	return ""
}

// Set stamps conditions, and puts them in place of those of their types.
func Set(conditions *[]metav1.Condition, generation int64, now time.Time, updates ...metav1.Condition) {
	for _, update := range updates {
		update.ObservedGeneration, update.LastTransitionTime = generation, metav1.NewTime(now)
		meta.SetStatusCondition(conditions, update)
	}
}

var validReason = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9]{0,63}$`)

// Condition builds a condition that the API server accepts, whatever a worker has said.
func Condition(kind string, holds bool, reason, message string) metav1.Condition {
	condition := metav1.Condition{Type: kind, Status: metav1.ConditionFalse, Reason: reason, Message: Shorten(message)}
	if holds {
		condition.Status = metav1.ConditionTrue
	}
	if !validReason.MatchString(reason) {
		condition.Reason = "Unknown"
	}
	return condition
}

// Shorten cuts a message to the length of an event.
func Shorten(message string) string {
	return strings.ToValidUTF8(message[:min(len(message), maxMessage)], "")
}
