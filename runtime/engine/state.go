package engine

import (
	"encoding/json"
	"fmt"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/frame"
	"tidemark.dev/tidemark/runtime/wire"
)

const stateVersion = 1

// State is all that a task remembers, apart from its files.
type State struct {
	Generation int64 `json:"generation"`
	Lineage    int64 `json:"lineage,omitempty"`
	// Offset is the next to read in the task's partition of the exchange.
	Offset int64 `json:"offset"`
	// Sources identifies the source topics, in the order of a shard's Inputs and the merger's Judged.
	Sources   []SourceID `json:"sources"`
	Inputs    Inputs     `json:"inputs"`
	Watermark int64      `json:"watermark"`
	Tick      int64      `json:"tick"`
	// Quiet says that no input was active after the last frame.
	Quiet bool `json:"quiet,omitempty"`

	// Emitted is the offset after the last input that made the task emit a frame or a row.
	Emitted int64 `json:"emitted"`
	// Sent is a shard's progress as of its last frame, and the merger's as it last told its logic.
	Sent Progress `json:"sent"`

	// Judged holds, in the merger, each shard's latest frame.Header.Judged.
	Judged [][][]int64 `json:"judged,omitempty"`
	// Carried holds, in the merger, what was on its way from the shards when its generation began.
	Carried []Carried `json:"carried,omitempty"`

	// Logic is the workload's own state.
	Logic []byte `json:"-"`
}

// SourceID names one incarnation of a source topic.
type SourceID struct {
	Name string `json:"name"`
	ID   string `json:"id"`
}

// Carried is a shard's payload that the merger of the previous generation had not checkpointed.
type Carried struct {
	Payload []byte `json:"payload"`
	Settled bool   `json:"settled,omitempty"`
	// Shard sent it, in a frame that had Judged as its marks. A restore may learn from them that it is settled.
	Shard  int       `json:"shard,omitempty"`
	Judged [][]int64 `json:"judged,omitempty"`
}

// NewState returns the state of a task that has seen nothing.
func NewState(generation int64, inputs Inputs) State {
	return State{Generation: generation, Inputs: inputs, Watermark: None, Sent: Progress{Watermark: None, Behind: true}}
}

// ShardInputs returns the inputs of a merger that has heard from no shard.
func ShardInputs(shards int) Inputs {
	inputs := make([]Input, shards)
	for i := range inputs {
		inputs[i] = NewInput(0)
		inputs[i].Flags = frame.Behind
	}
	return Inputs{inputs}
}

// Encode returns the state's stored form.
func (s *State) Encode() []byte {
	fields, err := json.Marshal(s)
	if err != nil {
		panic(err) // The type holds nothing that JSON cannot.
	}
	data := wire.AppendUint(wire.AppendUint(nil, stateVersion), frame.Semantics)
	return append(wire.AppendBytes(data, fields), s.Logic...)
}

// DecodeState reads what Encode wrote.
func DecodeState(data []byte) (State, error) {
	r := wire.NewReader(data)
	if version, semantics := r.Uint(), r.Uint(); version != stateVersion || semantics != frame.Semantics {
		return State{}, fault.Errorf(fault.StateIncompatible, "the state has format %d and semantics %d, but this release knows %d and %d: run the release that wrote it",
			version, semantics, stateVersion, frame.Semantics)
	}
	var s State
	if err := json.Unmarshal(r.Bytes(), &s); err != nil {
		return State{}, fmt.Errorf("decode a task's state: %w", err)
	}
	if len(r.Rest()) > 0 {
		s.Logic = r.Rest()
	}
	return s, nil
}
