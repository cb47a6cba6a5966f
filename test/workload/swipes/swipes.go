// Package swipes generates card swipes whose decisions are known by construction, and checks a pipeline's output
// against them. It shares no code with the runtime.
//
// The truth holds for 600 mph, a least distance of 50 miles, 24 hours of allowed lateness, and these fields:
//
//	{"transaction_id":"…","card_id":"c1","timestamp":"…","lat":40.7,"lon":-74.0,"amount":12.34,"received_at":"…"}
//
// A card stays in its home city, but some swipes happen on another continent within an hour of its last honest one.
// Exactly those are to be declined. All of a card's records are in one partition, so the truth holds in whatever
// order the partitions are read.
package swipes

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

var cities = [][2]float64{{40.71, -74.01}, {51.51, -0.13}, {35.68, 139.69}, {-33.87, 151.21}, {-23.55, -46.63}, {19.08, 72.88}}

// Options describes a stream. Equal options and arrivals give equal bytes.
type Options struct {
	Seed  uint64
	Cards int
	// Partitions defaults to 4.
	Partitions int
	// Of a thousand records, so many repeat a recent swipe, are up to 8 hours late, are 27 to 60 hours late, and are invalid.
	Retries, Late, Overdue, Invalid int
}

// Messy returns options with some of every kind of record.
func Messy(cards int) Options {
	return Options{Seed: 1, Cards: cards, Retries: 30, Late: 20, Overdue: 5, Invalid: 5}
}

// Truth is what a stream holds.
type Truth struct {
	Records int `json:"records"`
	// Swipes counts the valid ones, each once, and Digest is the sum of the hashes of their IDs.
	Swipes  int    `json:"swipes"`
	Digest  uint64 `json:"digest"`
	Invalid int    `json:"invalid"`
	// Overdue holds the IDs that were sent more than the allowed lateness late. Only these may be too late.
	Overdue map[string]bool `json:"overdue"`
	// Declined holds the IDs to decline.
	Declined map[string]bool `json:"-"`
}

func hash(id string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(id))
	return h.Sum64()
}

// Record is one source record.
type Record struct {
	Partition   int
	Transaction string
	// Line is the JSON text, without a line break.
	Line []byte
}

type swipe struct {
	id       string
	card     int
	at       time.Time
	lat, lon float64
	cents    int64
}

// Generator makes records and keeps their truth.
type Generator struct {
	Truth
	options Options
	// mess has a stream of its own, so that a tidy input is the same with any set of faults to choose from.
	random, mess *rand.Rand
	// honest has the time of each card's latest swipe at home.
	honest []time.Time
	recent []swipe
}

// NewGenerator returns a generator that has made nothing yet.
func NewGenerator(o Options) *Generator {
	o.Partitions = cmp.Or(o.Partitions, 4)
	return &Generator{
		Truth:   Truth{Overdue: map[string]bool{}, Declined: map[string]bool{}},
		options: o, random: rand.New(rand.NewPCG(o.Seed, 0)), mess: rand.New(rand.NewPCG(o.Seed, 1)), honest: make([]time.Time, max(1, o.Cards)),
	}
}

// Partitions returns how many partitions the records fill.
func (g *Generator) Partitions() int { return g.options.Partitions }

// Next returns a record that arrives at a time, which never decreases.
func (g *Generator) Next(arrival time.Time) Record {
	const remembered = 100
	g.Records++
	now, roll, o := arrival.Truncate(time.Millisecond), g.mess.IntN(1000), &g.options
	// drawn tries the kinds of record in turn, each for its share.
	drawn := func(share int) bool {
		roll -= share
		return roll < 0
	}
	if drawn(o.Retries) && len(g.recent) > 0 {
		if s := g.recent[g.mess.IntN(len(g.recent))]; now.Sub(s.at) < 12*time.Hour {
			return g.record(s, now)
		}
	}
	s := swipe{card: g.random.IntN(len(g.honest)), id: g.uuid(), at: now}
	city, invalid := s.card%len(cities), false
	switch {
	case drawn(o.Late):
		s.at = now.Add(-g.between(0, 8*time.Hour))
	case drawn(o.Overdue):
		s.at, g.Overdue[s.id] = now.Add(-g.between(27*time.Hour, 60*time.Hour)), true
	case drawn(o.Invalid):
		invalid = true
	case now.Sub(g.honest[s.card]) < time.Hour && g.random.IntN(200) == 0:
		city, g.Declined[s.id] = (city+1+g.random.IntN(len(cities)-1))%len(cities), true
	default:
		g.honest[s.card] = now
	}
	s.lat, s.lon, s.cents = cities[city][0]+g.random.Float64()/10, cities[city][1]+g.random.Float64()/10, 99+g.random.Int64N(20_000)
	if invalid {
		g.Invalid++
		s.lat += 180
		return g.record(s, now)
	}
	g.Swipes, g.Digest = g.Swipes+1, g.Digest+hash(s.id)
	if len(g.recent) == remembered {
		g.recent = g.recent[1:]
	}
	g.recent = append(g.recent, s)
	return g.record(s, now)
}

func (g *Generator) between(low, high time.Duration) time.Duration {
	return (low + time.Duration(g.mess.Int64N(int64(high-low)))).Truncate(time.Millisecond)
}

func (g *Generator) uuid() string {
	a, b := g.random.Uint64(), g.random.Uint64()
	return fmt.Sprintf("%08x-%04x-4%03x-%04x-%012x", a>>32, a>>16&0xffff, a&0xfff, 0x8000|b>>48&0x3fff, b&(1<<48-1))
}

func (g *Generator) record(s swipe, arrival time.Time) Record {
	const layout = "2006-01-02T15:04:05.000Z"
	line := fmt.Appendf(nil, `{"transaction_id":"%s","card_id":"c%d","timestamp":"%s","lat":%.4f,"lon":%.4f,"amount":%d.%02d,"received_at":"%s"}`,
		s.id, s.card, s.at.UTC().Format(layout), s.lat, s.lon, s.cents/100, s.cents%100, arrival.UTC().Format(layout))
	return Record{Partition: s.card % g.options.Partitions, Transaction: s.id, Line: line}
}

// arrival is when one of count records arrives, if they do so evenly in [from, from+span).
func arrival(i, count int, from time.Time, span time.Duration) time.Time {
	return from.Add(time.Duration(float64(span) * float64(i) / float64(count)))
}

// Correlation is the header that holds a Kafka record's transaction ID.
const Correlation = "correlation-id"

// ForKafka returns records that arrive evenly in [from, from+span). Each has the header Correlation, and another
// that a pipeline must not pass on.
func (g *Generator) ForKafka(topic string, count int, from time.Time, span time.Duration) []*kgo.Record {
	records := make([]*kgo.Record, count)
	for i := range records {
		r := g.Next(arrival(i, count, from, span))
		records[i] = &kgo.Record{Topic: topic, Partition: int32(r.Partition), Value: r.Line, Headers: []kgo.RecordHeader{
			{Key: "terminal-pin", Value: []byte("private")}, {Key: Correlation, Value: []byte(r.Transaction)},
		}}
	}
	return records
}
