package control

import "time"

// A worker serves these on StatusPort. None of them changes anything.
const (
	StatusPort = 8080
	// StatusPath returns a Status as JSON.
	StatusPath = "/status"
	// HealthPath answers 200 while the process lives. Outside failures are not cured by a restart, so they do not fail it.
	HealthPath = "/healthz"
	// ReadyPath answers 200 while Status.Ready is true.
	ReadyPath = "/readyz"
	// MetricsPath answers Prometheus.
	MetricsPath = "/metrics"
)

// Status is one worker's view of its pipeline.
type Status struct {
	// Serial is that of the Config that the worker has acted on.
	Serial int64 `json:"serial"`
	// Ready says that the running generation is the one that the Config asks for, that the worker runs every
	// task assigned to it, and that it has no stalling problem.
	Ready bool `json:"ready"`
	// Generation is 0 until one has started.
	Generation int64 `json:"generation"`
	// Restored is the token of the last restore that was applied.
	Restored   string            `json:"restored,omitempty"`
	Tasks      []TaskStatus      `json:"tasks,omitempty"`
	Partitions []PartitionStatus `json:"partitions,omitempty"`
	Problems   []Problem         `json:"problems,omitempty"`
	// ExchangeBytes is how much of what this process has sent to the exchange is not yet trimmed.
	ExchangeBytes int64 `json:"exchangeBytes,omitempty"`

	// Totals, Savepoints and Purged come from the leader only.
	Totals     *Totals           `json:"totals,omitempty"`
	Savepoints []SavepointStatus `json:"savepoints,omitempty"`
	Purged     bool              `json:"purged,omitempty"`
}

// Phase is how far a worker has come with a task.
type Phase string

// The phases of a task.
const (
	Prefetching Phase = "Prefetching"
	Prefetched  Phase = "Prefetched"
	Starting    Phase = "Starting"
	Running     Phase = "Running"
)

// TaskStatus describes a task on one worker.
type TaskStatus struct {
	Task  int   `json:"task"`
	Phase Phase `json:"phase"`
	// Offset is the task's position in the exchange, and LastProgress the time at which it last moved.
	Offset       int64     `json:"offset"`
	LastProgress time.Time `json:"lastProgress,omitzero"`
	Watermark    time.Time `json:"watermark,omitzero"`
	// HeldBy names the input that holds the watermark: TOPIC/PARTITION for a shard, a shard for the merger.
	HeldBy       string `json:"heldBy,omitempty"`
	StateBytes   int64  `json:"stateBytes"`
	StateEntries int64  `json:"stateEntries"`
	// Checkpointed is the last time at which the checkpoint was taken or found to be current.
	Checkpointed time.Time `json:"checkpointed,omitzero"`
	Saved        Saved     `json:"saved,omitzero"`
	// Lag counts the frames in the exchange that the task has not yet read.
	Lag int64 `json:"lag,omitempty"`
}

// Saved sums up the checkpoints that a task has taken since it last started.
type Saved struct {
	Checkpoints int64         `json:"checkpoints"`
	Took        time.Duration `json:"nanoseconds"`
	// Bytes counts what they wrote to the store.
	Bytes int64 `json:"bytes"`
}

// Add counts a checkpoint.
func (s *Saved) Add(took time.Duration, bytes int64) {
	s.Checkpoints, s.Took, s.Bytes = s.Checkpoints+1, s.Took+took, s.Bytes+bytes
}

// PartitionStatus describes the reader of a source partition.
type PartitionStatus struct {
	Topic     string `json:"topic"`
	Partition int    `json:"partition"`
	Offset    int64  `json:"offset"`
	// Lag counts the committed offsets that are not yet read.
	Lag       int64     `json:"lag"`
	Watermark time.Time `json:"watermark,omitzero"`
	Idle      bool      `json:"idle,omitempty"`
	// Idled counts the times that the partition has turned idle since its reader started.
	Idled int64 `json:"idled,omitempty"`
	// Waiting says why the partition's watermark may not be moving, as a phrase such as "a transaction is open".
	Waiting string `json:"waiting,omitempty"`
}

// Component is the part of a pipeline that has a problem.
type Component string

// The components.
const (
	Source      Component = "Source"
	Exchange    Component = "Exchange"
	Checkpoints Component = "Checkpoints"
	Sinks       Component = "Sinks"
	State       Component = "State"
)

// Problem is a failure that the worker keeps retrying. It leaves the status when a retry succeeds.
type Problem struct {
	Component Component `json:"component"`
	// Reason is a fault.Reason if Stalled, and otherwise the component followed by "Unavailable".
	Reason  string `json:"reason"`
	Message string `json:"message"`
	// Stalled says that only a person can resolve it.
	Stalled bool      `json:"stalled,omitempty"`
	Since   time.Time `json:"since"`
}

// Counters say what became of the records read. Records is the sum of the rest.
type Counters struct {
	Records    int64 `json:"records"`
	Counted    int64 `json:"counted"`
	Duplicates int64 `json:"duplicates"`
	Conflicts  int64 `json:"conflicts"`
	TooLate    int64 `json:"too_late"`
	Invalid    int64 `json:"invalid"`
	Filtered   int64 `json:"filtered"`
}

// Totals describe the whole pipeline, as the merger sees it.
type Totals struct {
	Counters  Counters  `json:"counters"`
	Verdicts  Verdicts  `json:"verdicts,omitzero"`
	Watermark time.Time `json:"watermark,omitzero"`
	// Declined counts the swipes among Counters.Counted that were.
	Declined int64 `json:"declined,omitempty"`
	// CatchingUp says that a new generation holds back results until it has reached the source's end as of its start.
	// A FraudPipeline's decisions go out all the same.
	CatchingUp bool `json:"catchingUp,omitempty"`
	// LastInvalid is the reason for the latest invalid record. It holds none of the record's content.
	LastInvalid string   `json:"lastInvalid,omitempty"`
	Overflow    Overflow `json:"overflow,omitzero"`
	// AlwaysMissing names the dimensions, and MissingFingerprint the paths of deduplication.fingerprint, that no
	// counted event has had, which suggests a wrong path.
	AlwaysMissing      []string `json:"alwaysMissing,omitempty"`
	MissingFingerprint []string `json:"missingFingerprint,omitempty"`
	// RejectedRevisions counts what the sinks refused as out of date since the merger last started.
	RejectedRevisions int64 `json:"rejectedRevisions,omitempty"`
	// Windows are a RevenuePipeline's newest that are not yet FINAL, in the order of time.
	Windows []Window `json:"windows,omitempty"`
}

// NeverSeen describes the settings whose paths no counted event has had.
func (t *Totals) NeverSeen() (settings []string) {
	for _, name := range t.AlwaysMissing {
		settings = append(settings, "fields.dimensions."+name)
	}
	for _, path := range t.MissingFingerprint {
		settings = append(settings, path+" in deduplication.fingerprint")
	}
	return settings
}

// Window is what has been counted in one window, over all dimensions.
type Window struct {
	Start time.Time `json:"start"`
	State string    `json:"state"`
	Sum
}

// SavepointStatus answers a SavepointRequest.
type SavepointStatus struct {
	ID string `json:"id"`
	// Done says that the savepoint is complete or, if Deleted, gone.
	Done    bool   `json:"done,omitempty"`
	Deleted bool   `json:"deleted,omitempty"`
	URL     string `json:"url,omitempty"`
	Bytes   int64  `json:"bytes,omitempty"`
	// Error is why the last attempt failed. The leader keeps trying while the request is listed.
	Error string `json:"error,omitempty"`
}
