package fetch

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"tidemark.dev/tidemark/runtime/kafka"
	"tidemark.dev/tidemark/runtime/source"
)

// hollowAfter is how long a broker must go on sending nothing for offsets below its end before they are skipped.
const hollowAfter = time.Second

// hollow gathers the evidence that compaction has removed everything between a position and the end of the
// log. No batch will ever cover those offsets, and without a skip the lag would never reach zero.
type hollow struct {
	// end is the first that was seen, so that every answer since has vouched for the same offsets.
	end   int64
	since time.Time
	// lasted is set by an answer, never by the clock alone.
	lasted bool
}

func (h *hollow) observe(offset, end int64) {
	switch {
	case end <= offset:
		*h = hollow{}
	case h.since.IsZero() || end < h.end:
		*h = hollow{end: end, since: time.Now()}
	default:
		h.lasted = time.Since(h.since) >= hollowAfter
	}
}

func (a ask) needsProof() bool { return a.check != checkNothing || a.hollow.lasted }

// prove asks the leader what must be known before the streams go on.
func (l *lane) prove(ctx context.Context, asks []ask) {
	f := l.fetcher
	for _, a := range asks {
		if !a.needsProof() {
			continue
		}
		skip, err := f.proof(ctx, a)
		f.mu.Lock()
		_, answered := errors.AsType[*kerr.Error](err)
		loss, lost := errors.AsType[*source.Loss](err)
		switch s := a.stream; {
		case err != nil && !answered && !lost:
			// The broker is at fault, and each further stream would wait as long to find that out.
			l.setback(asks, f.client.Explain(err))
			f.mu.Unlock()
			return
		case !a.current(l):
		case lost:
			s.fail(loss)
		case err != nil:
			s.setback(f.client.Explain(err))
		case skip:
			// The epoch of a record that is gone is unknown.
			s.push(&chunk{next: source.Position{Offset: a.hollow.end, Epoch: -1}, end: a.hollow.end})
		default:
			s.check, s.hollow = checkNothing, hollow{}
		}
		f.mu.Unlock()
	}
}

func (f *Fetcher) proof(ctx context.Context, a ask) (skip bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, kafka.CallTimeout)
	defer cancel()
	if a.check == checkNothing {
		// Tiered storage also answers with nothing, while it is slow. What lives there is never skipped.
		local, err := f.client.Offset(ctx, a.leader, kafka.LocalStart)
		return local <= a.at.Offset, err
	}
	err = f.client.CheckEpoch(ctx, a.leader, a.at)
	if err == nil && a.check == checkBounds {
		err = f.client.CheckBounds(ctx, a.leader, a.at.Offset)
	}
	return false, err
}
