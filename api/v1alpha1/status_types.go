package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The condition types. The first three are those that kstatus reads; the others are True when all is well.
const (
	ConditionReady       = "Ready"
	ConditionReconciling = "Reconciling"
	ConditionStalled     = "Stalled"

	ConditionWorkersAvailable   = "WorkersAvailable"
	ConditionWatermarkCurrent   = "WatermarkCurrent"
	ConditionStateWithinLimit   = "StateWithinLimit"
	ConditionCheckpointsCurrent = "CheckpointsCurrent"
	ConditionSinksAvailable     = "SinksAvailable"
	ConditionRecordsValid       = "RecordsValid"
	ConditionRetriesCovered     = "RetriesCovered"
)

// PipelineStatus is what the operator last saw of a pipeline.
type PipelineStatus struct {
	// ObservedGeneration is the metadata.generation that this status describes.
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions are Ready, Reconciling and Stalled as kstatus reads them, and one for each aspect of health.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// Replicas counts the worker pods.
	// +optional
	Replicas int32 `json:"replicas"`
	// Selector finds the worker pods, for autoscalers.
	Selector string `json:"selector,omitempty"`
	// Image is that of the release that runs or is being rolled out.
	Image string `json:"image,omitempty"`
	// StateURL is where the state lives. As spec.restore.url it means the newest savepoint.
	StateURL string `json:"stateURL,omitempty"`
	// StateGeneration rises with every restore, reset and change of rules. It is the upper half of a revision.
	StateGeneration int64 `json:"stateGeneration,omitempty"`
	// LastSavepoint names the newest complete Savepoint.
	LastSavepoint string `json:"lastSavepoint,omitempty"`

	Figures `json:",inline"`
}

// Figures change all the time, so status refreshes them at most twice a minute.
type Figures struct {
	// ObservedAt is when the figures were read.
	ObservedAt *metav1.Time `json:"observedAt,omitempty"`
	// Watermark is the event time up to which results are on time.
	Watermark *metav1.Time `json:"watermark,omitempty"`
	// WatermarkLag is how far the watermark is behind the clock.
	WatermarkLag string `json:"watermarkLag,omitempty"`
	// SourceLag counts the source offsets that are not yet read.
	SourceLag int64 `json:"sourceLag,omitempty"`
	// StateSize is the size of all tasks' state.
	StateSize *resource.Quantity `json:"stateSize,omitempty"`
	// StateEntries counts the entries in it.
	StateEntries int64 `json:"stateEntries,omitempty"`
	// Checkpointed is the time of the oldest task's latest checkpoint.
	Checkpointed *metav1.Time `json:"checkpointed,omitempty"`
	// Counters say what became of the records read.
	Counters *Counters `json:"counters,omitempty"`
	// Judged holds the counters as of the last verdict of RecordsValid. The next covers the records since.
	Judged *Counters `json:"judged,omitempty"`
	// RejectedRevisions counts what the sinks refused as out of date since the merger last started.
	RejectedRevisions int64 `json:"rejectedRevisions,omitempty"`
}

// Counters say what became of the records read.
type Counters struct {
	// Records is the sum of the rest.
	Records int64 `json:"records"`
	// Counted records are in the results.
	Counted int64 `json:"counted"`
	// Duplicates repeat a counted event.
	Duplicates int64 `json:"duplicates"`
	// Conflicts repeat a counted event's ID with other content.
	Conflicts int64 `json:"conflicts"`
	// TooLate records came after their window was FINAL or, for swipes, after allowedLateness.
	TooLate int64 `json:"tooLate"`
	// Invalid records are malformed, or too far from their arrival time.
	Invalid int64 `json:"invalid"`
	// Filtered records are tombstones, those that input.filter drops, those before emitFrom, and posts without keys.
	Filtered int64 `json:"filtered"`
}
