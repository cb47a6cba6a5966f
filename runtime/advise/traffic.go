package advise

import (
	"math"
	"math/bits"
	"slices"
	"sort"
	"strconv"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/event"
	"tidemark.dev/tidemark/runtime/frame"
	"tidemark.dev/tidemark/runtime/money"
	"tidemark.dev/tidemark/runtime/sample"
)

// maxIDs bounds the memory. Past it only every second ID is followed and stands for two, then every fourth, and so on.
const maxIDs = 1 << 21

type sighting struct {
	valid         bool
	id            uint64
	time, arrival int64
	amount        money.Amount
}

// traffic is what a sample says about every choice of settings from a ladder of durations, in milliseconds.
// Money is taken without its sign, so that a late refund does not hide a late purchase.
type traffic struct {
	sample.Job
	timing engine.Timing
	ladder []int64
	parser engine.Parser
	reader *event.Reader
	// amount is the index of the field.
	amount  int
	scratch []byte

	records, valid, untimed, exchangeBytes int64
	lastInvalid                            string
	first, last                            int64

	// ids holds when each followed ID was first seen. They are those that begin with at least level zero bits.
	ids           map[uint64]int64
	maxIDs, level int
	followed      int64
	money         float64
	rate          rate
	// lag is how far the newest event of the slowest partition is behind the clock.
	delays, ages, lag spread
	// missed[o][n] is the money of the first copies that are late under outOfOrderness ladder[o], and too late
	// under the first n latenesses.
	missed [][]float64
	// retried[o][n][m] is that of the retries that are too late in the same way, and whose first copy the first
	// m retentions have forgotten.
	retried [][][]float64
}

func newTraffic(job sample.Job, ladder []int64, maxIDs int) (_ *traffic, err error) {
	t := &traffic{Job: job, timing: job.Workload.Timing(), ladder: ladder, ids: map[uint64]int64{}, maxIDs: maxIDs, first: engine.None}
	if t.parser, t.reader, err = job.NewParser(); err != nil {
		return nil, err
	}
	t.amount = slices.IndexFunc(t.reader.Fields(), func(f event.Field) bool { return f.Name == sample.AmountField })
	grid := func(rows int) (g [][]float64) {
		for range rows {
			g = append(g, make([]float64, len(ladder)+1))
		}
		return g
	}
	t.missed = grid(len(ladder))
	for range ladder {
		t.retried = append(t.retried, grid(len(ladder)+1))
	}
	return t, nil
}

type item struct {
	sighting
	bytes   int
	invalid string
}

func (t *traffic) read(record *decode.Record) (it item, proposal engine.Proposal, err error) {
	if t.scratch, proposal, err = t.parser.Parse(t.scratch[:0], record, t.Now.UnixMilli()); err != nil {
		return it, proposal, err
	}
	// In a frame, a record's distance from the first of its partition takes about two bytes.
	it.bytes = len(frame.AppendRecord(t.scratch[len(t.scratch):], 0, 1<<7, t.scratch))
	e := t.reader.Last()
	if it.invalid = e.Reason; e.Verdict == event.Valid {
		it.sighting = sighting{valid: true, id: xxh3.Hash(e.ID), time: e.Time, arrival: proposal.Arrival}
		it.amount, err = t.reader.Amount(e.Values[t.amount])
	}
	return it, proposal, err
}

func (t *traffic) visit(it *item, at sample.Moment) error {
	t.records, t.exchangeBytes = t.records+1, t.exchangeBytes+int64(it.bytes)
	switch {
	case it.invalid != "":
		t.lastInvalid = it.invalid
	case it.valid && it.arrival == engine.None:
		t.untimed++
	case it.valid:
		if t.valid++; t.first == engine.None {
			t.first = at.Clock
		}
		if t.last = at.Clock; bits.LeadingZeros64(it.id) >= t.level {
			t.follow(&it.sighting, at)
		}
	}
	return nil
}

func (t *traffic) follow(e *sighting, at sample.Moment) {
	weight := math.Ldexp(1, t.level)
	t.scratch = e.amount.Abs().AppendDecimal(t.scratch[:0])
	amount, _ := strconv.ParseFloat(string(t.scratch), 64) // It was just written.
	amount *= weight
	// frontier is what the watermark would be with no outOfOrderness.
	frontier, seen := at.Watermark+t.timing.OutOfOrderness, max(e.time, e.arrival)
	overdue := frontier - t.timing.WindowEnd(e.time)

	if first, retry := t.ids[e.id]; retry {
		t.ages.add(seen-first, weight, amount)
		for o := range t.reached(frontier - first) {
			t.retried[o][t.reached(overdue-t.ladder[o])][t.reached(frontier-first-t.ladder[o])] += amount
		}
		return
	}
	t.followed, t.money = t.followed+1, t.money+amount
	t.rate.add(at.Clock-t.first, weight)
	t.delays.add(e.arrival-e.time, weight, amount)
	if at.Watermark != engine.None {
		t.lag.add(at.Clock-frontier, weight, amount)
	}
	for o := range t.reached(overdue) {
		t.missed[o][t.reached(overdue-t.ladder[o])] += amount
	}
	if t.ids[e.id] = seen; len(t.ids) >= t.maxIDs {
		t.level++
		for id := range t.ids {
			if bits.LeadingZeros64(id) < t.level {
				delete(t.ids, id)
			}
		}
	}
}

// reached returns how many of the ladder's durations are at most d.
func (t *traffic) reached(d int64) int {
	if d < 0 {
		return 0
	}
	return sort.Search(len(t.ladder), func(i int) bool { return t.ladder[i] > d })
}

func (t *traffic) share(amounts ...float64) (share float64) {
	for _, amount := range amounts {
		share += amount
	}
	return share / t.money
}

// late is the share of the money that misses the first ON_TIME result. The arguments are places on the ladder.
func (t *traffic) late(disorder int) float64 { return t.share(t.missed[disorder]...) }

// tooLate is the share that misses FINAL.
func (t *traffic) tooLate(disorder, lateness int) float64 {
	return t.share(t.missed[disorder][lateness+1:]...)
}

// twice is the share that retries add, because their first copy is forgotten and their window is not yet FINAL.
func (t *traffic) twice(disorder, lateness, retention int) (share float64) {
	for _, forgotten := range t.retried[disorder][:lateness+1] {
		share += t.share(forgotten[retention+1:]...)
	}
	return share
}
