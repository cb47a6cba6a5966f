// Package engine turns source records into frames, and frames into frames or rows, for any workload.
// It reads no clock and starts no goroutine: a task is a pure function of its partition of the exchange.
package engine

import (
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/statedir"
)

// Workload is the rules of one kind of pipeline.
type Workload interface {
	Timing() Timing
	Outputs() []sink.Output
	// Shape describes the settings that state cannot outlive. State of another shape is refused.
	Shape() string
	// Settings describes all the others. State outlives a change of them, but only into a new generation.
	Settings() string
	NewParser(format decode.Format) (Parser, error)
	// OpenShard and OpenMerger start from what Save returned, in any generation, or from nil.
	OpenShard(origin Origin, saved []byte, disk Disk) (ShardLogic, error)
	OpenMerger(origin Origin, saved []byte, disk Disk) (MergerLogic, error)
	// Succeed returns the state of a merger that starts from saved and takes over the sinks from a merger whose
	// state was previous, so that none of that one's open rows is left standing. Either may be nil.
	// To bring previous up to date, its merger is opened and run without its files, and its rows are discarded.
	Succeed(saved, previous []byte) ([]byte, error)
}

// Origin is what a generation fixes at its start.
type Origin struct {
	Pipeline   string `json:"pipeline"`
	Generation int64  `json:"generation"`
	// Lineage is the same in all generations of one state.
	Lineage int64 `json:"lineage,omitempty"`
	Shards  int   `json:"shards"`
	// Topics are the names by which frames' topic numbers go.
	Topics []string `json:"topics"`
	// Files says that the topics are files, and their offsets line numbers.
	Files bool `json:"files,omitempty"`
	// ClosedThrough is the time through which earlier generations have made windows FINAL in the sinks.
	ClosedThrough int64 `json:"closedThrough"`
	// FinalThrough is later than ClosedThrough if only some sinks have those FINALs. The shards have closed the
	// windows between, so the merger publishes them as FINAL or not at all, whatever the lateness is now.
	FinalThrough int64 `json:"finalThrough,omitempty"`
	// CoveredFrom is the arrival time before which the source's records were not there to be read.
	CoveredFrom int64 `json:"coveredFrom"`
}

// Parser reads source records. One goroutine uses it.
type Parser interface {
	// Parse appends a record's payload to dst. Its Timestamp is None if the source has none: a record with no
	// arrival time at all belongs to a batch, and has no Time. An error says nothing about the record, only
	// that it cannot be read just now.
	Parse(dst []byte, record *decode.Record, now int64) ([]byte, Proposal, error)
}

// Proposal is what a reader makes of a record. Readers depend on their clocks, so only shards give verdicts.
type Proposal struct {
	// Route picks the shard, if Routed. It depends on the record's bytes alone.
	Route  uint64
	Routed bool
	// Time, which advances the watermark, and Arrival are None if the record cannot be trusted for them.
	Time, Arrival int64
}

// Record is a payload that a task sees for the first time.
type Record struct {
	Topic, Partition int
	Offset           int64
	Payload          []byte
	// Settled says that the sinks already have whatever side output an earlier generation made of the record.
	Settled bool
}

// Progress is a task's time. Nothing in it goes back, and Behind only turns false.
type Progress struct {
	Watermark int64
	// Tick is the readers' clock.
	Tick   int64
	Behind bool
}

// Disk is where a task's logic keeps the state that may outgrow memory.
type Disk struct {
	Dir *statedir.Dir
	// Files are those that Save returned, in the same order but perhaps under other names.
	Files []statedir.File
	// MemoryBytes is how much new state may wait in memory.
	MemoryBytes int
}

// Logic is a workload's part of a task. What it emits must not depend on when it was saved or its files merged.
type Logic interface {
	// Save returns all of its state.
	Save() (state []byte, files []statedir.File, err error)
	// Tables are its sets of files, which the caller merges, cleans up and closes.
	Tables() []statedir.Table
}

// ShardLogic judges records and buffers payloads for the merger.
type ShardLogic interface {
	Logic
	Apply(records []Record) error
	Advance(watermark int64)
	// Buffered returns about how many bytes Drain would emit.
	Buffered() int
	// Drain empties the buffer in an order that depends on the records alone.
	Drain(emit func(payload []byte))
}

// MergerLogic combines the shards' payloads into rows.
type MergerLogic interface {
	Logic
	Apply(records []Record, out *Output) error
	Advance(progress Progress, out *Output) error
	// ClosedThrough is the time through which it has made windows FINAL.
	ClosedThrough() int64
	Totals() control.Totals
}
