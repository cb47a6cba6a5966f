// Package swipes is the simulation's fraud workload: a generator, and a model that shares no code with the engine.
//
// Cards move along the equator, where a distance is a difference of longitudes, and fast enough to get somewhere in
// seconds. Each record has its position as a correlation header, so every row says which record it answers.
package swipes

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/source"
	"tidemark.dev/tidemark/test/sim"
	"tidemark.dev/tidemark/test/sim/oracle"
)

type card struct {
	id      string
	swipes  []*swipe
	records []*record
}

// transaction is what gets one decision. Its ID is unique only on its card.
type transaction struct {
	id      string
	card    *card
	records []*record
}

func (t *transaction) key() string { return t.card.id + " " + t.id }

// swipe is one content of a transaction. A conflict is a second one, at the same time in another place.
type swipe struct {
	*transaction
	time      int64
	longitude float64
}

type record = oracle.Record[swipe]

// rules are the settings. The lateness is in milliseconds.
type rules struct {
	mph, miles int32
	lateness   int64
}

const (
	minute      = 60_000
	correlation = "correlation-id"
)

type model struct {
	oracle.Base[swipe, *decision]
	// rules holds every version of the settings. The last is current.
	rules        []rules
	cards        map[string]*card
	transactions []*transaction
}

// New implements sim.NewWorkload.
func New(random *rand.Rand, history *sim.History) sim.Workload {
	m := &model{cards: map[string]*card{}}
	m.Base = oracle.New[swipe, *decision](random, history, 500*random.Int64N(3), m.closes)
	m.Edit()
	return m
}

// Edit chooses among latenesses that end a minute at the start of a run or in its middle, and one that spares all but a backlog.
func (m *model) Edit() {
	m.rules = append(m.rules, rules{
		mph: 50_000 * (1 + m.Random.Int32N(2)), miles: 50 * m.Random.Int32N(3), lateness: []int64{0, 4000, 64_000, 10 * minute}[m.Random.IntN(4)],
	})
}

// Reshape leaves the rules alone, since only the paths of the two IDs are fixed.
func (m *model) Reshape() {}

func (m *model) Specify(shared v1alpha1.PipelineSpec, config *control.Config) {
	r := m.rules[len(m.rules)-1]
	config.Fraud = &v1alpha1.FraudPipelineSpec{
		PipelineSpec: m.WithWatermark(shared), AllowedLateness: oracle.Duration(r.lateness), CorrelationHeaders: []string{correlation}, KeepRawInvalid: true,
		Fields:           v1alpha1.FraudFields{EventID: "id", CardID: "card", EventTime: "time", Latitude: "lat", Longitude: "lon"},
		ImpossibleTravel: v1alpha1.ImpossibleTravel{MaxSpeedMPH: r.mph, MinDistanceMiles: r.miles},
	}
}

// Horizon is long past, because no decision waits for a watermark.
func (m *model) Horizon() int64 { return 0 }

func (m *model) Generate(at *sim.Record) []byte {
	r := m.Add(at)
	at.Headers = []source.Header{{Key: "pin", Value: []byte("private")}, {Key: correlation, Value: []byte(r.String())}}
	c := m.cardFor(r)
	switch kind := m.Random.IntN(20); {
	case at.Closing:
		r.Event = m.newSwipe(c, at.Timestamp)
	case m.History.Bulky && kind < 16:
		return r.Bulky()
	case kind == 0:
		return nil
	case kind == 1:
		// An invalid record must not use up the ID of the card's next swipe.
		r.Invalid = true
		return (&swipe{&transaction{id: c.nextID(), card: c}, at.Timestamp, 181}).encode()
	case kind < 8 && len(c.swipes) > 0:
		r.Event = m.Recent(c.swipes)
		if kind < 4 {
			r.Event = &swipe{r.Event.transaction, r.Event.time, r.Event.longitude + 1}
		}
	case kind == 8:
		r.Event = m.newSwipe(c, m.steadied(r, at.Timestamp-m.Random.Int64N(2*minute)))
	case kind == 9 && len(c.swipes) > 0:
		r.Event = m.newSwipe(c, m.steadied(r, m.Recent(c.swipes).time))
	}
	// Whether a very late retry is a duplicate or too late depends on where frames end.
	if s := r.Event; s == nil || m.History.Steady && len(s.records) > 0 && m.MayBeLate(r, s.time) {
		r.Event = m.newSwipe(c, m.EventTime(r))
	}
	s := r.Event
	s.records, c.records = append(s.records, r), append(c.records, r)
	m.Advance(r, s.time)
	return s.encode()
}

func (m *model) steadied(r *record, eventTime int64) int64 {
	if m.Uncertain(r, eventTime) {
		return r.Timestamp
	}
	return eventTime
}

// cardFor picks a card that keeps to the record's partition, or one that turns up in any.
func (m *model) cardFor(r *record) *card {
	id := fmt.Sprint(r.Topic, r.Partition, "-", m.Random.IntN(2))
	if m.Random.IntN(3) == 0 && !m.History.Steady {
		id = "roaming"
	}
	if m.cards[id] == nil {
		m.cards[id] = &card{id: id}
	}
	return m.cards[id]
}

func (c *card) nextID() string { return fmt.Sprint("t", len(c.swipes)) }

func (m *model) newSwipe(c *card, at int64) *swipe {
	s := &swipe{&transaction{id: c.nextID(), card: c}, at, float64(m.Random.IntN(6)) / 2}
	c.swipes, m.transactions = append(c.swipes, s), append(m.transactions, s.transaction)
	return s
}

func (s *swipe) encode() []byte {
	return fmt.Appendf(nil, `{"id":%q,"card":%q,"time":%q,"lat":0,"lon":%g}`, s.id, s.card.id, time.UnixMilli(s.time).UTC().Format(time.RFC3339Nano), s.longitude)
}

func (m *model) closes(eventTime int64) int64 {
	return eventTime - eventTime%minute + minute + slices.MinFunc(m.rules, func(a, b rules) int { return int(a.lateness - b.lateness) }).lateness
}

// forbids reports whether a card cannot have made both swipes. Distances are in thousandths of a mile.
func (r rules) forbids(a, b *swipe) bool {
	miles := math.Round(math.Abs(a.longitude-b.longitude)*math.Pi/180*3958.8*1000) / 1000
	return miles >= float64(r.miles) && miles > float64(r.mph)*math.Abs(float64(a.time-b.time))/3_600_000
}
