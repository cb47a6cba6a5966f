package demo

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/demo/screen"
	"tidemark.dev/tidemark/runtime/fraud"
)

const (
	watchTitle = "Tidemark: a decision on each card swipe, by whether the card could be there"
	watchSpan  = 2 * time.Hour
	// watchLength is how many declines the picture has room for.
	watchLength = 10
	cardCount   = 600
	// A card is used at home every five minutes.
	swipeEvery = 5 * time.Minute / cardCount
)

// No two of these are within two hours' flight. A card's home is its number modulo theirs.
var cities = []struct {
	name     string
	lat, lon float64
}{{"New York", 40.7128, -74.006}, {"London", 51.5074, -0.1278}, {"Tokyo", 35.6762, 139.6503}, {"Sydney", -33.8688, 151.2093}, {"Mumbai", 19.076, 72.8777}}

type swipe struct {
	card, city      int
	stolen, decided bool
}

// watch tells the story of two hours in which copies of cards turn up on other continents.
type watch struct {
	stage
	// swipes holds the valid ones by their transaction IDs, and records counts retries and broken ones too.
	swipes  []swipe
	records int64

	decided int64
	// declines has a line for each, and reached is the time of the latest swipe with a decision.
	declines []string
	reached  time.Duration
}

// Fraud runs the demo of a FraudPipeline.
func Fraud(ctx context.Context, out io.Writer, length time.Duration) error {
	return newWatch(screen.New(out), yesterday(10)).run(ctx, length, script{
		title: watchTitle, what: "Swipes", how: "some twice, some from nowhere, some by thieves",
		kind: "FraudPipeline", source: "swipes", topics: []string{"swipe-decisions"},
		span: watchSpan, stopAt: 47 * time.Minute, moveAt: 55 * time.Minute,
	})
}

func newWatch(on *screen.Screen, opening time.Time) *watch {
	s, random := new(watch), rand.New(rand.NewPCG(1, 2))
	s.stage = newStage(s, on, opening)
	for n := range int(watchSpan / swipeEvery) {
		w, at := swipe{card: n % cardCount}, opening.Add(time.Duration(n)*swipeEvery)
		w.city = w.card % len(cities)
		if w.stolen = n == cardCount || n > cardCount && random.IntN(500) == 0; w.stolen {
			w.city = (w.city + 1 + (n-cardCount)/cardCount%(len(cities)-1)) % len(cities)
		}
		send := func(lat float64) {
			s.unsent = append(s.unsent, &kgo.Record{Partition: int32(w.card % partitions), Timestamp: at, Value: fmt.Appendf(nil,
				`{"transaction_id":"%d","card_id":"card-%d","timestamp":%q,"lat":%g,"lon":%g}`, n, w.card, at.Format(time.RFC3339Nano), lat, cities[w.city].lon)})
		}
		if random.IntN(500) == 0 {
			send(999)
		}
		for range 1 + random.IntN(30)/29 {
			send(cities[w.city].lat)
		}
		s.swipes = append(s.swipes, w)
	}
	s.records = int64(len(s.unsent))
	return s
}

// limit lets the clock go, a quarter of an hour at a time, a little ahead of the decisions.
func (s *watch) limit() time.Duration {
	return min(s.reached.Truncate(15*time.Minute)+30*time.Minute, watchSpan)
}

func (s *watch) receive(records []*kgo.Record) error {
	for _, record := range records {
		var row struct {
			ID       int       `json:"transaction_id,string"`
			Time     time.Time `json:"event_time"`
			Decision string    `json:"decision"`
			Evidence struct {
				Miles   float64 `json:"distance_miles"`
				Seconds float64 `json:"elapsed_seconds"`
				Speed   int64   `json:"speed_mph"`
			} `json:"evidence"`
		}
		if err := json.Unmarshal(record.Value, &row); err != nil {
			return fmt.Errorf("the decision %s: %w", record.Value, err)
		}
		if row.ID < 0 || row.ID >= len(s.swipes) || s.swipes[row.ID].decided || s.swipes[row.ID].stolen != (row.Decision == fraud.Decline) {
			return fmt.Errorf("the decision %s is wrong, or is not the first on its swipe", record.Value)
		}
		w, e := &s.swipes[row.ID], row.Evidence
		if w.decided, s.decided, s.reached = true, s.decided+1, max(s.reached, row.Time.Sub(s.opening)); !w.stolen {
			continue
		}
		card, at, here, home := "card-"+strconv.Itoa(w.card), row.Time.Format(clockFormat), cities[w.city].name, cities[w.card%len(cities)].name
		miles, minutes := grouped(int64(e.Miles)), e.Seconds/60
		s.screen.Log(fmt.Sprintf("%s  declined %s in %s: %s miles from %s in %.0fm", at, card, here, miles, home, minutes))
		s.declines = append(s.declines, fmt.Sprintf(declineFormat, at, card, here, home, miles, fmt.Sprintf("%.0f", minutes), grouped(e.Speed)))
	}
	return nil
}

const declineFormat = "%-5s  %-9s  %-11s  %-12s %7s %8s %9s"

func (s *watch) picture() []string {
	lines := append(s.heading(watchTitle, "no card travels faster than 600 mph"),
		s.screen.Paint(screen.Dim, fmt.Sprintf(declineFormat, "time", "card", "declined in", "last seen in", "miles", "minutes", "mph")))
	latest := make([]string, watchLength)
	copy(latest, s.declines[max(0, len(s.declines)-watchLength):])
	for _, line := range latest {
		lines = append(lines, s.screen.Paint(screen.Red, line))
	}
	declined := int64(len(s.declines))
	return append(lines, s.footing(s.figure(s.decided-declined, "approved"), s.figure(declined, "declined"),
		s.figure(s.counters.Duplicates, "retries"), s.figure(s.counters.Invalid, "invalid"))...)
}

func (s *watch) differences() []string {
	if s.decided == int64(len(s.swipes)) && s.counters.Records == s.records {
		return nil
	}
	return []string{fmt.Sprintf("%d of %d records have been read, and %d of %d swipes decided", s.counters.Records, s.records, s.decided, len(s.swipes))}
}

func (s *watch) verdict() []string {
	return []string{"", s.screen.Paint(screen.Green,
		fmt.Sprintf("Exact: each of %s swipes has one decision, and the %d stolen are declined.", grouped(s.decided), len(s.declines)))}
}
