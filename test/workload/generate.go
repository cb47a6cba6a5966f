// Package workload generates messy purchases whose hourly revenue is known by
// construction, and checks a pipeline's output against that truth. It shares no
// code with the runtime, so the two cannot be wrong in the same way.
//
// The truth holds for a pipeline with one-hour windows by country, 24 hours of
// allowed lateness, a future skew of under two days, and these fields:
//
//	{"event_id":"…","event_time":"…","user_id":"u1","amount":12.34,"country":"US","platform":"ios","received_at":"…"}
//
// Of the records, 3% are retries, which land in any partition, and 2% are up to
// eight hours late. Conflicting reuses of an ID, overdue events (27 to 60 hours
// late), events from the future and malformed lines are 0.01% each.
package workload

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"
)

// The window and lateness that the truth assumes.
const (
	Window          = time.Hour
	AllowedLateness = 24 * time.Hour
)

// Options describes an input. Equal options give equal bytes.
type Options struct {
	// Records is the number of records.
	Records int
	Seed    uint64
	// Partitions is the number of source partitions. Default: 4.
	Partitions int
	// Start is when the first record arrives. Default: 2026-09-24T00:00:00Z.
	Start time.Time
	// Span is the time over which the records arrive, evenly. Default: 30 hours.
	Span time.Duration
}

func (o Options) withDefaults() (Options, error) {
	if o.Records < 1 || o.Partitions < 0 || o.Span < 0 {
		return o, fmt.Errorf("records (%d), partitions (%d) and span (%v) must be positive", o.Records, o.Partitions, o.Span)
	}
	o.Partitions = cmp.Or(o.Partitions, 4)
	o.Span = cmp.Or(o.Span, 30*time.Hour)
	o.Start = cmp.Or(o.Start.UTC(), time.Date(2026, 9, 24, 0, 0, 0, 0, time.UTC))
	return o, nil
}

// Record is one source record.
type Record struct {
	Partition int
	// Arrival is when it reaches the log. It never decreases.
	Arrival time.Time
	// Line is the JSON text, without a line break. The receiver may keep it.
	Line []byte
}

// Truth is what an input holds, in whatever order its partitions are read.
type Truth struct {
	Records    int `json:"records"`
	Unique     int `json:"unique"` // counted or too late
	Duplicates int `json:"duplicates"`
	Conflicts  int `json:"conflicts"`
	Invalid    int `json:"invalid"`
	// Overdue holds the IDs sent more than AllowedLateness late. Only these may be too late.
	Overdue map[string]bool `json:"overdue"`
	// Cents holds the revenue by Key, overdue events included.
	Cents map[string]int64 `json:"cents"`
}

// Key names the window that holds the time at, for one country.
func Key(at time.Time, country string) string {
	return at.UTC().Truncate(Window).Format(time.RFC3339) + " " + country
}

// Generate hands the records to emit in order of arrival, and stops at its first error.
func Generate(o Options, emit func(Record) error) (Truth, error) {
	o, err := o.withDefaults()
	if err != nil {
		return Truth{}, err
	}
	g := newGenerator(o)
	for i := range o.Records {
		now := o.Start.Add(time.Duration(float64(o.Span) * float64(i) / float64(o.Records))).Truncate(time.Millisecond)
		if err := emit(g.next(now)); err != nil {
			return Truth{}, err
		}
	}
	return g.truth, nil
}

// Paced delays each call of emit so that arrival time passes speed times as fast
// as real time: at 3600, an hour of records takes a second. It fails once ctx ends.
func Paced(ctx context.Context, speed float64, emit func(Record) error) func(Record) error {
	var began, first time.Time
	return func(r Record) error {
		if began.IsZero() {
			began, first = time.Now(), r.Arrival
		}
		due := began.Add(time.Duration(float64(r.Arrival.Sub(first)) / speed))
		if wait := time.Until(due); wait > time.Millisecond {
			select {
			case <-ctx.Done():
			case <-time.After(wait):
			}
		}
		if err := ctx.Err(); err != nil {
			return err
		}
		return emit(r)
	}
}

var (
	countries = []string{"US", "JP", "DE", "GB", "BR", "IN", "FR", "KR", "CA", "AU", "MX", "ES", "IT", "NL", "SE", "PL", "TR", "ID", "TH", "ZA"}
	platforms = []string{"ios", "android"}
)

type purchase struct {
	id, country, platform string
	at                    time.Time
	user, partition       int
	cents                 int64
}

func (p purchase) record(arrival time.Time) Record {
	const stamp = "2006-01-02T15:04:05.000Z"
	line := fmt.Appendf(nil, `{"event_id":"%s","event_time":"%s","user_id":"u%d","amount":%d.%02d,"country":"%s","platform":"%s","received_at":"%s"}`,
		p.id, p.at.Format(stamp), p.user, p.cents/100, p.cents%100, p.country, p.platform, arrival.Format(stamp))
	return Record{Partition: p.partition, Arrival: arrival, Line: line}
}

// generator draws from one random stream, so reordering any draw changes the data of every seed.
type generator struct {
	rng        *rand.Rand
	country    *rand.Zipf
	partitions int
	truth      Truth
	recent     []purchase // a ring of the purchases that may be sent again
	oldest     int
}

func newGenerator(o Options) *generator {
	rng := rand.New(rand.NewPCG(o.Seed, 0))
	// Retries reach back over at most a third of the span, and at most ten hours.
	reach := min(1.0/3, float64(10*time.Hour)/float64(o.Span))
	return &generator{
		rng:        rng,
		country:    rand.NewZipf(rng, 1.3, 1, uint64(len(countries)-1)),
		partitions: o.Partitions,
		truth:      Truth{Records: o.Records, Overdue: map[string]bool{}, Cents: map[string]int64{}},
		recent:     make([]purchase, 0, max(1, int(float64(o.Records)*reach))),
	}
}

func (g *generator) next(now time.Time) Record {
	roll := g.rng.IntN(10_000)
	p := purchase{
		id: g.uuid(), at: now.Add(-g.between(0, 20*time.Second)), user: g.rng.IntN(5_000_000),
		cents: 99 + g.rng.Int64N(20_000), country: countries[g.country.Uint64()],
		platform: platforms[g.rng.IntN(2)], partition: g.rng.IntN(g.partitions),
	}
	switch {
	case roll < 300 && len(g.recent) > 0:
		g.truth.Duplicates++
		retry := g.recall()
		retry.partition = p.partition
		return retry.record(now)
	case roll == 300 && len(g.recent) > 0:
		g.truth.Conflicts++
		// It stays in the original's partition, so that the original is always seen first.
		conflict := g.recall()
		if g.rng.IntN(2) == 0 {
			conflict.cents += 1 + g.rng.Int64N(1_000_000)
		} else {
			conflict.at = now.Add(time.Millisecond)
		}
		return conflict.record(now)
	case roll == 301:
		g.truth.Invalid++
		p.at = now.Add(g.between(48*time.Hour, 240*time.Hour))
		return p.record(now)
	case roll == 302:
		g.truth.Invalid++
		return Record{Partition: p.partition, Arrival: now, Line: fmt.Appendf(nil, `{"event_id":"%s","event_time":`, p.id)}
	case roll == 303:
		p.at = now.Add(-g.between(27*time.Hour, 60*time.Hour))
		g.truth.Overdue[p.id] = true
	case roll < 504:
		p.at = now.Add(-g.between(time.Minute, 8*time.Hour))
	}
	g.truth.Unique++
	g.truth.Cents[Key(p.at, p.country)] += p.cents
	if !g.truth.Overdue[p.id] {
		g.remember(p)
	}
	return p.record(now)
}

func (g *generator) remember(p purchase) {
	if len(g.recent) < cap(g.recent) {
		g.recent = append(g.recent, p)
		return
	}
	g.recent[g.oldest], g.oldest = p, (g.oldest+1)%len(g.recent)
}

func (g *generator) recall() purchase { return g.recent[g.rng.IntN(len(g.recent))] }

func (g *generator) between(low, high time.Duration) time.Duration {
	return (low + time.Duration(g.rng.Int64N(int64(high-low)))).Truncate(time.Millisecond)
}

func (g *generator) uuid() string {
	a, b := g.rng.Uint64(), g.rng.Uint64()
	return fmt.Sprintf("%08x-%04x-4%03x-%04x-%012x", a>>32, a>>16&0xffff, a&0xfff, 0x8000|b>>48&0x3fff, b&(1<<48-1))
}
