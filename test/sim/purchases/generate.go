// Package purchases is the simulation's revenue workload: a generator, and a model that shares no code with the engine.
//
// Each distinct purchase costs another power of two, in billionths. A sum therefore spells out which purchases
// are in it, and one that is counted twice leaves fewer bits than the event count.
package purchases

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/test/sim"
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

// record is a source record. It is a tombstone, invalid, or a copy of a purchase.
type record struct {
	*sim.Record
	invalid  bool
	purchase *purchase
	// newest is the highest event time that had moved its partition's watermark before it.
	newest int64
}

type place struct {
	topic     string
	partition int
}

// rules are the settings, in milliseconds.
type rules struct {
	window, lateness, retention int64
	dimensions                  []string
}

const (
	// longRetention outlasts every run and its backlog. A retention of 0 stands for the default.
	longRetention = 24 * 3_600_000
	longestWindow = 3_000
	mostLateness  = 3_000
)

type model struct {
	random  *rand.Rand
	history *sim.History
	// rules holds every version of the settings. The last is current.
	rules          []rules
	outOfOrderness int64
	reshaped       bool

	records   []*record
	purchases []*purchase
	newest    map[place]int64
	// latest is the highest event time of any purchase but the closing ones.
	latest int64

	sinks [2]ledger
	// published holds the content of each revision of each result, in any sink.
	published map[revisionOf]string
}

// New implements sim.NewWorkload.
func New(random *rand.Rand, history *sim.History) sim.Workload {
	m := &model{random: random, history: history, newest: map[place]int64{}, published: map[revisionOf]string{}}
	m.outOfOrderness = 500 * random.Int64N(3)
	m.rules = []rules{m.withSettings(m.withShape(rules{}))}
	return m
}

func (m *model) current() rules { return m.rules[len(m.rules)-1] }

func (m *model) withShape(r rules) rules {
	r.window = 1000 * (1 + m.random.Int64N(longestWindow/1000))
	r.dimensions = [][]string{nil, {"country"}, {"country", "shop"}}[m.random.IntN(3)]
	return r
}

func (m *model) withSettings(r rules) rules {
	r.lateness, r.retention = 500*m.random.Int64N(mostLateness/500+1), 0
	// Whether a very late retry is a duplicate or too late depends on where frames end, unless no ID is forgotten.
	if m.random.IntN(2) == 0 || m.history.Steady {
		r.retention = longRetention
	}
	return r
}

func (m *model) Edit() { m.rules = append(m.rules, m.withSettings(m.current())) }

func (m *model) Reshape() { m.rules, m.reshaped = append(m.rules, m.withShape(m.current())), true }

func (m *model) Specify(shared v1alpha1.PipelineSpec, config *control.Config) {
	duration := func(millis int64) metav1.Duration {
		return metav1.Duration{Duration: time.Duration(millis) * time.Millisecond}
	}
	r := m.current()
	shared.Watermark.OutOfOrderness = duration(m.outOfOrderness)
	shared.Watermark.MaxFutureSkew, shared.Watermark.MaxAge = duration(60_000), duration(longRetention)
	spec := &v1alpha1.RevenuePipelineSpec{
		PipelineSpec:   shared,
		Fields:         v1alpha1.RevenueFields{EventID: "id", EventTime: "time", Amount: "amount", UserID: "user", Dimensions: map[string]string{}},
		Window:         v1alpha1.Window{Size: duration(r.window), AllowedLateness: duration(r.lateness)},
		KeepRawInvalid: true,
	}
	for _, name := range r.dimensions {
		spec.Fields.Dimensions[name] = name
	}
	if r.retention > 0 {
		spec.Deduplication.Retention = new(duration(r.retention))
	}
	config.Revenue = spec
}

func (m *model) Horizon() int64 {
	return m.latest + m.current().window + m.current().lateness + m.outOfOrderness
}

func (m *model) Generate(at *sim.Record) []byte {
	where := place{at.Topic, at.Partition}
	r := &record{Record: at, newest: m.newest[where]}
	m.records = append(m.records, r)
	switch kind := m.random.IntN(20); {
	case at.Closing:
		r.purchase = m.newPurchase(at.Timestamp)
	case m.history.Bulky && kind < 16:
		r.invalid = true
		return []byte(strings.Repeat("x", sim.BulkyBytes))
	case kind == 0:
		return nil
	case kind == 1:
		// An invalid record must not use up the ID of the next purchase.
		r.invalid = true
		id := fmt.Sprint("e", len(m.purchases))
		return [][]byte{[]byte("{"), fmt.Appendf(nil, `{"id":%q}`, id), (&purchase{id: id, time: at.Timestamp + 3_600_000}).encode()}[m.random.IntN(3)]
	case kind < 8 && len(m.purchases) > 0:
		r.purchase = m.retry(where, kind < 4)
	}
	if r.purchase == nil || m.history.Steady && m.history.Partitions > 1 && m.mayBeLate(r, r.purchase.time) {
		r.purchase = m.newPurchase(m.eventTime(r))
	}
	p := r.purchase
	p.records = append(p.records, r)
	m.newest[where] = max(r.newest, min(p.time, at.Timestamp))
	if !at.Closing {
		m.latest = max(m.latest, p.time)
	}
	return p.encode()
}

func (m *model) eventTime(r *record) int64 {
	at := r.Timestamp - m.random.Int64N(300)
	switch m.random.IntN(8) {
	case 0:
		at += m.random.Int64N(1500)
	case 1, 2:
		at -= m.random.Int64N(7000)
	}
	if m.history.Steady && m.history.Partitions > 1 && m.mayBeLate(r, at) {
		return r.Timestamp // With several partitions, the verdict would depend on which is read first.
	}
	return at
}

func (m *model) newPurchase(at int64) *purchase {
	p := &purchase{
		id: fmt.Sprint("e", len(m.purchases)), time: at, amount: 1 << len(m.purchases),
		fields: map[string]string{"country": []string{"DE", "FR"}[m.random.IntN(2)], "shop": []string{"web", "app"}[m.random.IntN(2)]},
	}
	p.rivals = new(p.amount)
	m.purchases = append(m.purchases, p)
	return p
}

// retry returns an earlier purchase, or a rival of one, or nil if that would leave open which of them wins.
func (m *model) retry(where place, differs bool) *purchase {
	earlier := m.purchases[len(m.purchases)-1-m.random.IntN(min(len(m.purchases), 8))]
	if m.history.MayFork || m.history.Steady {
		first := earlier.records[0]
		isRival := *earlier.rivals&(earlier.amount-1) != 0
		late := m.history.Steady && m.history.Partitions > 1 && differs && m.mayBeLate(&record{Record: first.Record, newest: m.newest[where]}, earlier.time)
		if isRival || late || differs && where != (place{first.Topic, first.Partition}) {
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

// mayBeLate reports whether, under any version of the rules, a watermark may close an event's window before a record is read.
func (m *model) mayBeLate(r *record, eventTime int64) bool {
	return slices.ContainsFunc(m.rules, func(rules rules) bool {
		end := eventTime - eventTime%rules.window + rules.window
		return end+rules.lateness <= max(r.newest, r.Overtaken)-m.outOfOrderness
	})
}
