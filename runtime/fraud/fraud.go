// Package fraud holds the rules of a FraudPipeline: what a valid swipe is, and whether its card could have
// travelled there.
//
// A card's swipes all go to one shard, which decides each as it arrives and waits for no watermark. The watermark
// only says which swipes are too late, and so what can be forgotten.
package fraud

import (
	"fmt"
	"slices"
	"time"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/event"
)

// closingStep is the engine's window: swipes become too late a minute at a time.
const closingStep = time.Minute

// Rules is the engine.Workload of one spec. Its durations and times are in milliseconds.
type Rules struct {
	timing  engine.Timing
	travel  travel
	keepRaw bool

	events *event.Rules
	// correlation has the patterns of the headers that are passed on.
	correlation []string
}

// New returns the rules of a spec that has its defaults.
func New(spec *v1alpha1.FraudPipelineSpec) (*Rules, error) {
	r := &Rules{
		timing:      engine.NewTiming(&spec.PipelineSpec, closingStep, spec.AllowedLateness.Duration),
		travel:      newTravel(spec.ImpossibleTravel),
		keepRaw:     spec.KeepRawInvalid,
		correlation: slices.Sorted(slices.Values(spec.CorrelationHeaders)),
	}
	r.timing.Urgent = true
	var err error
	r.events, err = event.New(event.Spec{
		Input: spec.Input, Watermark: spec.Watermark,
		ID:      event.Field{Name: "fields.eventID", Path: spec.Fields.EventID},
		Key:     event.Field{Name: "fields.cardID", Path: spec.Fields.CardID},
		Time:    event.Field{Name: "fields.eventTime", Path: spec.Fields.EventTime},
		Arrival: event.Field{Name: "fields.arrivalTime", Path: spec.Fields.ArrivalTime},
		Fields: []event.Field{
			fieldLatitude:  {Name: "fields.latitude", Path: spec.Fields.Latitude},
			fieldLongitude: {Name: "fields.longitude", Path: spec.Fields.Longitude},
		},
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
func (r *Rules) Shape() string { return "swipes with " + r.events.Shape() }

// Settings implements engine.Workload.
func (r *Rules) Settings() string {
	return fmt.Sprintf("%s, speed %g, distance %g, headers %q, raw %t, %s",
		r.timing, r.travel.maxMPH, r.travel.minMiles, r.correlation, r.keepRaw, r.events.Settings())
}
