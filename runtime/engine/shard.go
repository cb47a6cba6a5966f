package engine

import (
	"bytes"

	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/frame"
)

// drainBytes is the buffer at which a shard flushes whatever the time. It is part of frame.Semantics.
const drainBytes = 256 << 10

// Shard is the task that gives the verdict on the records routed to it.
type Shard struct {
	task
	index, shards int
	logic         ShardLogic
	scratch       []byte
}

// OpenShard resumes shard number index.
func OpenShard(w Workload, origin Origin, index int, state State, disk Disk) (*Shard, error) {
	logic, err := w.OpenShard(origin, state.Logic, disk)
	return &Shard{task: newTask(state, w.Timing(), logic), index: index, shards: origin.Shards, logic: logic}, err
}

// Process applies a message, and returns a frame for the merger or nil. After an error the shard is unusable.
//
// Whether it flushes depends on the log alone, so a replay emits the same frames. A frame holds every sum
// made before its watermark, so the merger never closes a window for which a sum is still to come.
func (s *Shard) Process(m exchange.Message) ([]byte, error) {
	if current, err := s.admit(m); !current {
		return nil, err
	}
	if err := s.logic.Apply(s.records); err != nil {
		return nil, err
	}
	now, sent := Progress{s.state.Watermark, s.state.Tick, s.survey.Behind && s.state.Sent.Behind}, s.state.Sent
	s.logic.Advance(now.Watermark)
	crossed := now.Watermark >= s.timing.NextBoundary(sent.Watermark)
	// Marks go with each frame that can make rows that are never revised, so that no later generation repeats them.
	final := crossed || s.timing.Urgent && s.logic.Buffered() > 0
	if final || now.Tick >= s.timing.NextEmit(sent.Tick) || now.Behind != sent.Behind || s.logic.Buffered() >= drainBytes {
		return s.flush(now, final), nil
	}
	return nil, nil
}

func (s *Shard) flush(now Progress, withMarks bool) []byte {
	covered := frame.Range{Partition: s.index, From: s.state.Emitted, To: s.state.Offset, Watermark: now.Watermark}
	if now.Behind {
		covered.Flags = frame.Behind
	}
	header := frame.Header{Generation: s.state.Generation, Lineage: s.state.Lineage, Tick: now.Tick, Partitions: []int{s.shards}, Ranges: []frame.Range{covered}}
	if withMarks {
		header.Judged = s.state.Inputs.Each(func(in Input) int64 { return in.Mark })
	}
	s.dirty = s.dirty || now.Watermark != s.state.Sent.Watermark || s.logic.Buffered() > 0
	s.scratch = header.Append(s.scratch[:0])
	s.logic.Drain(func(payload []byte) { s.scratch = frame.AppendRecord(s.scratch, 0, 0, payload) })
	s.state.Emitted, s.state.Sent = covered.To, now
	return bytes.Clone(s.scratch)
}
