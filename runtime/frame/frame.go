// Package frame is the format of the messages in the exchange.
package frame

import (
	"fmt"
	"slices"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/wire"
)

const (
	// Version is the layout of a frame.
	Version = 1
	// Semantics stands for everything on which a replay's outputs depend: decoding, routing, hashing, the
	// workloads' rules and the points at which shards flush. Frames and state of another are refused.
	Semantics = 1
	// MaxPartitions is the most partitions that a topic may have.
	MaxPartitions = 1 << 14
)

// Header says which inputs a frame covers and what the writer knew of them.
type Header struct {
	Generation int64
	// Lineage tells a pipeline's frames from those of another that was given the same exchange.
	Lineage int64
	// Tick is the reader's clock, in Unix milliseconds.
	Tick int64
	// Partitions counts the partitions of each topic. For the merger, the shards are the partitions of one topic.
	Partitions []int
	Ranges     []Range
	// Judged is, in a shard's frame that may make results final, its mark for each source partition.
	Judged [][]int64
}

// Range covers the offsets [From, To) of one input. What follows To is control, and describes the input as of To.
type Range struct {
	Topic, Partition int
	From, To         int64
	// Cursor lets a reader resume at To: a leader epoch in Kafka, a byte offset in a file.
	Cursor    int64
	Watermark int64
	Flags     Flags
}

// Flags are an input's state.
type Flags uint8

// The flags.
const (
	// Idle asks for the input to be left out of the watermark.
	Idle Flags = 1 << iota
	// Ended says that nothing will follow.
	Ended
	// Behind says that the input has not reached the source's end as of the generation's start.
	Behind
	allFlags = Idle | Ended | Behind
)

// Record is a workload's payload with the input position that caused it.
type Record struct {
	// Range indexes the header's ranges.
	Range   int
	Offset  int64
	Payload []byte
}

// Frame is a decoded message. It can be reused, and its payloads alias the message.
type Frame struct {
	Header
	Records []Record
}

// Append appends the header. A frame is a header followed by any number of records.
func (h *Header) Append(dst []byte) []byte {
	dst = wire.AppendUint(dst, Version)
	dst = wire.AppendUint(dst, h.Generation)
	dst = wire.AppendUint(dst, h.Lineage)
	dst = wire.AppendUint(dst, Semantics)
	dst = wire.AppendInt(dst, h.Tick)
	dst = wire.AppendUint(dst, len(h.Partitions))
	for _, n := range h.Partitions {
		dst = wire.AppendUint(dst, n)
	}
	dst = wire.AppendUint(dst, len(h.Ranges))
	for _, r := range h.Ranges {
		dst = wire.AppendUint(dst, r.Topic)
		dst = wire.AppendUint(dst, r.Partition)
		dst = wire.AppendUint(dst, r.From)
		dst = wire.AppendUint(dst, r.To-r.From)
		dst = wire.AppendInt(dst, r.Cursor)
		dst = wire.AppendInt(dst, r.Watermark)
		dst = wire.AppendUint(dst, int(r.Flags))
	}
	dst = wire.AppendUint(dst, len(h.Judged))
	for _, marks := range h.Judged {
		dst = wire.AppendUint(dst, len(marks))
		for _, mark := range marks {
			dst = wire.AppendUint(dst, mark)
		}
	}
	return dst
}

// AppendRecord appends a record that lies the given distance above the From of its range.
func AppendRecord(dst []byte, rangeIndex int, distance int64, payload []byte) []byte {
	return wire.AppendBytes(wire.AppendUint(wire.AppendUint(dst, rangeIndex), distance), payload)
}

// Decode reads a message. Of a frame from another generation it reads only Generation and Lineage, which every
// version keeps in the same place: such a frame is never applied, so the rest need not be understood.
func (f *Frame) Decode(message []byte, generation int64) error {
	r := wire.NewReader(message)
	version := r.Uint()
	*f = Frame{
		Header:  Header{Generation: r.Uint(), Lineage: r.Uint(), Partitions: f.Partitions[:0], Ranges: f.Ranges[:0]},
		Records: f.Records[:0],
	}
	if semantics := r.Uint(); r.Err() == nil && f.Generation != generation {
		return nil
	} else if r.Err() == nil && (version != Version || semantics != Semantics) {
		return fault.Errorf(fault.StateIncompatible, "the frame has format %d and semantics %d, but this release knows %d and %d: run the release that wrote it",
			version, semantics, Version, Semantics)
	}
	f.decodeHeader(&r)
	for len(r.Rest()) > 0 {
		index, distance := r.Uint(), r.Uint()
		if index >= int64(len(f.Ranges)) || distance >= f.Ranges[index].To-f.Ranges[index].From {
			r.Fail()
			break
		}
		f.Records = append(f.Records, Record{Range: int(index), Offset: f.Ranges[index].From + distance, Payload: r.Bytes()})
	}
	if err := r.Err(); err != nil {
		return fmt.Errorf("not a frame: %w", err)
	}
	return nil
}

func (h *Header) decodeHeader(r *wire.Reader) {
	h.Tick = r.Int()
	for range r.Count() {
		h.Partitions = append(h.Partitions, int(r.Uint()))
	}
	if slices.ContainsFunc(h.Partitions, func(n int) bool { return n > MaxPartitions }) {
		r.Fail()
	}
	for range r.Count() {
		in := Range{Topic: int(r.Uint()), Partition: int(r.Uint()), From: r.Uint()}
		in.To, in.Cursor, in.Watermark = in.From+r.Uint(), r.Int(), r.Int()
		flags := r.Uint()
		if in.Topic >= len(h.Partitions) || in.Partition >= h.Partitions[in.Topic] || in.To < in.From || flags > int64(allFlags) {
			r.Fail()
			return
		}
		in.Flags = Flags(flags)
		h.Ranges = append(h.Ranges, in)
	}
	for range r.Count() {
		marks := make([]int64, r.Count())
		for i := range marks {
			marks[i] = r.Uint()
		}
		h.Judged = append(h.Judged, marks)
	}
}
