package sim

import (
	"math/rand/v2"
	"time"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/source"
)

// NewWorkload starts the workload of one run. It draws only on random, and history changes as the run goes on.
type NewWorkload func(random *rand.Rand, history *History) Workload

// Workload is one kind of pipeline: its spec, its input, and a model of what its sinks must hold.
// Times are Unix milliseconds.
type Workload interface {
	// Specify puts a new copy of the current spec into a configuration.
	Specify(shared v1alpha1.PipelineSpec, config *control.Config)
	// Edit changes settings that state outlives, and Reshape those that it does not.
	Edit()
	Reshape()

	// Generate returns a record's value. The record stays up to date.
	Generate(record *Record) []byte
	// Horizon returns the time from which a closing record in each partition completes all results so far.
	Horizon() int64

	// Observe checks a row as it takes effect in a sink.
	Observe(sink int, generation int64, row sink.Row) error
	// Audit checks the sinks and the counters of a pipeline that has read everything.
	Audit(counters control.Counters) error
	// Books describes all that the same input must always lead to.
	Books() string
}

// Record is a record's place and fate in the source.
type Record struct {
	Topic             string
	Partition         int
	Offset, Timestamp int64
	// Headers are for Generate to set.
	Headers []source.Header
	// Closing asks for a valid event that happens at Timestamp.
	Closing bool
	// Overtaken is the highest event time that a watermark may follow without having waited for this record,
	// because its partition was idle or unknown.
	Overtaken int64
	// BeforeEdits says that the record could be read before any generation but the first was asked for.
	BeforeEdits bool
	// Lost says that its loss has been acknowledged, so it may or may not have been read.
	Lost bool
}

// History is what a model needs to know about the run. Each flag weakens some check, so it is set only when true.
type History struct {
	// Steady asks for an input whose verdicts no timing can change. Partitions is how many it starts with.
	Steady     bool
	Partitions int
	// Bulky asks for records of BulkyBytes that cross the exchange whole.
	Bulky bool
	// MayFork asks for an input whose verdicts a replay can change only from counted to too late, or back.
	MayFork bool
	// Skew is the most by which two clocks differ.
	Skew time.Duration

	// Sinks is how many sinks there were from the start, and SinkAdded says that one more has come since.
	Sinks     int
	SinkAdded bool
	// Carried says that state has been carried into a new generation, and Forked that it has been restored or reset.
	// Reshaped says that a reset has changed the workload's shape and the number of shards.
	Carried, Forked, Reshaped bool
	// Amnesia says that the exchange or the merger's checkpoint was lost, so that a fork could not learn all
	// that had been published.
	Amnesia bool
}

// TwoSinks reports whether one sink can have been ahead of another when a generation ended.
func (h *History) TwoSinks() bool { return h.Sinks > 1 || h.SinkAdded }

// MayRepeat reports whether a sink that was ahead can be given the same row again, with the one that was behind.
func (h *History) MayRepeat() bool { return h.Carried && h.TwoSinks() }

// MayForget reports whether a replay can fail to learn that a sink has a record's outcome: what the merger knew is
// gone, or it knew it for other shards, or only one sink had it.
func (h *History) MayForget() bool { return h.Amnesia || h.Reshaped || h.Forked && h.TwoSinks() }

// BulkyBytes is the size of a bulky record.
const BulkyBytes = 100 << 10
