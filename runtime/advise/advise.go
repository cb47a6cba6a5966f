// Package advise replays a sample of real traffic once, works out what every choice of outOfOrderness,
// allowedLateness and retention would have done to it, and recommends the cheapest that meets a target.
package advise

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"tidemark.dev/tidemark/runtime/dedup"
	"tidemark.dev/tidemark/runtime/display"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/frame"
	"tidemark.dev/tidemark/runtime/sample"
)

// Target holds shares of the revenue, of 1.
type Target struct {
	// OnTime is the least in a window's first ON_TIME result, and Complete the least in its FINAL one.
	OnTime   float64 `json:"onTime"`
	Complete float64 `json:"complete"`
	// Twice is the most that retries may add. No sample can show that none will, so 0 asks for the full retention.
	Twice float64 `json:"twice"`
}

// Duration is written as in a spec.
type Duration time.Duration

func millis(n int64) Duration {
	return Duration(time.Duration(min(n, math.MaxInt64/int64(time.Millisecond))) * time.Millisecond)
}

func (d Duration) String() string { return display.Duration(time.Duration(d)) }

// MarshalText implements encoding.TextMarshaler.
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// Choice is some settings, with what they would have done to the sample. Its shares are of the revenue.
type Choice struct {
	OutOfOrderness  Duration `json:"outOfOrderness"`
	AllowedLateness Duration `json:"allowedLateness"`
	Retention       Duration `json:"retention"`
	// FullRetention says that no retry at all can be counted twice.
	FullRetention bool `json:"fullRetention"`

	// OnTimeAfter and FinalAfter are the usual times from a window's end to those results.
	OnTimeAfter Duration `json:"onTimeAfter"`
	FinalAfter  Duration `json:"finalAfter"`
	OnTime      float64  `json:"onTime"`
	Corrected   float64  `json:"corrected"`
	TooLate     float64  `json:"tooLate"`
	Twice       float64  `json:"twice"`

	// These are for all workers together. DiskBytes includes room for merges.
	IDs         int64 `json:"ids"`
	StateBytes  int64 `json:"stateBytes"`
	MemoryBytes int64 `json:"memoryBytes"`
	DiskBytes   int64 `json:"diskBytes"`
}

// Advice is the outcome.
type Advice struct {
	Records int64     `json:"records"`
	Events  int64     `json:"events"`
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	// FollowedIDs is how many first copies the shares rest on.
	FollowedIDs int64 `json:"followedIDs"`
	// ArrivalDelay is that of first copies.
	ArrivalDelay Distribution `json:"arrivalDelay"`
	RetryAge     Distribution `json:"retryAge"`
	// ExchangeBytesPerSecond is before compression and replication. No setting here changes it.
	ExchangeBytesPerSecond float64 `json:"exchangeBytesPerSecond"`

	Target      Target `json:"target"`
	Current     Choice `json:"current"`
	Recommended Choice `json:"recommended"`
	// Each of these varies one setting of Recommended.
	ByOutOfOrderness []Choice `json:"byOutOfOrderness"`
	ByLateness       []Choice `json:"byLateness"`
	ByRetention      []Choice `json:"byRetention"`

	Warnings []string `json:"warnings,omitempty"`
	Patch    Patch    `json:"patch"`
}

// steps are the durations from which it recommends, beside those that the manifest has.
var steps = []time.Duration{
	0, 5 * time.Second, 15 * time.Second, 30 * time.Second, time.Minute, 2 * time.Minute, 5 * time.Minute, 15 * time.Minute, 30 * time.Minute,
	time.Hour, 2 * time.Hour, 4 * time.Hour, 6 * time.Hour, 8 * time.Hour, 12 * time.Hour, 24 * time.Hour, 36 * time.Hour, 48 * time.Hour,
	72 * time.Hour, 168 * time.Hour, 336 * time.Hour, 720 * time.Hour, 2160 * time.Hour,
}

// Run reads the sample to its end or its limit. If ctx ends first, it advises from what it has read.
func Run(ctx context.Context, job sample.Job, target Target) (*Advice, error) {
	return run(ctx, job, target, maxIDs)
}

func run(ctx context.Context, job sample.Job, target Target, maxIDs int) (*Advice, error) {
	spec := job.Config.Revenue
	if spec == nil {
		return nil, errors.New("only a RevenuePipeline can be advised on")
	}
	timing := job.Workload.Timing()
	ladder := []int64{timing.OutOfOrderness, timing.Lateness}
	for _, step := range steps {
		ladder = append(ladder, step.Milliseconds())
	}
	retention := full
	if own := spec.Deduplication.Retention; own != nil {
		retention, ladder = own.Milliseconds(), append(ladder, own.Milliseconds())
	}
	slices.Sort(ladder)
	t, err := newTraffic(job, slices.Compact(ladder), maxIDs)
	if err != nil {
		return nil, err
	}
	err = sample.Replay(ctx, job.Sample, timing, job.Limit, t.read, t.visit)
	interrupted := errors.Is(err, context.Canceled) && t.valid > 0
	if err != nil && !interrupted {
		return nil, err
	} else if err := t.check(); err != nil {
		return nil, err
	}
	a := &Advice{
		Records: t.records, Events: t.valid, From: engine.Time(t.first), To: engine.Time(t.last), FollowedIDs: t.followed,
		ArrivalDelay: t.delays.distribution(t.money), RetryAge: t.ages.distribution(t.money),
		ExchangeBytesPerSecond: t.exchangeRate(),
		Target:                 target, Current: t.choice(timing.OutOfOrderness, timing.Lateness, retention),
	}
	t.recommend(a)
	a.Patch = patch(spec, a.Recommended)
	if interrupted {
		a.Warnings = append(a.Warnings, "Reading was interrupted, so this rests on the start of the sample.")
	}
	t.warn(a)
	return a, nil
}

func (t *traffic) check() error {
	switch {
	case t.records == 0:
		return sample.ErrEmpty
	case t.valid == 0 && t.untimed > 0:
		return errors.New("the records do not say when they arrived, so their delays are unknown; set fields.arrivalTime, or read the topic")
	case t.valid == 0 && t.lastInvalid != "":
		return fmt.Errorf("no record is valid, as in: %s; mend the manifest with the preview command", t.lastInvalid)
	case t.valid == 0:
		return errors.New("every record is filtered; check input.filter with the preview command")
	case t.last == t.first:
		return errors.New("all events arrived at the same moment; take a longer sample")
	case t.money == 0:
		return errors.New("every amount is zero; check fields.amount with the preview command")
	}
	return nil
}

// full stands for the default retention: window size plus lateness.
const full = int64(-1)

func (t *traffic) choice(disorder, lateness, retention int64) Choice {
	o, l := slices.Index(t.ladder, disorder), slices.Index(t.ladder, lateness)
	c := Choice{FullRetention: retention == full || retention >= t.timing.Window+lateness, TooLate: t.tooLate(o, l), OnTime: 1 - t.late(o)}
	if retention == full {
		retention = t.timing.Window + lateness
	} else {
		c.Twice = t.twice(o, l, slices.Index(t.ladder, retention))
	}
	c.OutOfOrderness, c.AllowedLateness, c.Retention = millis(disorder), millis(lateness), millis(retention)
	c.Corrected = t.share(t.missed[o][:l+1]...)
	lag := disorder + t.lag.quantile(0.5)
	c.OnTimeAfter, c.FinalAfter = millis(lag), millis(lag+lateness)
	// An ID is forgotten by the watermark, so it stays for that much longer.
	ids := t.rate.peak(retention+lag, t.last-t.first)
	c.IDs, c.StateBytes = int64(ids), int64(ids*dedup.DiskBytesPerID)
	c.MemoryBytes, c.DiskBytes = int64(ids*dedup.MemoryBytesPerID), int64(ids*dedup.DiskBytesPerID*dedup.DiskHeadroom)
	return c
}

// slack allows for rounding in a comparison of shares.
const slack = 1e-12

// least returns the first option that meets a condition, or else the last.
func least(options []int64, meets func(int64) bool) int64 {
	if i := slices.IndexFunc(options, meets); i >= 0 {
		return options[i]
	}
	return options[len(options)-1]
}

// recommend settles the three in turn, each at the least that meets its part of the target.
func (t *traffic) recommend(a *Advice) {
	// A lateness must leave room below maxAge.
	allowed := t.ladder[:t.reached(t.Config.Revenue.Watermark.MaxAge.Milliseconds()-t.timing.Window-1)]
	var floor engine.Timing
	if t.doubt(a.Target) != "" {
		floor = t.timing
	}
	disorder := least(allowed, func(d int64) bool {
		return d >= floor.OutOfOrderness && t.choice(d, 0, full).OnTime >= a.Target.OnTime-slack
	})
	lateness := least(allowed, func(l int64) bool {
		return l >= floor.Lateness && t.choice(disorder, l, full).TooLate <= 1-a.Target.Complete+slack
	})
	retentions := append(slices.Clone(t.ladder[t.reached(time.Minute.Milliseconds()-1):t.reached(max(time.Minute.Milliseconds(), t.timing.Window+lateness)-1)]), full)
	retention := least(retentions, func(r int64) bool {
		// A sample shows few of the retries whose age is near its own length.
		return a.Target.Twice > 0 && t.choice(disorder, lateness, r).Twice <= a.Target.Twice && r <= (t.last-t.first)/2
	})
	a.Recommended = t.choice(disorder, lateness, retention)

	// The lists end where nothing is left to gain.
	for _, d := range allowed {
		if a.ByOutOfOrderness = append(a.ByOutOfOrderness, t.choice(d, lateness, full)); d >= disorder && t.choice(d, lateness, full).OnTime == 1 {
			break
		}
	}
	for _, l := range allowed {
		if a.ByLateness = append(a.ByLateness, t.choice(disorder, l, full)); l >= lateness && t.choice(disorder, l, full).TooLate == 0 {
			break
		}
	}
	for _, r := range retentions {
		a.ByRetention = append(a.ByRetention, t.choice(disorder, lateness, r))
	}
}

// exchangeRate returns the mean bytes a second that readers send: the records, and a frame's header for every
// shard with each flush.
func (t *traffic) exchangeRate() float64 {
	spec, seconds := t.Config.Pipeline(), float64(t.last-t.first)/1000
	readers, partitions := int(*spec.Replicas), t.Sample.Partitions()
	header := frame.Header{Generation: 1, Tick: t.last, Partitions: []int{partitions}}
	for range (partitions + readers - 1) / readers {
		header.Ranges = append(header.Ranges, frame.Range{From: t.records, To: t.records, Watermark: t.last})
	}
	flushes := min(float64(t.records)/seconds, float64(readers)*1000/sample.Linger) + float64(readers)*1000/float64(t.timing.EmitInterval)
	return float64(t.exchangeBytes)/seconds + flushes*float64(int(spec.Shards)*len(header.Append(nil)))
}

// leastTail is how many events a target must allow to miss for the sample to say anything about it.
const leastTail = 10

// doubt says why the sample cannot show that a shorter setting is safe, if that is so.
func (t *traffic) doubt(target Target) string {
	span, rest := time.Duration(millis(t.last-t.first)), 1-max(target.OnTime, target.Complete)
	switch {
	case span < 24*time.Hour:
		return fmt.Sprintf("The sample covers %s, but rates and delays change through a day", display.About(span))
	case rest == 0:
		return "No sample can show that 100% is met"
	case float64(t.followed)*rest < leastTail:
		return fmt.Sprintf("%s events are too few to check a target of %s, which takes about %s",
			display.Count(t.followed), display.Percent(1-rest), display.Count(int64(math.Round(leastTail/rest))))
	}
	return ""
}

func (t *traffic) warn(a *Advice) {
	warn := func(format string, args ...any) { a.Warnings = append(a.Warnings, fmt.Sprintf(format, args...)) }
	if doubt := t.doubt(a.Target); doubt != "" {
		warn("%s. So outOfOrderness and allowedLateness are not lowered, and may need to be higher.", doubt)
	}
	if r := a.Recommended; r.OnTime < a.Target.OnTime-slack || r.TooLate > 1-a.Target.Complete+slack {
		warn("The target is not met by any setting below watermark.maxAge.")
	}
	if a.ArrivalDelay.Max == 0 {
		warn("No event arrived after its own time. If producers set the Kafka timestamp to the event time, the real delays are hidden: set fields.arrivalTime, or the topic's message.timestamp.type to LogAppendTime.")
	}
	if time.Duration(a.ArrivalDelay.P50) > max(a.To.Sub(a.From), time.Minute) {
		warn("Most events are older than the sample is long, as after a bulk load. If so, these are not the delays of live traffic: set fields.arrivalTime.")
	}
	if unused := t.records - t.valid; t.lastInvalid != "" && 20*unused > t.records {
		warn("%s of the records are invalid or filtered, and are left out. The last invalid one: %s.", display.Percent(float64(unused)/float64(t.records)), t.lastInvalid)
	}
	spec := t.Config.Pipeline()
	if have := spec.Storage.Size.Value() * int64(*spec.Replicas); a.Recommended.DiskBytes > have {
		warn("The state needs %s of disk, but storage.size times replicas is %s.", display.Bytes(float64(a.Recommended.DiskBytes)), display.Bytes(float64(have)))
	}
}
