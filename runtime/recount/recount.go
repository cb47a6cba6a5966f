// Package recount computes FINAL windows again from raw records, with the stream's own parser, explains how they
// differ from what was published, and publishes the corrections that are within tolerance or approved.
package recount

import (
	"context"
	"errors"
	"fmt"
	"time"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/revenue"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/store"
)

// The reasons for which a recount refuses. It has then published nothing of its own.
const (
	RawDataMissing fault.Reason = "RawDataMissing"
	NotFinal       fault.Reason = "NotFinal"
)

// OverheadMiB is what a process needs besides spec.recount.memoryMiB, unless the range has very many rows.
const OverheadMiB = 64

// Raw is where the source's records are.
type Raw interface {
	// Plan fixes what will be read: every record that arrived at need or later, and from want on, which is no
	// later, those that are still there.
	Plan(ctx context.Context, need, want int64) (Reading, error)
}

// Reading is the records that a Raw has planned to read.
type Reading struct {
	// Missing describes the records that are needed and gone.
	Missing []string
	// Reached has, for each place, the offset below which the stream has read it. With Exact it has read nothing else.
	// Without, it may have gone on since.
	Reached map[Place]int64
	Exact   bool
	// Added names the files that the run did not read.
	Added []string
	// Read visits the records in no order. Each visitor is for one goroutine.
	Read func(ctx context.Context, visitors []Visitor) error
}

// Visitor takes a record, which is valid during the call.
type Visitor = func(*decode.Record) error

// Books are what the stream has published, and where corrections go.
type Books interface {
	sink.Scanner
	// ClosedThrough is the time through which every sink's windows are FINAL.
	ClosedThrough(ctx context.Context) (int64, error)
	// Reserve returns a generation that nothing else has or will have, above the given one.
	Reserve(ctx context.Context, above int64) (int64, error)
	// Publish writes a generation's rows to each sink, atomically, unless the sink has them.
	Publish(ctx context.Context, generation int64, rows []sink.Row) error
}

// Subject is a pipeline, or a run on files, as a recount sees it.
type Subject struct {
	Pipeline string
	// Spec holds the rules by which the stream runs, and the policy.
	Spec   *v1alpha1.RevenuePipelineSpec
	Format decode.Format
	Raw    Raw
	Books  Books
	// Store holds the journal and the reports, and URL gives the address of a key in it.
	Store store.Store
	URL   func(key string) string
	// SpillDir takes the records that do not fit in memory.
	SpillDir string
	Now      time.Time
}

// Request is what one recount is asked to do.
type Request struct {
	// Name is that of its reports.
	Name string `json:"name"`
	// From and To select the windows that start in [From, To). A zero time leaves that side open.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	v1alpha1.Amendments
	// Approve is the digest of the corrections that may exceed the tolerance, or ApproveAny.
	Approve string `json:"approve,omitempty"`
}

// ApproveAny approves whatever the recount finds.
const ApproveAny = "any"

// Outcome is what a recount found and did.
type Outcome struct {
	Summary v1alpha1.RecountSummary
	// Differences are the rows in which the recount differs from the stream or from the sinks as it found them, in order.
	Differences []*Row
	// Published is how many of them this run has corrected.
	Published int
}

// span is the windows that start in [from, to). Both are multiples of the window size, or beyond every real time.
type span struct{ from, to int64 }

func (s span) has(t int64) bool { return s.from <= t && t < s.to }

// recount is one run.
type recount struct {
	Subject
	rules   *revenue.Rules
	timing  engine.Timing
	span    span
	journal *journal
	// standing are the amendments of earlier recounts, and asked those of this one.
	standing, asked amendments
	sheet           sheet
	reading         Reading
}

func newRecount(ctx context.Context, subject Subject) (*recount, error) {
	rules, err := revenue.New(subject.Spec)
	if err != nil {
		return nil, err
	}
	r := &recount{Subject: subject, rules: rules, timing: rules.Timing(), sheet: sheet{}}
	if r.journal, err = readJournal(ctx, subject.Store); err != nil {
		return nil, fmt.Errorf("the journal at %s: %w", subject.URL(journalPrefix), err)
	}
	r.standing = r.journal.amendments()
	return r, nil
}

// Run recounts. It may be interrupted anywhere, and repeated, and run beside another.
func Run(ctx context.Context, subject Subject, request Request) (*Outcome, error) {
	r, err := newRecount(ctx, subject)
	if err != nil {
		return nil, err
	}
	if r.asked, err = newAmendments(request.Amendments); err != nil {
		return nil, err
	}
	if err := r.finishLast(ctx); err != nil {
		return nil, err
	}
	if err := r.chooseSpan(ctx, request); err != nil {
		return nil, err
	}
	// The stream's tallies are read before the end of the raw records is fixed, so it has none that they lack.
	tallied, err := r.readTallies(ctx)
	if err != nil {
		return nil, err
	}
	events, err := r.newEventsReport()
	if err != nil {
		return nil, err
	}
	defer events.close()
	counted, err := r.count(ctx, events)
	if err != nil {
		return nil, err
	}
	if err := r.readResults(ctx); err != nil {
		return nil, err
	}
	r.sheet.fold(r.rules.OverflowDimensions())
	rows := r.sheet.sorted()
	for _, row := range rows {
		row.explain(r.rules.Retention() >= r.timing.Window+r.timing.Lateness)
	}
	if err := errors.Join(r.checkComplete(rows, tallied), r.checkFound(counted.amended)); err != nil {
		return nil, err
	}
	outcome, err := r.settle(ctx, rows, altered(rows, tallied), request)
	if err != nil {
		return nil, err
	}
	outcome.Summary.Records, outcome.Summary.DisputedIDs = counted.records, counted.disputed
	return outcome, r.report(ctx, request.Name, outcome, events)
}

func (r *recount) ceil(t int64) int64 { return r.timing.WindowEnd(t - 1) }

// chooseSpan keeps the windows that are asked for and FINAL.
func (r *recount) chooseSpan(ctx context.Context, request Request) error {
	closed, err := r.Books.ClosedThrough(ctx)
	if err != nil {
		return err
	}
	r.span = span{r.ceil(r.rules.EmitFrom()), r.ceil(engine.End)}
	if !request.From.IsZero() {
		r.span.from = max(r.span.from, r.ceil(request.From.UnixMilli()))
	}
	if !request.To.IsZero() {
		r.span.to = r.ceil(request.To.UnixMilli())
	}
	if r.span.to <= r.span.from {
		return fault.Errorf(fault.InvalidSpec, "no window that the pipeline publishes starts in the range; widen it")
	}
	if closed <= engine.None/2 {
		return fault.Errorf(NotFinal, "no window is FINAL yet")
	} else if r.span.to = min(r.span.to, engine.Floor(closed, r.timing.Window)); r.span.to <= r.span.from {
		return fault.Errorf(NotFinal, "no window in the range is FINAL yet: the pipeline has closed those that end by %s", stamp(closed))
	}
	return nil
}

// plan finds the records that can belong to the span, and those before them that can share their IDs.
func (r *recount) plan(ctx context.Context) (Reading, error) {
	need := r.span.from - r.Spec.Watermark.MaxFutureSkew.Milliseconds()
	return r.Raw.Plan(ctx, need, need-2*max(r.rules.Retention(), r.timing.Window+r.timing.Lateness))
}

func stamp(millis int64) string { return engine.Time(millis).Format(time.RFC3339Nano) }
