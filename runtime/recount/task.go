package recount

import (
	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/fault"
)

// TaskCommand is the command that a RevenueRecount's pod runs.
const TaskCommand = "recount-job"

// Task is what the operator gives that pod. Its format is versioned with the Config's.
type Task struct {
	Config  control.Config `json:"config"`
	Request Request        `json:"request"`
}

// Result is the pod's termination message. It has a Summary or an Error.
type Result struct {
	Summary *v1alpha1.RecountSummary `json:"summary,omitempty"`
	Reason  fault.Reason             `json:"reason,omitempty"`
	Error   string                   `json:"error,omitempty"`
}

// Refused reports whether trying again is of no use.
func (r Result) Refused() bool {
	return r.Reason == RawDataMissing || r.Reason == fault.InvalidSpec || r.Reason == fault.StateIncompatible
}
