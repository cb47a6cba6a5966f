// Package oracle holds what the simulation's models have in common: the source's records, what each sink holds,
// and the checks of side outputs, revisions and counters. Like the models, it shares no code with the engine.
package oracle

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/test/sim"
)

// Forever outlasts every run and its backlog. All durations are in milliseconds.
const Forever = 24 * 3_600_000

// Duration converts milliseconds for a spec.
func Duration(millis int64) metav1.Duration {
	return metav1.Duration{Duration: time.Duration(millis) * time.Millisecond}
}

// Record is a source record. It is invalid, a copy of an event, or else one that is filtered.
type Record[E any] struct {
	*sim.Record
	Invalid bool
	Event   *E
	// Newest is the highest event time that had moved its partition's watermark before it.
	Newest int64
}

// Place is a partition of the source.
type Place struct {
	Topic     string
	Partition int
}

// Place returns the record's partition.
func (r *Record[E]) Place() Place { return Place{r.Topic, r.Partition} }

func (r *Record[E]) String() string { return fmt.Sprintf("%s/%d/%d", r.Topic, r.Partition, r.Offset) }

// Bulky makes the record one that is invalid and crosses the exchange whole, and returns its value.
func (r *Record[E]) Bulky() []byte {
	r.Invalid = true
	return bytes.Repeat([]byte("x"), sim.BulkyBytes)
}

// Base is the shared part of a model whose events are of type E and whose results are of type R.
type Base[E any, R Result] struct {
	Random         *rand.Rand
	History        *sim.History
	OutOfOrderness int64
	// Closes returns the least watermark at which, under any version of the rules, an event is too late.
	Closes func(eventTime int64) int64
	// Rekeyed says that the columns of the side outputs have changed, and with them the rows' keys.
	Rekeyed bool

	Records []*Record[E]
	Sinks   [2]Ledger[E, R]

	newest map[Place]int64
	// published holds the content of each revision of each result, in any sink.
	published map[revisionOf]string
}

// New returns a base with no records.
func New[E any, R Result](random *rand.Rand, history *sim.History, outOfOrderness int64, closes func(int64) int64) Base[E, R] {
	return Base[E, R]{
		Random: random, History: history, OutOfOrderness: outOfOrderness, Closes: closes,
		Sinks: [2]Ledger[E, R]{newLedger[E, R](), newLedger[E, R]()}, newest: map[Place]int64{}, published: map[revisionOf]string{},
	}
}

// WithWatermark completes the shared part of a spec.
func (b *Base[E, R]) WithWatermark(spec v1alpha1.PipelineSpec) v1alpha1.PipelineSpec {
	spec.Watermark.OutOfOrderness = Duration(b.OutOfOrderness)
	spec.Watermark.MaxFutureSkew, spec.Watermark.MaxAge = Duration(60_000), Duration(Forever)
	return spec
}

// Add starts the record at a position.
func (b *Base[E, R]) Add(at *sim.Record) *Record[E] {
	r := &Record[E]{Record: at}
	r.Newest, b.Records = b.newest[r.Place()], append(b.Records, r)
	return r
}

// Advance notes that a record has a valid event time, which its partition's watermark follows.
func (b *Base[E, R]) Advance(r *Record[E], eventTime int64) {
	b.newest[r.Place()] = max(r.Newest, min(eventTime, r.Timestamp))
}

// EventTime draws a time for a new event: mostly just before its record's, and sometimes later or seconds earlier.
func (b *Base[E, R]) EventTime(r *Record[E]) int64 {
	at := r.Timestamp - b.Random.Int64N(300)
	switch b.Random.IntN(8) {
	case 0:
		at += b.Random.Int64N(1500)
	case 1, 2:
		at -= b.Random.Int64N(7000)
	}
	if b.Uncertain(r, at) {
		return r.Timestamp
	}
	return at
}

// Recent draws one of the last few of some events, for a retry.
func (b *Base[E, R]) Recent(events []*E) *E {
	return events[len(events)-1-b.Random.IntN(min(len(events), 8))]
}

// MayBeLate reports whether a watermark may make an event too late before its record is read.
func (b *Base[E, R]) MayBeLate(r *Record[E], eventTime int64) bool {
	return b.Closes(eventTime) <= max(r.Newest, r.Overtaken)-b.OutOfOrderness
}

// Uncertain reports whether a verdict that must be steady would depend on which partition is read first.
func (b *Base[E, R]) Uncertain(r *Record[E], eventTime int64) bool {
	return b.History.Steady && b.History.Partitions > 1 && b.MayBeLate(r, eventTime)
}

// AnyRead reports whether one of some records must have been read.
func AnyRead[E any](records []*Record[E]) bool {
	return slices.ContainsFunc(records, func(r *Record[E]) bool { return !r.Lost })
}
