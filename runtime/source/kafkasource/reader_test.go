package kafkasource_test

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/runtime/kafka/kafkatest"
	"tidemark.dev/tidemark/runtime/source"
	"tidemark.dev/tidemark/runtime/source/kafkasource"
)

func TestMain(m *testing.M) {
	kafkatest.Main(m, kafkatest.Options{Properties: map[string]string{"log.cleaner.backoff.ms": "100"}})
}

var (
	must    = kafkatest.Must
	produce = kafkatest.Produce
	first   = source.Partition{}
	start   = source.Position{Epoch: -1}
)

// reader remembers what a consumer has delivered.
type reader struct {
	*kafkasource.Source
	source.Consumer
	t       testing.TB
	records map[source.Partition][]source.Record
	next    map[source.Partition]source.Position
	errs    map[source.Partition]error
}

func open(t testing.TB, k kafkatest.Kafka) *kafkasource.Source {
	t.Helper()
	s, err := kafkasource.New(k.Cluster(), "group-"+t.Name())
	must(t, err)
	t.Cleanup(s.Close)
	return s
}

func newReader(t testing.TB, k kafkatest.Kafka, names ...string) *reader {
	t.Helper()
	s := open(t, k)
	topics, err := s.Describe(t.Context(), names)
	must(t, err)
	consumer, err := s.Consume(topics)
	must(t, err)
	t.Cleanup(consumer.Close)
	return &reader{s, consumer, t, map[source.Partition][]source.Record{}, map[source.Partition]source.Position{}, map[source.Partition]error{}}
}

func (r *reader) poll(wait time.Duration) {
	r.t.Helper()
	for _, batch := range r.Poll(r.t.Context(), wait) {
		p := batch.Partition
		if r.errs[p] != nil {
			r.t.Fatalf("a batch of %v follows its error %v", p, r.errs[p])
		}
		for _, record := range batch.Records {
			if record.Offset < r.next[p].Offset || record.Offset >= batch.Next.Offset {
				r.t.Fatalf("offset %d is outside [%d, %d)", record.Offset, r.next[p].Offset, batch.Next.Offset)
			}
			record.Key, record.Value, record.Headers = slices.Clone(record.Key), slices.Clone(record.Value), slices.Clone(record.Headers)
			for i, header := range record.Headers {
				record.Headers[i].Value = slices.Clone(header.Value)
			}
			r.records[p] = append(r.records[p], record)
		}
		r.next[p], r.errs[p] = batch.Next, batch.Err
	}
}

func (r *reader) pollFor(d time.Duration) {
	for until := time.Now().Add(d); time.Now().Before(until); {
		r.poll(time.Until(until))
	}
}

func (r *reader) pollUntil(p source.Partition, done func() bool) {
	r.t.Helper()
	for deadline := time.Now().Add(kafkatest.Patience); !done(); r.poll(time.Second) {
		if r.errs[p] != nil || time.Now().After(deadline) {
			r.t.Fatalf("%v stopped at %v with error %v", p, r.next[p], r.errs[p])
		}
	}
}

// want reads up to an offset, and requires the values delivered so far, with spaces between them.
func (r *reader) want(p source.Partition, next int64, values string) {
	r.t.Helper()
	r.pollUntil(p, func() bool { return r.next[p].Offset >= next })
	if got := r.values(p); got != values || r.next[p].Offset != next {
		r.t.Fatalf("%v: got %.200q up to %d, want %.200q up to %d", p, got, r.next[p].Offset, values, next)
	}
}

func (r *reader) values(p source.Partition) string {
	var values []string
	for _, record := range r.records[p] {
		if record.Value == nil {
			values = append(values, "(tombstone)")
		} else {
			values = append(values, string(record.Value))
		}
	}
	return strings.Join(values, " ")
}

func (r *reader) failure(p source.Partition) error {
	r.t.Helper()
	r.pollUntil(p, func() bool { return r.errs[p] != nil })
	return r.errs[p]
}

func wantLoss(t testing.TB, err error, position, resume int64) {
	t.Helper()
	if loss, ok := errors.AsType[*source.Loss](err); !ok || *loss != (source.Loss{Position: position, Resume: resume}) {
		t.Fatalf("got %v, want a loss at %d that resumes at %d", err, position, resume)
	}
}

// transactor writes transactions to partition 0 of a topic.
type transactor struct {
	t      testing.TB
	client *kgo.Client
	topic  string
}

func newTransactor(t testing.TB, k kafkatest.Kafka, topic string) transactor {
	return transactor{t, k.Client(t, kgo.TransactionalID(kafkatest.Name())), topic}
}

func (x transactor) begin(values ...string) transactor {
	x.t.Helper()
	must(x.t, x.client.BeginTransaction())
	produce(x.t, x.client, x.topic, 0, values...)
	return x
}

func (x transactor) end(how kgo.TransactionEndTry) {
	x.t.Helper()
	must(x.t, x.client.EndTransaction(x.t.Context(), how))
}
