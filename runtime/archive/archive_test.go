package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/checkpoint"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/sched"
	"tidemark.dev/tidemark/runtime/source"
	"tidemark.dev/tidemark/runtime/store"
)

var day0 = time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)

func hour(n int) int64 { return day0.Add(time.Duration(n) * time.Hour).UnixMilli() }

// world is a topic of one partition, a store and a clock that moves by a second with each poll.
type world struct {
	*testing.T
	sched.Real
	source.Source
	store      store.Store
	now        time.Time
	records    []source.Record
	start, end int64
	claims     int
}

func newWorld(t *testing.T) *world {
	return &world{T: t, store: store.NewMemory(), now: day0.Add(100 * time.Hour)}
}

func (w *world) Now() time.Time { return w.now }

// produce adds a record for each hour in [from, to), with a transaction marker after each fourth.
func (w *world) produce(from, to int) {
	for h := from; h < to; h++ {
		w.records = append(w.records, source.Record{Offset: w.end, Timestamp: hour(h), Value: fmt.Append(nil, h)})
		w.end += 1 + int64(h%4/3)
	}
}

func (w *world) Describe(context.Context, []string) ([]source.Topic, error) {
	return []source.Topic{{Name: "t", ID: "a/b", Partitions: []source.Bounds{{Start: w.start, Stable: w.end, End: w.end}}}}, nil
}

func (w *world) OffsetsAt(_ context.Context, _ string, at time.Time) ([]int64, error) {
	for _, r := range w.records {
		if r.Offset >= w.start && r.Timestamp >= at.UnixMilli() {
			return []int64{r.Offset}, nil
		}
	}
	return []int64{w.end}, nil
}

func (w *world) Consume([]source.Topic) (source.Consumer, error) { return &consumer{world: w}, nil }

type consumer struct {
	source.Consumer
	world *world
	next  int64
}

func (c *consumer) Add(_ source.Partition, at source.Position) { c.next = at.Offset }
func (c *consumer) Remove(source.Partition)                    {}
func (c *consumer) Close()                                     {}

func (c *consumer) Poll(context.Context, time.Duration) []source.Batch {
	w := c.world
	w.now = w.now.Add(time.Second)
	if resume := min(max(c.next, w.start), w.end); resume != c.next {
		return []source.Batch{{Err: &source.Loss{Position: c.next, Resume: resume}}}
	}
	batch := source.Batch{Next: source.Position{Offset: min(c.next+3, w.end)}}
	for _, r := range w.records {
		if c.next <= r.Offset && r.Offset < batch.Next.Offset {
			batch.Records = append(batch.Records, r)
		}
	}
	c.next = batch.Next.Offset
	return []source.Batch{batch}
}

// keep runs a keeper for long enough to store everything.
func (w *world) keep(s store.Store, interval, retention time.Duration) error {
	ctx, cancel := context.WithCancel(w.Context())
	defer cancel()
	topics, _ := w.Describe(ctx, nil)
	w.claims++
	steps := 0
	return Keeper{
		Sched: w, Store: s, Source: w, Topics: topics, Owner: checkpoint.Owner{Name: fmt.Sprint(w.claims)},
		Spec: v1alpha1.Archive{Interval: metav1.Duration{Duration: interval}, Retention: metav1.Duration{Duration: retention}},
		Has:  func(source.Partition) bool { return true },
		Working: func() {
			if steps++; steps > 40 {
				cancel()
			}
		},
	}.Run(ctx)
}

func (w *world) archive(retention time.Duration) {
	w.Helper()
	if err := w.keep(w.store, 3*time.Second, retention); err != nil {
		w.Fatal(err)
	}
}

// expect checks that a plan reads the records of the hours in [from, to) once each, and what it finds missing.
func (w *world) expect(need int64, from, to int, missing string) {
	w.Helper()
	plan, err := NewPlan(w.Context(), w.store, w, []string{"t"}, need, need)
	if err != nil {
		w.Fatal(err)
	}
	var got, want []int64
	err = plan.Read(w.Context(), []func(*decode.Record) error{func(r *decode.Record) error {
		if r.Timestamp >= need {
			got = append(got, (r.Timestamp-hour(0))/3_600_000)
		}
		return nil
	}})
	for h := from; h < to; h++ {
		want = append(want, int64(h))
	}
	if slices.Sort(got); err != nil || !slices.Equal(got, want) {
		w.Errorf("read the hours %v (%v), want %d to %d", got, err, from, to-1)
	}
	if said := strings.Join(plan.Missing, "; "); (said == "") != (missing == "") || !strings.HasPrefix(said, missing) {
		w.Errorf("missing: %q, want %q", said, missing)
	}
}

// interrupted calls a hook before and after each write. An error from it is the write's.
type interrupted struct {
	store.Store
	hook func() error
}

func (s interrupted) around(write func() error) error {
	if err := s.hook(); err != nil {
		return err
	}
	return errors.Join(write(), s.hook())
}

func (s interrupted) Put(ctx context.Context, key string, content io.Reader) error {
	return s.around(func() error { return s.Store.Put(ctx, key, content) })
}

func (s interrupted) Create(ctx context.Context, key string, content []byte) error {
	return s.around(func() error { return s.Store.Create(ctx, key, content) })
}

func (s interrupted) Delete(ctx context.Context, key string) error {
	return s.around(func() error { return s.Store.Delete(ctx, key) })
}

const long = 1000 * time.Hour

func TestEachRecordIsStoredOnceWhereverAKeeperDiesOrFreezes(t *testing.T) {
	for _, zombie := range []bool{false, true} {
		for point, reached := 0, true; reached; point++ {
			w, calls := newWorld(t), 0
			w.produce(0, 30)
			reached = false
			// The successor cuts its segments elsewhere.
			err := w.keep(interrupted{w.store, func() error {
				if calls++; calls-1 != point {
					return nil
				} else if reached = true; !zombie {
					return errors.New("killed")
				}
				w.archive(long)
				return nil
			}}, 2*time.Second, long)
			if !reached && (err != nil || point < 20) {
				t.Fatalf("an undisturbed keeper made %d writes: %v", point/2, err)
			}
			w.archive(long)
			w.start = w.end
			if w.expect(engine.None, 0, 30, ""); t.Failed() {
				t.Fatalf("at point %d, zombie %t", point, zombie)
			}
		}
	}
}

func TestKafkaSuppliesWhatTheArchiveLacks(t *testing.T) {
	w := newWorld(t)
	w.produce(0, 30)
	w.expect(engine.None, 0, 30, "")
	w.archive(long)
	w.produce(30, 40)
	w.start = 20
	w.expect(hour(5), 5, 40, "")

	keys, _ := w.store.List(t.Context(), "records/t/a%2Fb/0.0/2026-03-02/")
	if len(keys) == 0 || w.store.Delete(t.Context(), keys[0]) != nil {
		t.Fatal("the second day has no segment")
	}
	w.expect(engine.None, 0, 40, "")
}

func TestAGapIsMissingUnlessItIsOlderThanWhatIsNeeded(t *testing.T) {
	w := newWorld(t)
	w.produce(0, 20)
	w.start = 10
	w.expect(hour(8), 8, 20, "offsets 0 to 9 of partition 0 of topic t")
	w.expect(hour(9), 9, 20, "")

	w.archive(long)
	w.produce(20, 60)
	w.start = 50
	w.archive(long)
	w.start = w.end
	w.expect(hour(20), 40, 60, "offsets 25 to 49 ")
	w.expect(hour(50), 50, 60, "")
}

func TestRetentionDeletesOldRecordsAndRemembersTheirAge(t *testing.T) {
	w := newWorld(t)
	w.produce(0, 48)
	w.archive(long)
	w.start = w.end
	for range 2 {
		w.archive(76*time.Hour + 30*time.Minute)
	}
	if keys, _ := w.store.List(t.Context(), "records/t/a%2Fb/0.0/2026-03-01/"); len(keys) > 0 {
		t.Errorf("the first day is still there: %v", keys)
	}
	w.expect(hour(24), 24, 48, "")
	w.expect(hour(23), 24, 48, "offsets 0 to 29 ")

	w.archive(time.Hour)
	w.expect(hour(48), 0, 0, "")
	w.expect(hour(47), 0, 0, "offsets 0 to 59 ")
}

func TestOffsetsThatAreReusedAfterATruncationAreKeptToo(t *testing.T) {
	w := newWorld(t)
	w.produce(0, 20)
	w.archive(long)
	w.records, w.end = w.records[:8], 10
	w.archive(long)
	w.produce(20, 40)
	w.expect(engine.None, 0, 40, "")
	w.archive(long)
	w.start = w.end
	w.expect(engine.None, 0, 40, "")
}

func TestTheStoredFormat(t *testing.T) {
	want := []source.Record{
		{Offset: 7, Epoch: -1, Timestamp: hour(1), Key: []byte("k"), Value: []byte("\xff{}")},
		{Offset: 9, Epoch: -1, Timestamp: -1, Value: []byte{}},
		{Offset: 10, Epoch: -1, Headers: []source.Header{{Key: "h", Value: []byte("v")}, {Key: "none"}}},
	}
	read := func(data []byte) (got []source.Record, err error) {
		err = unseal("key", data, new([]byte), func(r *source.Record) error { got = append(got, *r); return nil })
		return got, err
	}
	var encoded []byte
	for i := range want {
		encoded = appendRecord(encoded, &want[i])
	}
	fresh, errSeal := seal(encoded)
	golden, errRead := os.ReadFile("testdata/v1.seg")
	for _, data := range [][]byte{fresh, golden} {
		if got, err := read(data); errors.Join(err, errSeal, errRead) != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("read %+v: %v", got, errors.Join(err, errSeal, errRead))
		}
	}
	for n := range golden {
		if _, err := read(golden[:n]); fault.ReasonOf(err) != fault.CheckpointCorrupt {
			t.Errorf("cut to %d bytes: %v", n, err)
		}
	}
	golden[0] = 2
	if _, err := read(golden); fault.ReasonOf(err) != fault.StateIncompatible {
		t.Errorf("format 2: %v", err)
	}
}
