// Package purchases is the simulation's revenue workload: a generator, and a model that shares no code with the engine.
//
// Each distinct purchase costs another power of two, in billionths. A sum therefore spells out which purchases
// are in it, and one that is counted twice leaves fewer bits than the event count.
package purchases

import (
	"fmt"
	"math"
	"math/rand/v2"
	"time"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/test/sim"
	"tidemark.dev/tidemark/test/sim/oracle"
)

// set holds purchases by their amounts.
type set = uint64

// purchase is one content of an event. A conflict is a second purchase with the same ID and time.
type purchase struct {
	id     string
	time   int64
	amount set
	fields map[string]string
	// rivals are all the purchases with its ID.
	rivals  *set
	records []*record
}

type record = oracle.Record[purchase]

// rules are the settings, in milliseconds. A retention of 0 stands for the default.
type rules struct {
	window, lateness, retention int64
	dimensions                  []string
}

const (
	longestWindow = 3_000
	mostLateness  = 3_000
)

type model struct {
	oracle.Base[purchase, *result]
	// rules holds every version of the settings. The last is current.
	rules     []rules
	purchases []*purchase
	// latest is the highest event time of any purchase but the closing ones.
	latest int64
	// tallies holds each sink's, by their keys.
	tallies [2]map[string]tally
}

// New implements sim.NewWorkload.
func New(random *rand.Rand, history *sim.History) sim.Workload {
	m := &model{tallies: [2]map[string]tally{{}, {}}}
	m.Base = oracle.New[purchase, *result](random, history, 500*random.Int64N(3), m.closes)
	m.rules = []rules{m.withSettings(m.withShape(rules{}))}
	return m
}

func (m *model) current() rules { return m.rules[len(m.rules)-1] }

func (m *model) withShape(r rules) rules {
	r.window = 1000 * (1 + m.Random.Int64N(longestWindow/1000))
	r.dimensions = [][]string{nil, {"country"}, {"country", "shop"}}[m.Random.IntN(3)]
	return r
}

func (m *model) withSettings(r rules) rules {
	r.lateness, r.retention = 500*m.Random.Int64N(mostLateness/500+1), 0
	// Whether a very late retry is a duplicate or too late depends on where frames end, unless no ID is forgotten.
	if m.Random.IntN(2) == 0 || m.History.Steady {
		r.retention = oracle.Forever
	}
	return r
}

func (m *model) Edit() { m.rules = append(m.rules, m.withSettings(m.current())) }

func (m *model) Reshape() { m.rules, m.Rekeyed = append(m.rules, m.withShape(m.current())), true }

func (m *model) Specify(shared v1alpha1.PipelineSpec, config *control.Config) {
	r := m.current()
	spec := &v1alpha1.RevenuePipelineSpec{
		PipelineSpec:   m.WithWatermark(shared),
		Fields:         v1alpha1.RevenueFields{EventID: "id", EventTime: "time", Amount: "amount", UserID: "user", Dimensions: map[string]string{}},
		Window:         v1alpha1.Window{Size: oracle.Duration(r.window), AllowedLateness: oracle.Duration(r.lateness)},
		KeepRawInvalid: true,
	}
	for _, name := range r.dimensions {
		spec.Fields.Dimensions[name] = name
	}
	if r.retention > 0 {
		spec.Deduplication.Retention = new(oracle.Duration(r.retention))
	}
	config.Revenue = spec
}

func (m *model) Horizon() int64 {
	return m.latest + m.current().window + m.current().lateness + m.OutOfOrderness
}

func (m *model) Generate(at *sim.Record) []byte {
	r := m.Add(at)
	switch kind := m.Random.IntN(20); {
	case at.Closing:
		r.Event = m.newPurchase(at.Timestamp)
	case m.History.Bulky && kind < 16:
		return r.Bulky()
	case kind == 0:
		return nil
	case kind == 1:
		// An invalid record must not use up the ID of the next purchase.
		r.Invalid = true
		id := fmt.Sprint("e", len(m.purchases))
		return [][]byte{[]byte("{"), fmt.Appendf(nil, `{"id":%q}`, id), (&purchase{id: id, time: at.Timestamp + 3_600_000}).encode()}[m.Random.IntN(3)]
	case kind < 8 && len(m.purchases) > 0:
		r.Event = m.retry(r, kind < 4)
	}
	if r.Event == nil || m.Uncertain(r, r.Event.time) {
		r.Event = m.newPurchase(m.EventTime(r))
	}
	p := r.Event
	p.records = append(p.records, r)
	m.Advance(r, p.time)
	if !at.Closing {
		m.latest = max(m.latest, p.time)
	}
	return p.encode()
}

func (m *model) newPurchase(at int64) *purchase {
	p := &purchase{
		id: fmt.Sprint("e", len(m.purchases)), time: at, amount: 1 << len(m.purchases),
		fields: map[string]string{"country": []string{"DE", "FR"}[m.Random.IntN(2)], "shop": []string{"web", "app"}[m.Random.IntN(2)]},
	}
	p.rivals = new(p.amount)
	m.purchases = append(m.purchases, p)
	return p
}

// retry returns an earlier purchase, or a rival of one, or nil if that would leave open which of them wins.
func (m *model) retry(r *record, differs bool) *purchase {
	earlier := m.Recent(m.purchases)
	if m.History.MayFork || m.History.Steady {
		first := earlier.records[0]
		isRival := *earlier.rivals&(earlier.amount-1) != 0
		if isRival || differs && (r.Place() != first.Place() || m.Uncertain(&record{Record: first.Record, Newest: r.Newest}, earlier.time)) {
			return nil
		}
	}
	if !differs {
		return earlier
	}
	p := m.newPurchase(earlier.time)
	p.id, p.rivals = earlier.id, earlier.rivals
	*p.rivals |= p.amount
	return p
}

func (p *purchase) encode() []byte {
	return fmt.Appendf(nil, `{"id":%q,"time":%q,"amount":"%d.%09d","country":%q,"shop":%q}`,
		p.id, time.UnixMilli(p.time).UTC().Format(time.RFC3339Nano), p.amount/1e9, p.amount%1e9, p.fields["country"], p.fields["shop"])
}

func (m *model) closes(eventTime int64) int64 {
	least := int64(math.MaxInt64)
	for _, r := range m.rules {
		least = min(least, eventTime-eventTime%r.window+r.window+r.lateness)
	}
	return least
}
