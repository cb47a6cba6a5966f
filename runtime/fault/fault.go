// Package fault marks the errors that only a person can resolve, so that status can tell them from those that pass.
package fault

import (
	"errors"
	"fmt"
)

// Reason is the CamelCase reason of the condition that reports a fault.
type Reason string

// The reasons for which a pipeline stalls.
const (
	InvalidSpec       Reason = "InvalidSpec"
	AccessDenied      Reason = "AccessDenied"
	TopicMissing      Reason = "TopicMissing"
	TopicUnsafe       Reason = "TopicUnsafe"
	SourceDataLoss    Reason = "SourceDataLoss"
	ExchangeDataLoss  Reason = "ExchangeDataLoss"
	CheckpointMissing Reason = "CheckpointMissing"
	CheckpointCorrupt Reason = "CheckpointCorrupt"
	StoreUnsafe       Reason = "StoreUnsafe"
	StateIncompatible Reason = "StateIncompatible"
	StateInUse        Reason = "StateInUse"
	SinkIncompatible  Reason = "SinkIncompatible"
	AllRecordsInvalid Reason = "AllRecordsInvalid"
)

// Error is a failure that retrying will not mend. Its text names the cause and the way out.
type Error struct {
	Reason Reason
	Err    error
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Errorf formats a fault as fmt.Errorf does.
func Errorf(reason Reason, format string, args ...any) error {
	return &Error{Reason: reason, Err: fmt.Errorf(format, args...)}
}

// ReasonOf returns the reason of the fault that err wraps, or "" for any other error.
func ReasonOf(err error) Reason {
	if fault, ok := errors.AsType[*Error](err); ok {
		return fault.Reason
	}
	return ""
}

// ErrFenced means that a newer owner has claimed what the caller was writing to.
var ErrFenced = errors.New("a newer owner has taken over")
