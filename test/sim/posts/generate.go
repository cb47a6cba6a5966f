// Package posts is the simulation's trending workload: a generator, and a model that shares no code with the engine.
//
// Each post has a key of its own beside some shared ones, and lists are long enough for every key. A list therefore
// spells out which posts are in it, and what the count of each shared key must be.
package posts

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/test/sim"
	"tidemark.dev/tidemark/test/sim/oracle"
)

type post struct {
	// id is also the post's own key.
	id      string
	time    int64
	shared  []string
	records []*record
}

type record = oracle.Record[post]

// shape is a window, in milliseconds.
type shape struct{ size, slide int64 }

type model struct {
	oracle.Base[post, *list]
	// shapes holds every version of the window. The last is current.
	shapes       []shape
	retention    int64
	top          int32
	deduplicates bool

	posts []*post
	// latest is the highest event time of any post.
	latest int64
}

// New implements sim.NewWorkload.
func New(random *rand.Rand, history *sim.History) sim.Workload {
	m := new(model)
	m.Base, m.deduplicates = oracle.New[post, *list](random, history, 500*random.Int64N(5), m.closes), random.IntN(2) == 0
	m.Reshape()
	m.Edit()
	return m
}

func (m *model) current() shape { return m.shapes[len(m.shapes)-1] }

func (m *model) Edit() {
	m.top, m.retention = 100+m.Random.Int32N(3), 1000
	// Whether a very late retry is a duplicate or too late depends on where frames end, unless no ID is forgotten.
	if m.Random.IntN(2) == 0 || m.History.Steady {
		m.retention = oracle.Forever
	}
}

func (m *model) Reshape() {
	slide := 1000 * (1 + m.Random.Int64N(2))
	m.shapes = append(m.shapes, shape{slide * (1 + m.Random.Int64N(4)), slide})
}

func (m *model) Specify(shared v1alpha1.PipelineSpec, config *control.Config) {
	config.Trending = &v1alpha1.TrendingPipelineSpec{
		PipelineSpec: m.WithWatermark(shared), Top: m.top, KeepRawInvalid: true,
		Fields: v1alpha1.TrendingFields{Key: "tags", EventTime: "time"},
		Window: v1alpha1.SlidingWindow{Size: oracle.Duration(m.current().size), Slide: oracle.Duration(m.current().slide)},
	}
	if m.deduplicates {
		config.Trending.Fields.EventID = "id"
		config.Trending.Deduplication = &v1alpha1.PostDeduplication{Retention: oracle.Duration(m.retention)}
	}
}

func (m *model) Horizon() int64 {
	return m.latest + m.current().size + m.current().slide + m.OutOfOrderness
}

func (m *model) Generate(at *sim.Record) []byte {
	r := m.Add(at)
	switch kind := m.Random.IntN(20); {
	case at.Closing:
		m.Advance(r, at.Timestamp)
		return encode(fmt.Sprint("closing", len(m.Records)), at.Timestamp, nil)
	case m.History.Bulky && kind < 16:
		return r.Bulky()
	case kind == 0:
		return nil
	case kind == 1:
		// An invalid record must not use up the ID of the next post.
		r.Invalid = true
		return encode(fmt.Sprint("p", len(m.posts)), at.Timestamp, []string{"a", strings.Repeat("x", 300)})
	case kind < 6 && m.deduplicates && len(m.posts) > 0:
		r.Event = m.Recent(m.posts)
	}
	if r.Event == nil || m.Uncertain(r, r.Event.time) {
		r.Event = m.newPost(r)
	}
	p := r.Event
	p.records = append(p.records, r)
	m.Advance(r, p.time)
	m.latest = max(m.latest, p.time)
	return encode(p.id, p.time, slices.Concat(p.shared, []string{p.id}, p.shared))
}

func (m *model) newPost(r *record) *post {
	p := &post{id: fmt.Sprint("p", len(m.posts)), time: m.EventTime(r)}
	for _, key := range []string{"a", "b", "c"} {
		if m.Random.IntN(2) == 0 {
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

func (m *model) closes(eventTime int64) int64 {
	least := int64(math.MaxInt64)
	for _, s := range m.shapes {
		least = min(least, eventTime-eventTime%s.slide+s.slide)
	}
	return least
}
