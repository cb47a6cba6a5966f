// Package workload generates messy purchases whose hourly revenue is known by
// construction, and checks a pipeline's output against that truth. It shares no
// code with the runtime, so the two cannot be wrong in the same way.
//
// The truth holds for a pipeline with one-hour windows by country, 24 hours of
// allowed lateness, a future skew of under two days, and these fields:
//
//	{"event_id":"…","event_time":"…","user_id":"u1","amount":12.34,"country":"US","platform":"ios","received_at":"…"}
//
// Options can give them other shapes. Of the records, 3% are retries, which land in any partition, and 2% are up to
// eight hours late. Conflicting reuses of an ID, overdue events (27 to 60 hours
// late), events from the future and malformed lines are 0.01% each.
package workload

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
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
	// Retries is the percentage of the records that are retries, at most 90. Default: 3.
	Retries int
	// Countries, if set, is a number of made-up countries, all equally frequent. Default: 20 real ones, skewed.
	Countries int
	// TextIDs gives IDs such as ord_3w5e11264sgsf_1y2p0ij32e8e7 in place of UUIDs.
	TextIDs bool
	// Nested makes records of about 500 bytes, with the amount at order.amount and the country at context.geo.country.
	Nested bool
}

func (o Options) withDefaults() (Options, error) {
	if o.Records < 1 || o.Partitions < 0 || o.Span < 0 {
		return o, fmt.Errorf("records (%d), partitions (%d) and span (%v) must be positive", o.Records, o.Partitions, o.Span)
	}
	if o.Retries < 0 || o.Retries > 90 || o.Countries < 0 {
		return o, fmt.Errorf("retries (%d) must be from 0 to 90, and countries (%d) positive", o.Retries, o.Countries)
	}
	o.Partitions, o.Retries = cmp.Or(o.Partitions, 4), cmp.Or(o.Retries, 3)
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

// Marker returns a purchase of no value, which moves the watermark and gets a row but changes no revenue.
func Marker(id, country string, partition int, at time.Time) Record {
	return purchase{id: id, country: country, platform: platforms[0], at: at, partition: partition}.record(at)
}

const stamp = "2006-01-02T15:04:05.000Z"

func (p purchase) nestedRecord(arrival time.Time) Record {
	line := fmt.Appendf(nil, `{"event_id":"%s","type":"purchase.completed","event_time":"%s","user_id":"u%d",`+
		`"order":{"items":[{"sku":"sku-%d","name":"Gem pack \"large\"","quantity":1},{"sku":"sku-%d","name":"Season pass","quantity":2}],`+
		`"amount":%d.%02d,"coupon":null,"gift":false},"context":{"app":{"name":"shop","version":"7.%d.0"},`+
		`"device":{"platform":"%s","model":"model-%d"},"geo":{"city":"city-%d","country":"%s"},"locale":"en-US"},"received_at":"%s"}`,
		p.id, p.at.Format(stamp), p.user, p.user%9973, p.user%997, p.cents/100, p.cents%100, p.user%40,
		p.platform, p.user%300, p.user%5000, p.country, arrival.Format(stamp))
	return Record{Partition: p.partition, Arrival: arrival, Line: line}
}

func (p purchase) record(arrival time.Time) Record {
	line := fmt.Appendf(nil, `{"event_id":"%s","event_time":"%s","user_id":"u%d","amount":%d.%02d,"country":"%s","platform":"%s","received_at":"%s"}`,
		p.id, p.at.Format(stamp), p.user, p.cents/100, p.cents%100, p.country, p.platform, arrival.Format(stamp))
	return Record{Partition: p.partition, Arrival: arrival, Line: line}
}

// generator draws from one random stream, so reordering any draw changes the data of every seed.
type generator struct {
	Options
	rng    *rand.Rand
	rank   *rand.Zipf
	record func(purchase, time.Time) Record
	truth  Truth
	recent []purchase // a ring of the purchases that may be sent again
	oldest int
}

func newGenerator(o Options) *generator {
	rng := rand.New(rand.NewPCG(o.Seed, 0))
	// Retries reach back over at most a third of the span, and at most ten hours.
	reach := min(1.0/3, float64(10*time.Hour)/float64(o.Span))
	record := purchase.record
	if o.Nested {
		record = purchase.nestedRecord
	}
	return &generator{
		Options: o,
		record:  record,
		rng:     rng,
		rank:    rand.NewZipf(rng, 1.3, 1, uint64(len(countries)-1)),
		truth:   Truth{Records: o.Records, Overdue: map[string]bool{}, Cents: map[string]int64{}},
		recent:  make([]purchase, 0, max(1, int(float64(o.Records)*reach))),
	}
}

func (g *generator) next(now time.Time) Record {
	roll := g.rng.IntN(10_000) - 100*g.Retries
	p := purchase{
		id: g.id(), at: now.Add(-g.between(0, 20*time.Second)), user: g.rng.IntN(5_000_000),
		cents: 99 + g.rng.Int64N(20_000), country: g.country(),
		platform: platforms[g.rng.IntN(2)], partition: g.rng.IntN(g.Partitions),
	}
	switch {
	case roll < 0 && len(g.recent) > 0:
		g.truth.Duplicates++
		retry := g.recall()
		retry.partition = p.partition
		return g.record(retry, now)
	case roll == 0 && len(g.recent) > 0:
		g.truth.Conflicts++
		// It stays in the original's partition, so that the original is always seen first.
		conflict := g.recall()
		if g.rng.IntN(2) == 0 {
			conflict.cents += 1 + g.rng.Int64N(1_000_000)
		} else {
			conflict.at = now.Add(time.Millisecond)
		}
		return g.record(conflict, now)
	case roll == 1:
		g.truth.Invalid++
		p.at = now.Add(g.between(48*time.Hour, 240*time.Hour))
		return g.record(p, now)
	case roll == 2:
		g.truth.Invalid++
		return Record{Partition: p.partition, Arrival: now, Line: fmt.Appendf(nil, `{"event_id":"%s","event_time":`, p.id)}
	case roll == 3:
		p.at = now.Add(-g.between(27*time.Hour, 60*time.Hour))
		g.truth.Overdue[p.id] = true
	case roll < 204:
		p.at = now.Add(-g.between(time.Minute, 8*time.Hour))
	}
	g.truth.Unique++
	g.truth.Cents[Key(p.at, p.country)] += p.cents
	if !g.truth.Overdue[p.id] {
		g.remember(p)
	}
	return g.record(p, now)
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

func (g *generator) country() string {
	if g.Countries > 0 {
		return "C" + strconv.Itoa(g.rng.IntN(g.Countries))
	}
	return countries[g.rank.Uint64()]
}

func (g *generator) id() string {
	a, b := g.rng.Uint64(), g.rng.Uint64()
	if g.TextIDs {
		return "ord_" + strconv.FormatUint(a, 36) + "_" + strconv.FormatUint(b, 36)
	}
	return fmt.Sprintf("%08x-%04x-4%03x-%04x-%012x", a>>32, a>>16&0xffff, a&0xfff, 0x8000|b>>48&0x3fff, b&(1<<48-1))
}
