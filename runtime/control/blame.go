package control

import "errors"

type blamed struct {
	error
	component Component
}

func (b blamed) Unwrap() error { return b.error }

// Blame notes which component an error comes from, unless it is nil or already says.
func Blame(component Component, err error) error {
	if _, already := errors.AsType[blamed](err); err == nil || already {
		return err
	}
	return blamed{err, component}
}

// ComponentOf returns what Blame noted, or State.
func ComponentOf(err error) Component {
	if b, ok := errors.AsType[blamed](err); ok {
		return b.component
	}
	return State
}
