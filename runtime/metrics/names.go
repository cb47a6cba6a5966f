package metrics

import "github.com/prometheus/client_golang/prometheus"

var all []*prometheus.Desc

func describe(name, help string, labels ...string) *prometheus.Desc {
	desc := prometheus.NewDesc("tidemark_"+name, help, append([]string{"kind", "pipeline"}, labels...), nil)
	all = append(all, desc)
	return desc
}

var (
	workerReady    = describe("worker_ready", "Whether the worker runs all of its tasks and has no stalling problem.")
	workerProblems = describe("worker_problems", "Failures that the worker keeps retrying.", "component", "reason")
	exchangeBytes  = describe("exchange_untrimmed_bytes", "What the worker has sent to the exchange that is not yet trimmed.")

	sourceLag             = describe("source_lag_records", "Committed offsets of a source partition that are not yet read.", "topic", "partition")
	partitionWatermark    = describe("partition_watermark_timestamp_seconds", "A source partition's watermark.", "topic", "partition")
	partitionWatermarkLag = describe("partition_watermark_lag_seconds", "How far a source partition's watermark is behind the clock.", "topic", "partition")
	partitionIdle         = describe("partition_idle", "Whether a source partition is idle.", "topic", "partition")
	partitionIdled        = describe("partition_idle_transitions_total", "Times that a source partition has turned idle.", "topic", "partition")
	partitionHolds        = describe("partition_holds_watermark", "Whether the watermark waits for this source partition.", "topic", "partition")
	partitionWaiting      = describe("partition_waiting", "Why a source partition's watermark may not be moving.", "topic", "partition", "reason")

	taskWatermark      = describe("task_watermark_timestamp_seconds", "A task's watermark. The merger's is the pipeline's.", "task")
	taskWatermarkLag   = describe("task_watermark_lag_seconds", "How far a task's watermark is behind the clock.", "task")
	exchangeLag        = describe("exchange_lag_frames", "Frames in the exchange that a task has not yet read.", "task")
	stateBytes         = describe("state_bytes", "The size of a task's state.", "task")
	stateEntries       = describe("state_entries", "Entries in a task's state.", "task")
	checkpointAge      = describe("checkpoint_age_seconds", "The time since a task's checkpoint was last current.", "task")
	checkpointDuration = describe("checkpoint_duration_seconds", "The time from a task's snapshots to their commits.", "task")
	checkpointSize     = describe("checkpoint_size_bytes", "What a task's checkpoints wrote to the store.", "task")

	arrivalDelay   = describe("arrival_delay_seconds", "A valid event's arrival less its event time.")
	arrivalDelayBy = describe("arrival_delay_by_field_seconds", "The arrival delay by the value of spec.metrics.arrivalDelayBy, from a sample.", "field", "value")
	duplicateAge   = describe("duplicate_age_seconds", "How long after the first copy a duplicate arrived.")
	invalidRecords = describe("invalid_records_total", "Invalid records that the worker has read, replays included.", "reason")

	records           = describe("records_total", "Source records by verdict. Each has one.", "generation", "verdict")
	events            = describe("events_total", "Valid events by verdict. The early ones are also on_time.", "generation", "verdict")
	amount            = describe("amount", "The money of the valid events by verdict. Refunds lower it.", "generation", "verdict")
	overflowEvents    = describe("overflow_events_total", "Events summed under (other) because their window had window.maxGroups rows.", "generation")
	declined          = describe("declined_total", "Swipes that a FraudPipeline has declined, of those counted.", "generation")
	rejectedRevisions = describe("rejected_revisions_total", "Rows that the sinks refused as out of date.")
	catchingUp        = describe("catching_up", "Whether a new generation holds back results until it has caught up.")
)
