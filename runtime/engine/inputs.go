package engine

import (
	"fmt"

	"tidemark.dev/tidemark/runtime/frame"
)

// Input is what a task knows of one upstream: a source partition for a shard, a shard for the merger.
type Input struct {
	// Mark is the first offset not yet applied, and Cursor what a reader needs to resume there.
	Mark      int64       `json:"mark"`
	Cursor    int64       `json:"cursor"`
	Watermark int64       `json:"watermark"`
	Flags     frame.Flags `json:"flags,omitempty"`
	// Tick is that of the last control, from which the lease on idleness runs.
	Tick int64 `json:"tick,omitempty"`
	// Changed is the mark after the last range that brought records or moved the watermark.
	Changed int64 `json:"changed,omitempty"`
	// Settled is the offset below which records are Record.Settled.
	Settled int64 `json:"settled,omitempty"`
	// Resumes is above Mark while ranges arrive that start there, after a gap.
	Resumes int64 `json:"resumes,omitempty"`
}

// NewInput returns an input that starts at an offset and has not been heard from. It holds the watermark.
func NewInput(offset int64) Input { return Input{Mark: offset, Cursor: -1, Watermark: None} }

// Inputs holds a task's inputs by topic and partition.
type Inputs [][]Input

// Admit moves the marks over a frame and appends the records that are new. It reports whether any mark moved.
//
// A range that starts above its mark follows a gap. It is dropped whole, so the input holds the watermark
// until its writer, which restarts from a checkpoint after any failed write, has filled the gap.
func (in Inputs) Admit(f *frame.Frame, records []Record) ([]Record, bool, error) {
	if len(f.Partitions) != len(in) {
		return nil, false, fmt.Errorf("the frame has %d topics, not %d", len(f.Partitions), len(in))
	}
	for topic, count := range f.Partitions {
		for len(in[topic]) < count {
			in[topic] = append(in[topic], NewInput(0))
		}
	}
	for _, r := range f.Records {
		covered := &f.Ranges[r.Range]
		input := &in[covered.Topic][covered.Partition]
		if covered.From <= input.Mark && r.Offset >= input.Mark {
			input.Changed = covered.To
			records = append(records, Record{covered.Topic, covered.Partition, r.Offset, r.Payload, r.Offset < input.Settled})
		}
	}
	moved := false
	for _, covered := range f.Ranges {
		input := &in[covered.Topic][covered.Partition]
		if covered.From > input.Mark {
			input.Resumes = covered.From
			continue
		}
		if covered.To < input.Mark {
			continue // Control describes the input as of To, which is now the past.
		}
		if covered.To > input.Mark {
			input.Mark, input.Cursor, moved = covered.To, covered.Cursor, true
		}
		if covered.Watermark > input.Watermark {
			input.Watermark, input.Changed = covered.Watermark, covered.To
		}
		input.Flags, input.Tick = covered.Flags, f.Tick
	}
	return records, moved, nil
}

// Gap names an input of which offsets [From, To) never arrived.
type Gap struct {
	Topic, Partition int
	From, To         int64
}

// Gap returns the first gap that is still open.
func (in Inputs) Gap() (Gap, bool) {
	for topic, partitions := range in {
		for partition, input := range partitions {
			if input.Resumes > input.Mark {
				return Gap{topic, partition, input.Mark, input.Resumes}, true
			}
		}
	}
	return Gap{}, false
}

// Each returns one offset for every input.
func (in Inputs) Each(offset func(Input) int64) [][]int64 {
	offsets := make([][]int64, len(in))
	for topic, partitions := range in {
		for _, input := range partitions {
			offsets[topic] = append(offsets[topic], offset(input))
		}
	}
	return offsets
}

// Survey sums up a task's inputs. An input is active unless it has ended or holds a lease on idleness.
type Survey struct {
	// Least is the lowest watermark of an active input, at Topic and Partition, or End if none is active.
	Least            int64
	Topic, Partition int
	// Slowest is Least without the inputs that have no watermark yet.
	Slowest int64
	// Greatest is the highest watermark of any input, and LeastTick the oldest tick.
	Greatest, LeastTick int64
	Active, Idle        int
	Behind              bool
}

// Survey looks over the inputs at a tick.
func (in Inputs) Survey(tick, idleTimeout int64) Survey {
	s := Survey{Least: End, Slowest: End, Greatest: None, LeastTick: End}
	for topic, partitions := range in {
		for partition := range partitions {
			input := &partitions[partition]
			s.Greatest, s.LeastTick = max(s.Greatest, input.Watermark), min(s.LeastTick, input.Tick)
			s.Behind = s.Behind || input.Flags&frame.Behind != 0
			switch {
			case input.Flags&frame.Ended != 0:
			case input.Flags&frame.Idle != 0 && tick-input.Tick < idleTimeout && input.Resumes <= input.Mark:
				s.Idle++
			default:
				s.Active++
				if input.Watermark < s.Least {
					s.Least, s.Topic, s.Partition = input.Watermark, topic, partition
				}
				if input.Watermark != None {
					s.Slowest = min(s.Slowest, input.Watermark)
				}
			}
		}
	}
	return s
}
