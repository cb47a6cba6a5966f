// Package source defines the partitioned log that a pipeline reads its events from.
package source

import (
	"context"
	"fmt"
	"time"
)

// Topic describes a source topic at one moment.
type Topic struct {
	Name string
	// ID differs after the topic has been deleted and created again.
	ID         string
	Partitions []Bounds
}

// Bounds are a partition's offsets. Stable is below End while a transaction is open.
type Bounds struct{ Start, Stable, End int64 }

// Partition names a partition by its topic's index in the list given to the Source.
type Partition struct{ Topic, Number int }

// Position is the next offset to read, with the leader epoch of the record before it, or -1 if unknown.
type Position struct {
	Offset int64
	Epoch  int64
}

// Record is a committed record. Value is nil for a tombstone.
type Record struct {
	Offset int64
	Epoch  int64
	// Timestamp is in Unix milliseconds.
	Timestamp int64
	Value     []byte
	Key       []byte
	Headers   []Header
}

// Header is one of a record's headers.
type Header struct {
	Key   string
	Value []byte
}

// Batch holds a partition's next records. Offsets may have holes, and Next may lie beyond the last
// record, of which there may be none, because of transaction markers, aborts and compaction.
type Batch struct {
	Partition Partition
	Records   []Record
	Next      Position
	// Err ends the partition: nothing follows it. It is a *Loss if records are gone.
	Err error
}

// Loss says that a position is no longer part of its partition's log.
type Loss struct {
	// Position was to be read next.
	Position int64
	// Resume is where the log goes on: above Position if it was trimmed, below if it was truncated.
	Resume int64
}

func (l *Loss) Error() string {
	if l.Resume > l.Position {
		return fmt.Sprintf("offsets %d to %d were deleted before they were read", l.Position, l.Resume-1)
	}
	return fmt.Sprintf("the log was truncated: offsets %d to %d were read but are gone", l.Resume, l.Position-1)
}

// Source is safe for concurrent use. A call that cannot reach it returns an error within about ten seconds.
type Source interface {
	// Describe returns the topics in the order given, or fault.TopicMissing.
	Describe(ctx context.Context, topics []string) ([]Topic, error)
	// OffsetsAt returns, per partition, the first offset with a timestamp of at or later, else the stable end.
	OffsetsAt(ctx context.Context, topic string, at time.Time) ([]int64, error)
	// Check returns a *Loss if a position cannot be resumed from.
	Check(ctx context.Context, topic string, partition int, at Position) error
	// Consume returns a consumer with no partitions. It never reads a topic whose ID differs from the one given.
	Consume(topics []Topic) (Consumer, error)
	// Commit publishes positions for lag tools. Nothing reads them back.
	Commit(ctx context.Context, topics []string, offsets map[Partition]int64) error
}

// Consumer reads committed records with bounded memory. One activity uses it.
type Consumer interface {
	// Add starts a partition. A position that is gone gives a Batch with a *Loss, never a silent reset.
	Add(p Partition, at Position)
	Remove(p Partition)
	// Pause stops or resumes the delivery of a partition's records.
	Pause(p Partition, paused bool)
	// Poll returns what has arrived, or nothing if wait passes first. An outage is only silence.
	// The batches are valid until the next call.
	Poll(ctx context.Context, wait time.Duration) []Batch
	Close()
}
