package engine

import (
	"fmt"
	"time"

	"tidemark.dev/tidemark/api/v1alpha1"
)

// Times are Unix milliseconds. These two lie outside every real one, yet a duration can be added to either.
const (
	// None is the watermark before any record.
	None int64 = -1 << 62
	// End is the watermark after the last record of a bounded input.
	End int64 = 1 << 62
)

// Time converts milliseconds for display. None, End and anything near them give the zero time.
func Time(millis int64) time.Time {
	if millis < None/2 || millis > End/2 {
		return time.Time{}
	}
	return time.UnixMilli(millis).UTC()
}

// Timing holds a workload's durations, in milliseconds.
type Timing struct {
	OutOfOrderness, IdleTimeout, EmitInterval int64
	Window, Lateness                          int64
	// Urgent says that somebody waits for each record's row, so nothing lingers on its way to the sinks.
	Urgent bool
}

// NewTiming takes a workload's window and lateness, and the rest from its spec.
func NewTiming(spec *v1alpha1.PipelineSpec, window, lateness time.Duration) Timing {
	return Timing{
		OutOfOrderness: spec.Watermark.OutOfOrderness.Milliseconds(), IdleTimeout: spec.Watermark.IdleTimeout.Milliseconds(),
		EmitInterval: spec.EmitInterval.Milliseconds(), Window: window.Milliseconds(), Lateness: lateness.Milliseconds(),
	}
}

// String is stored with a run's state, so it does not follow the type's layout.
func (t Timing) String() string {
	return fmt.Sprintf("out of order %d, idle %d, emit %d, window %d, lateness %d", t.OutOfOrderness, t.IdleTimeout, t.EmitInterval, t.Window, t.Lateness)
}

// Floor rounds a time down to a multiple of step.
func Floor(t, step int64) int64 {
	rest := t % step
	if rest < 0 {
		rest += step
	}
	return t - rest
}

// WindowEnd returns the end of the window that holds t.
func (t Timing) WindowEnd(at int64) int64 { return Floor(at, t.Window) + t.Window }

// ClosedThrough returns the end of the last window that a watermark makes FINAL.
func (t Timing) ClosedThrough(watermark int64) int64 { return Floor(watermark-t.Lateness, t.Window) }

// NextBoundary returns the least watermark above the given one at which a window ends or closes.
func (t Timing) NextBoundary(watermark int64) int64 {
	return min(t.WindowEnd(watermark), t.WindowEnd(watermark-t.Lateness)+t.Lateness)
}

// NextEmit returns the first tick after the given one at which estimates are due.
func (t Timing) NextEmit(tick int64) int64 { return Floor(tick, t.EmitInterval) + t.EmitInterval }
