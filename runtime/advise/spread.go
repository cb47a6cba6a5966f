package advise

import (
	"math/bits"
	"sort"
	"time"
)

// stepBits cuts each doubling of a duration into 64 buckets, so a quantile is at most 1.6% too high.
const stepBits = 6

// spread is a distribution of milliseconds, by events and by money. A negative duration counts as zero.
type spread struct {
	fine     [64 << stepBits]float64
	events   [len(plotBounds) + 1]float64
	money    [len(plotBounds) + 1]float64
	total    float64
	greatest int64
}

var plotBounds = [...]time.Duration{
	time.Second, 10 * time.Second, time.Minute, 5 * time.Minute, 15 * time.Minute, time.Hour, 3 * time.Hour, 6 * time.Hour,
	12 * time.Hour, 24 * time.Hour, 48 * time.Hour, 168 * time.Hour,
}

func (s *spread) add(millis int64, events, money float64) {
	millis = max(millis, 0)
	shift := max(0, bits.Len64(uint64(millis))-stepBits-1)
	s.fine[shift<<stepBits+int(millis>>shift)] += events
	bar := sort.Search(len(plotBounds), func(i int) bool { return plotBounds[i].Milliseconds() >= millis })
	s.events[bar] += events
	s.money[bar] += money
	s.total, s.greatest = s.total+events, max(s.greatest, millis)
}

// quantile returns a duration that at least a share of the events do not exceed.
func (s *spread) quantile(share float64) int64 {
	sum := 0.0
	for i, events := range s.fine {
		if sum += events; sum >= share*s.total {
			shift := max(0, i>>stepBits-1)
			return min(s.greatest, int64(i-shift<<stepBits+1)<<shift-1)
		}
	}
	return s.greatest
}

// Distribution describes durations. Its shares are of 1.
type Distribution struct {
	Events int64    `json:"events"`
	P50    Duration `json:"p50"`
	P95    Duration `json:"p95"`
	P99    Duration `json:"p99"`
	P999   Duration `json:"p999"`
	Max    Duration `json:"max"`
	Bars   []Bar    `json:"bars"`
}

// Bar holds the durations above the bar before, up to its own bound.
type Bar struct {
	UpTo   Duration `json:"upTo"`
	Events float64  `json:"events"`
	Money  float64  `json:"money"`
}

// distribution gives money as a share of a total.
func (s *spread) distribution(money float64) Distribution {
	d := Distribution{
		Events: int64(s.total), Max: millis(s.greatest),
		P50: millis(s.quantile(0.5)), P95: millis(s.quantile(0.95)), P99: millis(s.quantile(0.99)), P999: millis(s.quantile(0.999)),
	}
	for i := 0; s.total > 0 && (i == 0 || d.Bars[i-1].UpTo < d.Max); i++ {
		bar := Bar{UpTo: d.Max, Events: s.events[i] / s.total, Money: s.money[i] / money}
		if i < len(plotBounds) {
			bar.UpTo = Duration(plotBounds[i])
		}
		d.Bars = append(d.Bars, bar)
	}
	return d
}

// maxSteps bounds a rate's memory: a longer sample gets longer steps.
const maxSteps = 1 << 12

// rate counts new IDs in equal steps of time, of a second at first.
type rate struct {
	doublings int
	counts    []float64
}

func (r *rate) step() int64 { return 1000 << r.doublings }

func (r *rate) add(elapsed int64, ids float64) {
	for ; elapsed/r.step() >= maxSteps; r.doublings++ {
		halved := make([]float64, (len(r.counts)+1)/2)
		for i, n := range r.counts {
			halved[i/2] += n
		}
		r.counts = halved
	}
	for int64(len(r.counts)) <= elapsed/r.step() {
		r.counts = append(r.counts, 0)
	}
	r.counts[elapsed/r.step()] += ids
}

// peak returns the most IDs within a period. For one longer than the span counted, it takes the mean rate.
func (r *rate) peak(period, span int64) float64 {
	steps := int(min((period+r.step()-1)/r.step(), maxSteps))
	var sum, most float64
	for i, n := range r.counts {
		if sum += n; i >= steps {
			sum -= r.counts[i-steps]
		}
		most = max(most, sum)
	}
	return most * float64(period) / float64(min(int64(steps)*r.step(), span))
}
