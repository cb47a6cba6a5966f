package health

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/fleet"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/fault"
)

const (
	// sampleSize is the fewest records from which an invalid rate is judged anew.
	sampleSize = 100
	// filteredSample is larger, since a filter may rightly pass few of a topic's records.
	filteredSample = 10_000
	// checkpointGrace is added to three intervals before a checkpoint counts as overdue.
	checkpointGrace = time.Minute
)

func (in Input) totals() *control.Totals {
	if in.Plan.Record == nil {
		return nil
	}
	if leader := in.Plan.Record.Leader(in.Pods); leader != nil {
		return leader.Totals
	}
	return nil
}

// task returns the view of a task's owner.
func (in Input) task(task int) control.TaskStatus {
	return in.Pods.At(in.Plan.Record.Owners[task]).Task(task)
}

// figures reads the figures and judges them. What no worker reports keeps its last value, so lag goes on growing.
func (in Input) figures() (v1alpha1.Figures, []metav1.Condition) {
	figures := in.Previous.Figures
	figures.ObservedAt = new(metav1.NewTime(in.Now))
	if in.Plan.Record == nil || len(in.Plan.Record.Owners) == 0 {
		figures.WatermarkLag = ""
		return figures, nil
	}
	conditions := []metav1.Condition{in.component(v1alpha1.ConditionSinksAvailable, control.Sinks, "The sinks report no problem")}
	if totals := in.totals(); totals != nil {
		figures.Counters, figures.RejectedRevisions = new(v1alpha1.Counters(totals.Counters)), totals.RejectedRevisions
		figures.Watermark = nil
		if !totals.Watermark.IsZero() {
			figures.Watermark = new(metav1.NewTime(totals.Watermark))
		}
		conditions = append(conditions, in.records(totals, &figures)...)
	}
	in.sumTasks(&figures)
	figures.WatermarkLag = ""
	if figures.Watermark != nil {
		figures.WatermarkLag = duration.HumanDuration(max(0, in.Now.Sub(figures.Watermark.Time)))
	}
	return figures, append(conditions, in.watermark(figures), in.size(figures), in.checkpoints(figures))
}

// sumTasks changes nothing unless every task reports, since a partial sum would look like lost state.
func (in Input) sumTasks(figures *v1alpha1.Figures) {
	var bytes, entries, lag int64
	oldest := in.Now
	for task := range in.Plan.Record.Owners {
		status := in.task(task)
		if status.Phase != control.Running {
			return
		}
		bytes, entries = bytes+status.StateBytes, entries+status.StateEntries
		if status.Checkpointed.Before(oldest) {
			oldest = status.Checkpointed
		}
	}
	for _, pod := range in.Pods.Answering() {
		for _, partition := range pod.Status.Partitions {
			lag += partition.Lag
		}
	}
	figures.StateSize, figures.StateEntries, figures.SourceLag = Size(bytes), entries, lag
	if !oldest.IsZero() {
		figures.Checkpointed = new(metav1.NewTime(oldest))
	}
}

// Size rounds up to a unit that reads well in a column.
func Size(bytes int64) *resource.Quantity {
	unit := int64(1 << 10)
	for bytes >= unit*(10<<10) && unit < 1<<40 {
		unit <<= 10
	}
	return resource.NewQuantity((bytes+unit-1)/unit*unit, resource.BinarySI)
}

func (in Input) component(kind string, component control.Component, fine string) metav1.Condition {
	for _, problem := range in.Pods.Problems() {
		if problem.Component == component {
			return Condition(kind, false, problem.Reason, problem.Message)
		}
	}
	if len(in.Pods.Answering()) == 0 {
		return unknown(kind, "NoWorker", "No worker answers")
	}
	return Condition(kind, true, "NoProblem", fine)
}

func unknown(kind, reason, message string) metav1.Condition {
	return metav1.Condition{Type: kind, Status: metav1.ConditionUnknown, Reason: reason, Message: Shorten(message)}
}

func (in Input) checkpoints(figures v1alpha1.Figures) metav1.Condition {
	condition := in.component(v1alpha1.ConditionCheckpointsCurrent, control.Checkpoints, "Every task has a recent checkpoint")
	switch {
	case condition.Status != metav1.ConditionTrue:
		return condition
	case figures.Checkpointed == nil:
		return unknown(condition.Type, "NoCheckpoint", "Not every task has taken its first checkpoint")
	case in.Now.Sub(figures.Checkpointed.Time) > 3*in.Spec.Checkpoints.Interval.Duration+checkpointGrace:
		return Condition(condition.Type, false, "CheckpointOverdue", "A task has taken no checkpoint since "+figures.Checkpointed.UTC().Format(time.RFC3339))
	}
	return condition
}

func (in Input) size(figures v1alpha1.Figures) metav1.Condition {
	const kind = v1alpha1.ConditionStateWithinLimit
	limit := cmp.Or(in.Spec.Thresholds.StateSize, Size(in.Spec.Storage.Size.Value()/10*8*int64(*in.Spec.Replicas)))
	switch {
	case figures.StateSize == nil:
		return unknown(kind, "NotMeasured", "Not every task has started")
	case figures.StateSize.Cmp(*limit) > 0:
		return Condition(kind, false, "StateTooLarge", fmt.Sprintf("The state is %s, above the threshold of %s; raise replicas or storage.size, or keep less state", figures.StateSize, limit))
	}
	return Condition(kind, true, "BelowThreshold", fmt.Sprintf("The state is within the threshold of %s", limit))
}

func (in Input) watermark(figures v1alpha1.Figures) metav1.Condition {
	const kind = v1alpha1.ConditionWatermarkCurrent
	limit := in.Spec.Thresholds.WatermarkLag.Duration
	switch {
	case figures.Watermark == nil:
		return unknown(kind, "NoWatermark", "There is no watermark yet. "+in.holder())
	case in.Now.Sub(figures.Watermark.Time) > limit:
		return Condition(kind, false, "WatermarkLagging", fmt.Sprintf("The watermark is %s behind, above the threshold of %s. %s", figures.WatermarkLag, limit, in.holder()))
	}
	return Condition(kind, true, "BelowThreshold", fmt.Sprintf("The watermark is less than %s behind", limit))
}

// holder follows the watermark from the merger, through the shard that is furthest behind, to a source partition.
func (in Input) holder() string {
	shards := len(in.Plan.Record.Owners) - 1
	last := in.task(0)
	for task := range shards + 1 {
		status := in.task(task)
		if status.Phase != control.Running {
			return fmt.Sprintf("It is held by %s, which is not running", control.TaskName(task, shards))
		}
		if task < shards && status.Watermark.Before(last.Watermark) {
			last = status
		}
	}
	allIdle := true
	for _, pod := range in.Pods.Answering() {
		for _, partition := range pod.Status.Partitions {
			allIdle = allIdle && partition.Idle
			if fmt.Sprintf("%s/%d", partition.Topic, partition.Partition) == last.HeldBy && !partition.Idle {
				return fmt.Sprintf("It is held by partition %s: %s", last.HeldBy, why(partition))
			}
		}
	}
	if allIdle || last.HeldBy == "" {
		return "No partition has new events"
	}
	return fmt.Sprintf("It is held by partition %s, whose reader is not running", last.HeldBy)
}

func why(partition control.PartitionStatus) string {
	switch {
	case partition.Waiting != "":
		return partition.Waiting
	case partition.Lag > 0:
		return fmt.Sprintf("%d records are not yet read", partition.Lag)
	}
	return "it has no newer event"
}

// records judges the records read since the last verdict, once there are enough of them.
func (in Input) records(totals *control.Totals, figures *v1alpha1.Figures) []metav1.Condition {
	const kind = v1alpha1.ConditionRecordsValid
	var before control.Counters
	after := totals.Counters
	if judged := figures.Judged; judged != nil && judged.Records <= after.Records && judged.Invalid <= after.Invalid && !in.firstVerdictChanges() {
		before = control.Counters(*judged)
	}
	read, invalid := fleet.Judged(before, after)
	allFiltered := read == 0 && after.Filtered-before.Filtered >= filteredSample
	if !allFiltered && before.Records > 0 && read < sampleSize && (read == invalid || !in.allWereInvalid()) {
		return nil
	}
	figures.Judged = figures.Counters
	limit := int64(*in.Spec.Thresholds.InvalidPercent)
	share := fmt.Sprintf("%d of the last %d records were invalid; the latest: %s", invalid, read, totals.LastInvalid)
	condition := Condition(kind, true, "BelowThreshold", fmt.Sprintf("At most %d%% of recent records were invalid", limit))
	switch {
	case allFiltered:
		condition = Condition(kind, false, "AllRecordsFiltered", "Every recent record has been filtered. Unless they are from before spec.emitFrom, check spec.input.filter"+readAgain)
	case read == 0:
		condition = unknown(kind, "NoRecords", "No record has been read")
	case fleet.AllInvalid(before, after):
		condition = Condition(kind, false, string(fault.AllRecordsInvalid), share+". Check spec.fields against the events"+readAgain)
	case invalid*100 > read*limit:
		condition = Condition(kind, false, "TooManyInvalid", share)
	case totals.Overflow.Open:
		condition = Condition(kind, false, "TooManyGroups", "A window has reached spec.window.maxGroups, so new combinations are summed as (other); the dimension "+totals.Overflow.Dimension+" has the most values")
	case len(totals.NeverSeen()) > 0:
		condition = Condition(kind, false, "FieldNeverSeen", "No counted event has had a value for "+strings.Join(totals.NeverSeen(), ", ")+"; check the path")
	}
	return []metav1.Condition{condition}
}

// readAgain follows advice to correct the spec, since that alone applies only to the records that come later.
const readAgain = "; to read these records again, restore a savepoint or raise spec.state.reset in the same edit"

func (in Input) allWereInvalid() bool {
	condition := meta.FindStatusCondition(in.Previous.Conditions, v1alpha1.ConditionRecordsValid)
	return condition != nil && condition.Reason == string(fault.AllRecordsInvalid)
}

// firstVerdictChanges reports whether the pipeline has just read its first invalid records and no others, or its
// first valid one after those. Ready depends on that, so it does not wait for a refresh.
func (in Input) firstVerdictChanges() bool {
	totals := in.totals()
	if totals == nil {
		return false
	}
	judged := control.Counters(*cmp.Or(in.Previous.Judged, &v1alpha1.Counters{}))
	return fleet.AllInvalid(control.Counters{}, totals.Counters) != fleet.AllInvalid(control.Counters{}, judged)
}
