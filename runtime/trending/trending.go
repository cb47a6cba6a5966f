// Package trending holds the rules of a TrendingPipeline: which keys a post has, whether it counts, and when a
// window's list of the most frequent keys is published.
//
// The engine's windows are the slides. A shard counts each post once, in its slide, and the merger ranks the sum
// of a window's slides.
package trending

import (
	"fmt"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/event"
)

// Rules is the engine.Workload of one spec. Its durations and times are in milliseconds.
type Rules struct {
	timing engine.Timing
	size   int64
	top    int
	// deduplicates says that posts have IDs.
	deduplicates bool
	retention    int64
	keepRaw      bool

	events   *event.Rules
	keyPath  string
	spelling v1alpha1.KeySpelling
}

// New returns the rules of a spec that has its defaults.
func New(spec *v1alpha1.TrendingPipelineSpec) (*Rules, error) {
	r := &Rules{
		timing:       engine.NewTiming(&spec.PipelineSpec, spec.Window.Slide.Duration, 0),
		size:         spec.Window.Size.Milliseconds(),
		top:          int(spec.Top),
		deduplicates: spec.Fields.EventID != "" || spec.Input.ID != nil,
		retention:    spec.Window.Slide.Milliseconds(),
		keepRaw:      spec.KeepRawInvalid,
		keyPath:      spec.Fields.Key,
		spelling:     spec.Keys,
	}
	if spec.Deduplication != nil {
		r.retention = max(r.retention, spec.Deduplication.Retention.Milliseconds())
	}
	var err error
	r.events, err = event.New(event.Spec{
		Input: spec.Input, Watermark: spec.Watermark,
		ID:      event.Field{Name: "fields.eventID", Path: spec.Fields.EventID},
		Time:    event.Field{Name: "fields.eventTime", Path: spec.Fields.EventTime},
		Arrival: event.Field{Name: "fields.arrivalTime", Path: spec.Fields.ArrivalTime},
		Fields:  []event.Field{fieldKey: {Name: "fields.key", Path: spec.Fields.Key, Fixed: true}},
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

// Events returns the rules by which records become events.
func (r *Rules) Events() *event.Rules { return r.events }

// Timing implements engine.Workload.
func (r *Rules) Timing() engine.Timing { return r.timing }

// Shape implements engine.Workload.
func (r *Rules) Shape() string {
	return fmt.Sprintf("window %d ms sliding by %d ms, keys from %q, case folding %t, normalization %s, %s",
		r.size, r.timing.Window, r.keyPath, r.spelling.FoldCase, r.spelling.Normalization, r.events.Shape())
}

// Settings implements engine.Workload.
func (r *Rules) Settings() string {
	return fmt.Sprintf("%s, top %d, retention %d, raw %t, %s", r.timing, r.top, r.retention, r.keepRaw, r.events.Settings())
}
