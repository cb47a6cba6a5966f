package engine

import (
	"slices"

	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/frame"
)

// Cut joins a checkpoint of the merger with later checkpoints of the shards into one consistent state, by
// carrying along what the shards had sent and the merger had not yet applied. No task has to pause for it.
type Cut struct {
	merger   State
	messages []exchange.Message
}

// NewCut starts from the merger's checkpoint.
func NewCut(merger State) *Cut { return &Cut{merger: merger} }

// Offset returns the next offset of the merger's partition that Add takes.
func (c *Cut) Offset() int64 {
	if len(c.messages) == 0 {
		return c.merger.Offset
	}
	return c.messages[len(c.messages)-1].Offset + 1
}

// Add takes the next messages of the merger's partition.
func (c *Cut) Add(messages []exchange.Message) { c.messages = append(c.messages, messages...) }

// replay admits the messages below an offset to a copy of the merger's state.
func (c *Cut) replay(below int64, admitted func(m *Merger, offset int64)) (State, error) {
	state, err := DecodeState(c.merger.Encode())
	if err != nil {
		return State{}, err
	}
	m := &Merger{task: newTask(state, Timing{}, nil)}
	for _, message := range c.messages {
		if message.Offset >= below {
			break
		}
		if current, err := m.admit(message); err != nil {
			return State{}, err
		} else if current && len(m.frame.Ranges) == 1 {
			admitted(m, message.Offset)
		}
	}
	m.state.Logic = state.Logic
	return m.state, nil
}

// Required returns, for each shard, the least State.Emitted of a checkpoint that accounts for all that the
// merger's checkpoint holds and all that lies below an offset of its partition.
func (c *Cut) Required(below int64) ([]int64, error) {
	state, err := c.replay(below, func(*Merger, int64) {})
	if err != nil {
		return nil, err
	}
	var required []int64
	for _, input := range state.Inputs[0] {
		required = append(required, input.Changed)
	}
	return required, nil
}

// Close returns the merger's state that goes with shards that have emitted so far, or false if it needs more
// messages. The sinks have the rows of the messages below published.
func (c *Cut) Close(emitted []int64, published int64) (State, bool, error) {
	state, err := c.replay(End, func(m *Merger, offset int64) {
		covered := m.frame.Ranges[0]
		if covered.To > emitted[covered.Partition] {
			return
		}
		for _, record := range m.records {
			carried := Carried{Payload: record.Payload, Settled: offset < published}
			if !carried.Settled {
				carried.Shard, carried.Judged = covered.Partition, m.frame.Judged
			}
			m.state.Carried = append(m.state.Carried, carried)
		}
		if offset < published {
			m.noteJudged()
		}
	})
	if err != nil {
		return State{}, false, err
	}
	for shard, input := range state.Inputs[0] {
		if input.Mark < emitted[shard] {
			return State{}, false, nil
		}
	}
	return state, true, nil
}

// Settled returns the offset of a source partition below which the sinks have all that a merger's shard
// has made of it. If the merger had another number of shards it answers for all of them.
func (s *State) Settled(shard, shards int, source SourceID, partition int) int64 {
	topic := slices.Index(s.Sources, source)
	if topic < 0 {
		return 0
	}
	settled := End
	for i := range s.Inputs[0] {
		if i != shard && len(s.Inputs[0]) == shards {
			continue
		}
		if i >= len(s.Judged) || topic >= len(s.Judged[i]) || partition >= len(s.Judged[i][topic]) {
			return 0
		}
		settled = min(settled, s.Judged[i][topic][partition])
	}
	return settled
}

// SettleCarried notes which of the payloads that a savepoint's merger carries have since reached the sinks, by
// way of the merger that it replaces.
func (s *State) SettleCarried(previous *State) {
	for i, carried := range s.Carried {
		settled := carried.Judged != nil
		for topic, marks := range carried.Judged {
			for partition, mark := range marks {
				settled = settled && mark <= previous.Settled(carried.Shard, len(s.Inputs[0]), s.Sources[topic], partition)
			}
		}
		if settled {
			s.Carried[i] = Carried{Payload: carried.Payload, Settled: true}
		}
	}
}

// renumber puts marks in the order of other sources. Without one of their topics they prove nothing, and are nil.
func renumber(marks [][]int64, from, to []SourceID) [][]int64 {
	if marks == nil {
		return nil
	}
	moved := make([][]int64, len(to))
	for topic := range marks {
		i := slices.Index(to, from[topic])
		if i < 0 {
			return nil
		}
		moved[i] = marks[topic]
	}
	return moved
}

// Enter moves a state into a new generation. Only its logic's state survives, and what the merger carries.
func (s *State) Enter(origin Origin, offset int64, sources []SourceID, inputs Inputs) {
	for i := range s.Carried {
		s.Carried[i].Judged = renumber(s.Carried[i].Judged, s.Sources, sources)
	}
	next := NewState(origin.Generation, inputs)
	next.Lineage = origin.Lineage
	next.Offset, next.Sources, next.Logic, next.Carried = offset, sources, s.Logic, s.Carried
	*s = next
}

// Resume returns the input with which a new generation takes up a source partition.
func (in Input) Resume(behind bool, settled int64) Input {
	next := Input{Mark: in.Mark, Cursor: in.Cursor, Watermark: in.Watermark, Settled: settled}
	if behind {
		next.Flags = frame.Behind
	}
	return next
}
