// Package posts is the simulation's trending workload: a generator, and a model that shares no code with the engine.
//
// Each post has a key of its own beside some shared ones, and lists are long enough for every key. A list therefore
// spells out which posts are in it, and what the count of each shared key must be.
package posts

import (
	"encoding/json"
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

type post struct {
	// id is also the post's own key.
	id      string
	time    int64
	shared  []string
	records []*record
}

// record is a source record. It is filtered, invalid, or a copy of a post.
type record struct {
	*sim.Record
	invalid bool
	post    *post
	// newest is the highest event time that had moved its partition's watermark before it.
	newest int64
}

type place struct {
	topic     string
	partition int
}

// shape is a window, in milliseconds.
type shape struct{ size, slide int64 }

// longRetention outlasts every run and its backlog.
const longRetention = 24 * 3_600_000

type model struct {
	random  *rand.Rand
	history *sim.History
	// shapes holds every version of the window. The last is current.
	shapes                    []shape
	outOfOrderness, retention int64
	top                       int32
	deduplicates              bool

	records []*record
	posts   []*post
	newest  map[place]int64
	// latest is the highest event time of any post.
	latest int64

	sinks [2]ledger
	// published holds the content of each revision of each window, in any sink.
	published map[[2]int64]string
}

// New implements sim.NewWorkload.
func New(random *rand.Rand, history *sim.History) sim.Workload {
	m := &model{random: random, history: history, newest: map[place]int64{}, published: map[[2]int64]string{}}
	m.outOfOrderness, m.deduplicates = 500*random.Int64N(5), random.IntN(2) == 0
	m.Reshape()
	m.Edit()
	return m
}

func (m *model) current() shape { return m.shapes[len(m.shapes)-1] }

func (m *model) reshaped() bool { return len(m.shapes) > 1 }

func (m *model) Edit() {
	m.top, m.retention = 100+m.random.Int32N(3), 1000
	// Whether a very late retry is a duplicate or too late depends on where frames end, unless no ID is forgotten.
	if m.random.IntN(2) == 0 || m.history.Steady {
		m.retention = longRetention
	}
}

func (m *model) Reshape() {
	slide := 1000 * (1 + m.random.Int64N(2))
	m.shapes = append(m.shapes, shape{slide * (1 + m.random.Int64N(4)), slide})
}

func (m *model) Specify(shared v1alpha1.PipelineSpec, config *control.Config) {
	duration := func(millis int64) metav1.Duration {
		return metav1.Duration{Duration: time.Duration(millis) * time.Millisecond}
	}
	shared.Watermark.OutOfOrderness = duration(m.outOfOrderness)
	shared.Watermark.MaxFutureSkew, shared.Watermark.MaxAge = duration(60_000), duration(longRetention)
	config.Trending = &v1alpha1.TrendingPipelineSpec{
		PipelineSpec: shared, Top: m.top, KeepRawInvalid: true,
		Fields: v1alpha1.TrendingFields{Key: "tags", EventTime: "time"},
		Window: v1alpha1.SlidingWindow{Size: duration(m.current().size), Slide: duration(m.current().slide)},
	}
	if m.deduplicates {
		config.Trending.Fields.EventID = "id"
		config.Trending.Deduplication = &v1alpha1.PostDeduplication{Retention: duration(m.retention)}
	}
}

func (m *model) Horizon() int64 {
	return m.latest + m.current().size + m.current().slide + m.outOfOrderness
}

func (m *model) Generate(at *sim.Record) []byte {
	where := place{at.Topic, at.Partition}
	r := &record{Record: at, newest: m.newest[where]}
	m.records = append(m.records, r)
	switch kind := m.random.IntN(20); {
	case at.Closing:
		m.newest[where] = max(r.newest, at.Timestamp)
		return encode(fmt.Sprint("closing", len(m.records)), at.Timestamp, nil)
	case m.history.Bulky && kind < 16:
		r.invalid = true
		return []byte(strings.Repeat("x", sim.BulkyBytes))
	case kind == 0:
		return nil
	case kind == 1:
		// An invalid record must not use up the ID of the next post.
		r.invalid = true
		return encode(fmt.Sprint("p", len(m.posts)), at.Timestamp, []string{"a", strings.Repeat("x", 300)})
	case kind < 6 && m.deduplicates && len(m.posts) > 0:
		r.post = m.posts[len(m.posts)-1-m.random.IntN(min(len(m.posts), 8))]
	}
	if r.post == nil || m.uncertain(r, r.post.time) {
		r.post = m.newPost(r)
	}
	p := r.post
	p.records = append(p.records, r)
	m.newest[where], m.latest = max(r.newest, min(p.time, at.Timestamp)), max(m.latest, p.time)
	return encode(p.id, p.time, slices.Concat(p.shared, []string{p.id}, p.shared))
}

func (m *model) newPost(r *record) *post {
	p := &post{id: fmt.Sprint("p", len(m.posts)), time: r.Timestamp - m.random.Int64N(300)}
	switch m.random.IntN(8) {
	case 0:
		p.time += m.random.Int64N(1500)
	case 1, 2:
		p.time -= m.random.Int64N(7000)
	}
	if m.uncertain(r, p.time) {
		p.time = r.Timestamp
	}
	for _, key := range []string{"a", "b", "c"} {
		if m.random.IntN(2) == 0 {
			p.shared = append(p.shared, key)
		}
	}
	m.posts = append(m.posts, p)
	return p
}

func encode(id string, at int64, tags []string) []byte {
	value, err := json.Marshal(map[string]any{"id": id, "time": time.UnixMilli(at).UTC(), "tags": tags})
	if err != nil {
		panic(err)
	}
	return value
}

// uncertain reports whether a verdict that must be steady would depend on which partition is read first.
func (m *model) uncertain(r *record, eventTime int64) bool {
	return m.history.Steady && m.history.Partitions > 1 && m.mayBeLate(r, eventTime)
}

// mayBeLate reports whether, under any shape, a watermark may close an event's slide before a record is read.
func (m *model) mayBeLate(r *record, eventTime int64) bool {
	return slices.ContainsFunc(m.shapes, func(s shape) bool {
		return eventTime-eventTime%s.slide+s.slide <= max(r.newest, r.Overtaken)-m.outOfOrderness
	})
}
