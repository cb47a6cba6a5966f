// Package revenue holds the rules of a RevenuePipeline: what a valid purchase is, which copy of it counts,
// and when a window's sum is published.
package revenue

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/event"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/verdict"
)

// Rules is the engine.Workload of one spec. Its durations and times are in milliseconds.
type Rules struct {
	timing    engine.Timing
	retention int64
	emitFrom  int64
	keepRaw   bool
	maxGroups int

	events      *event.Rules
	fields      v1alpha1.RevenueFields
	fingerprint []string
	// dimensions are the names, sorted, and labels the same as JSON keys.
	dimensions []string
	labels     [][]byte
}

// New returns the rules of a spec that has its defaults.
func New(spec *v1alpha1.RevenuePipelineSpec) (*Rules, error) {
	r := &Rules{
		timing:      engine.NewTiming(&spec.PipelineSpec, spec.Window.Size.Duration, spec.Window.AllowedLateness.Duration),
		emitFrom:    engine.None,
		keepRaw:     spec.KeepRawInvalid,
		maxGroups:   cmp.Or(int(spec.Window.MaxGroups), math.MaxInt32),
		fields:      spec.Fields,
		fingerprint: slices.Sorted(slices.Values(spec.Deduplication.Fingerprint)),
		dimensions:  slices.Sorted(maps.Keys(spec.Fields.Dimensions)),
	}
	for _, name := range r.dimensions {
		r.labels = append(r.labels, append(verdict.AppendString(nil, name), ':'))
	}
	r.retention = r.timing.Window + r.timing.Lateness
	if retention := spec.Deduplication.Retention; retention != nil {
		r.retention = retention.Milliseconds()
	}
	if spec.EmitFrom != nil {
		r.emitFrom = spec.EmitFrom.UnixMilli()
		if start := engine.Floor(r.emitFrom, r.timing.Window); start != r.emitFrom {
			return nil, fault.Errorf(fault.InvalidSpec, "spec.emitFrom: must be the start of a window, such as %s or %s",
				verdict.Stamp(start), verdict.Stamp(start+r.timing.Window))
		}
	}
	var err error
	if r.events, err = event.New(r.eventSpec(spec)); err != nil {
		return nil, err
	}
	return r, nil
}

// Timing implements engine.Workload.
func (r *Rules) Timing() engine.Timing { return r.timing }

// Shape implements engine.Workload.
func (r *Rules) Shape() string {
	var shape strings.Builder
	fmt.Fprintf(&shape, "window %d ms, %s", r.timing.Window, r.events.Shape())
	for _, name := range r.dimensions {
		fmt.Fprintf(&shape, ", dimension %q from %q", name, r.fields.Dimensions[name])
	}
	if len(r.fingerprint) > 0 {
		fmt.Fprintf(&shape, ", fingerprint %q", r.fingerprint)
	} else {
		fmt.Fprintf(&shape, ", default fingerprint %q", []string{r.fields.EventTime, r.fields.Amount, r.fields.UserID})
	}
	if r.emitFrom != engine.None {
		fmt.Fprintf(&shape, ", emitFrom %d", r.emitFrom)
	}
	return shape.String()
}

// Settings implements engine.Workload.
func (r *Rules) Settings() string {
	return fmt.Sprintf("%s, retention %d, raw %t, groups %d, %s", r.timing, r.retention, r.keepRaw, r.maxGroups, r.events.Settings())
}
