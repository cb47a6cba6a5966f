package recount

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/money"
	"tidemark.dev/tidemark/runtime/revenue"
	"tidemark.dev/tidemark/runtime/sink"
)

func (r *recount) scan(ctx context.Context, output int, column string, from time.Time, visit func(row []byte) error) error {
	if err := r.Books.Scan(ctx, output, sink.Span{Column: column, From: from}, visit); err != nil {
		return fmt.Errorf("read the published %s: %w", r.rules.Outputs()[output].Name, err)
	}
	return nil
}

// revised is what the rows of both revised outputs have.
type revised struct {
	Pipeline string
	Start    time.Time `json:"window_start"`
	Revision int64
}

func (r *recount) wants(row revised) bool {
	return row.Pipeline == r.Pipeline && r.span.has(row.Start.UnixMilli())
}

// readResults enters in the sheet what has been published as FINAL.
func (r *recount) readResults(ctx context.Context) error {
	return r.scan(ctx, revenue.Results, "window_start", engine.Time(r.span.from), func(value []byte) error {
		var result struct {
			revised
			End        time.Time `json:"window_end"`
			Dimensions map[string]string
			Revenue    money.Amount
			Count      int64  `json:"event_count"`
			State      string `json:"result_state"`
			Recount    bool
		}
		if err := json.Unmarshal(value, &result); err != nil || !r.wants(result.revised) || result.State != revenue.Final {
			return err
		}
		start := result.Start.UnixMilli()
		dimensions, same := r.rules.CanonicalDimensions(result.Dimensions)
		if !same || start%r.timing.Window != 0 || result.End.UnixMilli()-start != r.timing.Window {
			if result.Count == 0 {
				return nil // New state has left this in place of the old state's row.
			}
			return fault.Errorf(fault.StateIncompatible, "the window at %s has another size or other dimensions than the spec; begin the range after the change", stamp(start))
		}
		if _, known := r.journal.stream[Key{start, dimensions}]; result.Recount && !known {
			return fmt.Errorf("the window at %s has a correction that the journal at %s lacks: if the state has moved, copy the journal too; otherwise run this again", stamp(start), r.URL(journalPrefix))
		}
		if row := r.sheet.row(start, dimensions); result.Revision > row.revision {
			row.revision, row.Published = result.Revision, Sum{result.Count, result.Revenue}
			if stream, ok := r.journal.stream[row.Key]; ok {
				row.Stream = stream
			} else {
				row.Stream = row.Published
			}
		}
		return nil
	})
}

// readTallies returns the valid records that the stream has had for each window.
func (r *recount) readTallies(ctx context.Context) (map[int64]Sum, error) {
	type booking struct{ start, bookedIn int64 }
	latest := map[booking]struct {
		revision int64
		records  Sum
	}{}
	err := r.scan(ctx, revenue.Verdicts, "window_start", engine.Time(r.span.from), func(value []byte) error {
		var row struct {
			revised
			BookedIn  time.Time `json:"booked_in"`
			OnTime    int64     `json:"on_time_count"`
			Late      int64     `json:"late_count"`
			TooLate   int64     `json:"too_late_count"`
			Duplicate int64     `json:"duplicate_count"`
			Conflict  int64     `json:"conflict_count"`

			OnTimeAmount    money.Amount `json:"on_time_amount"`
			LateAmount      money.Amount `json:"late_amount"`
			TooLateAmount   money.Amount `json:"too_late_amount"`
			DuplicateAmount money.Amount `json:"duplicate_amount"`
			ConflictAmount  money.Amount `json:"conflict_amount"`
		}
		if err := json.Unmarshal(value, &row); err != nil || !r.wants(row.revised) {
			return err
		}
		key := booking{row.Start.UnixMilli(), row.BookedIn.UnixMilli()}
		if known := latest[key]; row.Revision > known.revision {
			known.revision, known.records = row.Revision, Sum{
				row.OnTime + row.Late + row.TooLate + row.Duplicate + row.Conflict,
				row.OnTimeAmount.Add(row.LateAmount).Add(row.TooLateAmount).Add(row.DuplicateAmount).Add(row.ConflictAmount),
			}
			latest[key] = known
		}
		return nil
	})
	tallied := map[int64]Sum{}
	for key, row := range latest {
		tallied[key.start] = tallied[key.start].plus(row.records)
	}
	return tallied, err
}
