package recount

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"math/big"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/money"
)

// settle publishes what may be published. A window's rows go out together or wait together.
func (r *recount) settle(ctx context.Context, rows []*Row, altered map[int64]bool, request Request) (*Outcome, error) {
	held := map[int64]bool{}
	for _, row := range rows {
		if row.newlyAmended || row.Waiting() && (altered[row.Start] || !r.tolerates(row)) {
			held[row.Start] = true
		}
	}
	var free, waiting []correction
	for _, row := range rows {
		if c := (correction{Key: row.Key, Stream: row.Stream, Before: row.Published, Recount: row.Recount, Held: held[row.Start]}); row.Waiting() && c.Held {
			waiting = append(waiting, c)
		} else if row.Waiting() {
			free = append(free, c)
		}
	}
	e, amendments := entry{Recount: request.Name, Corrections: free}, r.asked.beyond(r.standing)
	digest, err := r.digest(waiting, amendments)
	if err != nil {
		return nil, err
	}
	if digest != "" && (request.Approve == digest || request.Approve == ApproveAny) {
		e.Corrections, e.Amendments, e.Approved, digest = append(free, waiting...), amendments, digest, ""
	}
	if len(e.Corrections)+len(e.Amendments) > 0 {
		if err := r.commit(ctx, e); err != nil {
			return nil, err
		}
	}
	for _, c := range e.Corrections {
		row := r.sheet[c.Key]
		row.Published, row.replaced = c.Recount, &c.Before
	}
	outcome := r.summarise(rows)
	outcome.Published, outcome.Summary.Digest = len(e.Corrections), digest
	return outcome, nil
}

// tolerates measures a row from the last figure that the stream gave or a person approved, so that many small
// corrections cannot add up to a large one.
func (r *recount) tolerates(row *Row) bool {
	tolerance := r.Spec.Recount.Tolerance
	if tolerance == (v1alpha1.Tolerance{}) || row.Causes[Unexplained] != (Sum{}) {
		return false
	}
	base, approved := r.journal.approved[row.Key]
	if !approved {
		base = row.Stream
	}
	change := row.Recount.Amount.Sub(base.Amount).Abs().Rat()
	within := func(limit string, unit *big.Rat) bool {
		bound, ok := new(big.Rat).SetString(limit)
		return limit == "" || ok && change.Cmp(bound.Mul(bound, unit)) <= 0
	}
	return within(tolerance.Amount, big.NewRat(1, 1)) &&
		within(tolerance.Percent, new(big.Rat).Quo(base.Amount.Abs().Rat(), big.NewRat(100, 1)))
}

// digest identifies what an approval allows: these rows, from these figures to those, and these amendments.
func (r *recount) digest(corrections []correction, amendments amendments) (string, error) {
	if len(corrections)+len(amendments) == 0 {
		return "", nil
	}
	hash := sha256.New()
	err := json.NewEncoder(hash).Encode([]any{r.Pipeline, r.timing.Window, corrections, amendments})
	return "sha256:" + hex.EncodeToString(hash.Sum(nil)), err
}

func (r *recount) summarise(rows []*Row) *Outcome {
	var (
		outcome           Outcome
		total, difference Sum
		absolute          money.Amount
		byCause           [causes]Sum
	)
	s := &outcome.Summary
	for _, row := range rows {
		total, difference = total.plus(row.Recount), difference.plus(row.Difference())
		absolute = absolute.Add(row.Difference().Amount.Abs())
		if row.Waiting() {
			s.Waiting++
		} else if row.Recount != row.Stream {
			s.Corrected++
		} else if row.replaced == nil {
			continue
		}
		outcome.Differences = append(outcome.Differences, row)
		for cause := range causes {
			byCause[cause] = byCause[cause].plus(row.Causes[cause])
		}
	}
	s.From, s.To = metav1.NewTime(engine.Time(r.span.from)), metav1.NewTime(engine.Time(r.span.to))
	s.Rows, s.Revenue, s.Difference, s.AbsoluteDifference = int64(len(rows)), total.Amount.String(), difference.change(), absolute.String()
	for cause := range causes {
		if byCause[cause] != (Sum{}) {
			s.Causes = append(s.Causes, v1alpha1.CausedChange{Cause: cause.String(), Change: byCause[cause].change()})
		}
	}
	return &outcome
}

func (s Sum) change() v1alpha1.Change {
	return v1alpha1.Change{Events: s.Count, Amount: s.Amount.String()}
}
