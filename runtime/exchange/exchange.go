// Package exchange defines the log that carries frames between tasks. Partition i is the input of task i.
package exchange

import (
	"context"
	"time"
)

// Message is a frame at its place in a partition. The receiver may keep Value but not change it.
type Message struct {
	Offset int64
	Value  []byte
}

// Bounds are the first offset that a partition still holds and the next that it will assign.
type Bounds struct{ Start, End int64 }

// Log is safe for concurrent use. A call that cannot reach the log returns an error within about ten
// seconds, unless it says otherwise.
type Log interface {
	// Ensure creates the log if it is absent, checks that its settings are safe, and returns its identity,
	// which differs after the log has been deleted and created again.
	Ensure(ctx context.Context, partitions int) (id string, err error)
	// Bounds returns the identity of the log and the bounds of each partition.
	Bounds(ctx context.Context) (id string, bounds []Bounds, err error)
	// Read starts reading a partition at an offset. Each partition has at most one open Cursor per Log.
	Read(partition int, offset int64) Cursor
	NewWriter() Writer
	// Trim deletes a partition's messages below an offset, unless the log no longer has the given identity.
	Trim(ctx context.Context, id string, partition int, before int64) error
	// Delete removes the whole log.
	Delete(ctx context.Context) error
}

// Cursor reads one partition in order, with a bounded buffer. One that is not read holds up no other.
type Cursor interface {
	// Next returns the next messages, or none if wait passes first. An outage is only silence. An error is
	// final: fault.ExchangeDataLoss if the position was trimmed or truncated, or the log was replaced.
	Next(ctx context.Context, wait time.Duration) ([]Message, error)
	Close()
}

// Writer appends frames, retrying for as long as an outage lasts. Frames to one partition land in order.
// Send is called by one activity; Flush and Pending may be called by another at the same time.
type Writer interface {
	// Send queues a frame, which it takes over, and does not block. After a failure it drops every frame.
	Send(partition int, frame []byte)
	// Pending returns the bytes not yet acknowledged, and the failure, if there has been one.
	Pending() (bytes int, err error)
	// Flush waits until every frame sent before the call is acknowledged, a frame fails, or ctx ends.
	Flush(ctx context.Context) error
}
