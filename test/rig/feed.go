package rig

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/test/workload"
)

// Partitions is how many partitions a Feed fills.
const Partitions = 4

const (
	// malformedEvery puts a row for a side output into even a short stretch of the input.
	malformedEvery = 100
	// sendBatch bounds how far one partition is ahead of another while records are being produced.
	sendBatch = 1000
	// After each pause a trickle sends a few records: one more for each trickleShare that are left.
	trickleShare, tricklePause = 5000, 50 * time.Millisecond
)

// Feed produces generated purchases, each with its arrival as the Kafka timestamp, and knows their revenue.
type Feed struct {
	// Truth describes the whole input, with what has been added to it.
	Truth workload.Truth
	// Route places a record of one of the generated partitions. Default: the same partition of the first topic.
	// A conflict must be read after its original, so change it only when all that was sent has been read.
	Route func(partition int) (topic string, number int32)

	pipeline *Pipeline
	client   *kgo.Client
	records  []workload.Record

	// mu keeps the order of records between the test and a trickle.
	mu sync.Mutex
	// next indexes records, and taken also counts those that were added.
	next, taken int
}

// NewFeed generates an input, by default of 20,000 records over 30 hours. The caller creates the topics.
func (p *Pipeline) NewFeed(o workload.Options) *Feed {
	p.t.Helper()
	topic := p.Topic()
	f := &Feed{pipeline: p, client: p.Producer(), Route: func(n int) (string, int32) { return topic, int32(n) }}
	o.Records, o.Partitions = cmp.Or(o.Records, 20_000), Partitions
	var err error
	f.Truth, err = workload.Generate(o, func(r workload.Record) error {
		f.records = append(f.records, r)
		return nil
	})
	Must(p.t, err)
	return f
}

// Producer returns a client of the source's cluster that writes each record to the partition that it names.
func (p *Pipeline) Producer(options ...kgo.Opt) *kgo.Client {
	p.t.Helper()
	return p.Kafka.Client(p.t, append(options,
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.MetadataMinAge(pollPause), kgo.UnknownTopicRetries(-1))...)
}

// Reconnect replaces the producer, which would otherwise hold to what it knew of a topic that has changed.
func (f *Feed) Reconnect() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.client.Close()
	f.client = f.pipeline.Producer()
}

// Records returns the generated records.
func (f *Feed) Records() []workload.Record { return f.records }

// Taken returns how many records have been sent or taken.
func (f *Feed) Taken() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.taken
}

// Left returns how many generated records remain.
func (f *Feed) Left() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.records) - f.next
}

// Now returns the arrival time that the input has reached.
func (f *Feed) Now() time.Time {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.now()
}

func (f *Feed) now() time.Time { return f.records[max(0, f.next-1)].Arrival }

// Take returns the next n generated records, and some malformed ones, for the caller to produce.
func (f *Feed) Take(n int) []*kgo.Record {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.take(n)
}

func (f *Feed) take(n int) (records []*kgo.Record) {
	for _, r := range f.records[f.next:min(f.next+n, len(f.records))] {
		f.next++
		records = append(records, f.record(r.Partition, r.Line))
		if f.next%malformedEvery == 0 {
			records = append(records, f.malformed([]byte("{")))
		}
	}
	return records
}

func (f *Feed) record(partition int, value []byte) *kgo.Record {
	f.taken++
	r := &kgo.Record{Value: value, Timestamp: f.now()}
	r.Topic, r.Partition = f.Route(partition)
	return r
}

func (f *Feed) malformed(value []byte) *kgo.Record {
	f.Truth.Records++
	f.Truth.Invalid++
	return f.record(f.Truth.Invalid%Partitions, value)
}

// Tombstone adds a record without a value to the input, for the caller to produce.
func (f *Feed) Tombstone(partition int) *kgo.Record {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.Truth.Records++
	r := f.record(partition, nil)
	r.Key = []byte("deleted")
	return r
}

func produce(ctx context.Context, client *kgo.Client, records []*kgo.Record) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return client.ProduceSync(ctx, records...).FirstErr()
}

// Produce writes records with a client and waits until Kafka has them.
func (p *Pipeline) Produce(client *kgo.Client, records ...*kgo.Record) {
	p.t.Helper()
	Must(p.t, produce(p.t.Context(), client, records))
}

// send produces what choose returns.
func (f *Feed) send(choose func() []*kgo.Record) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return produce(f.pipeline.t.Context(), f.client, choose())
}

// Send produces the next n generated records.
func (f *Feed) Send(n int) {
	f.pipeline.t.Helper()
	for ; n > 0; n -= sendBatch {
		Must(f.pipeline.t, f.send(func() []*kgo.Record { return f.take(min(n, sendBatch)) }))
	}
}

// Skip produces the next n generated records, which the pipeline is not going to read.
func (f *Feed) Skip(n int) {
	f.pipeline.t.Helper()
	Must(f.pipeline.t, f.send(func() []*kgo.Record {
		records := f.take(n)
		f.taken -= len(records)
		return records
	}))
}

// Repeat sends each purchase among the first n generated records again, unless that would not be a plain retry.
func (f *Feed) Repeat(n int) {
	f.pipeline.t.Helper()
	Must(f.pipeline.t, f.send(func() (records []*kgo.Record) {
		seen := map[string]bool{}
		for _, r := range f.records[:n] {
			var e workload.Event
			if json.Unmarshal(r.Line, &e) == nil && !seen[e.ID] && !f.Truth.Overdue[e.ID] && !e.Time.After(r.Arrival) {
				f.Truth.Records++
				f.Truth.Duplicates++
				records = append(records, f.record(r.Partition, r.Line))
			}
			seen[e.ID] = true
		}
		return records
	}))
}

// SendMalformed adds n malformed records of a size to the input. They compress to almost nothing.
func (f *Feed) SendMalformed(n, size int) {
	f.pipeline.t.Helper()
	value := bytes.Repeat([]byte("x"), size)
	Must(f.pipeline.t, f.send(func() (records []*kgo.Record) {
		for range n {
			records = append(records, f.malformed(value))
		}
		return records
	}))
}

// Purchase returns the text of a purchase in country ZZ, which the generator does not use.
func Purchase(id string, at time.Time, cents int64) []byte {
	return fmt.Appendf(nil, `{"event_id":%q,"event_time":%q,"amount":%d.%02d,"country":"ZZ","platform":"ios"}`, id, at.Format(time.RFC3339Nano), cents/100, cents%100)
}

// purchase adds a purchase that must be counted to the truth.
func (f *Feed) purchase(at time.Time, cents int64) []byte {
	f.Truth.Records++
	f.Truth.Unique++
	f.Truth.Cents[workload.Key(at, "ZZ")] += cents
	return Purchase(fmt.Sprintf("added-%d", f.Truth.Records), at, cents)
}

// SendPurchase adds a purchase that must be counted.
func (f *Feed) SendPurchase(at time.Time, cents int64) {
	f.pipeline.t.Helper()
	Must(f.pipeline.t, f.send(func() []*kgo.Record { return []*kgo.Record{f.record(0, f.purchase(at, cents))} }))
}

// Trickle produces in the background until stop is called. It slows down as the input runs out,
// so that it lasts for minutes.
func (f *Feed) Trickle() (stop func()) {
	t := f.pipeline.t
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(tricklePause) {
			if err := f.send(func() []*kgo.Record { return f.take(1 + min(10, (len(f.records)-f.next)/trickleShare)) }); err != nil && t.Context().Err() == nil {
				t.Errorf("produce: %v", err)
				return
			}
		}
	})
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// Drain waits until the merger has accounted for every record taken so far.
func (f *Feed) Drain() {
	f.pipeline.t.Helper()
	f.pipeline.AwaitRecords(f.Taken())
}

// Close sends what is left, and then to every partition a purchase from days later, which makes all
// earlier windows FINAL.
func (f *Feed) Close() {
	p := f.pipeline
	p.t.Helper()
	f.Send(f.Left())
	f.Drain()
	ends, at := p.Ends(), f.Now().Add(4*workload.AllowedLateness)
	Must(p.t, f.send(func() (records []*kgo.Record) {
		for topic, partitions := range ends {
			for n := range partitions {
				f.taken++
				records = append(records, &kgo.Record{Topic: topic, Partition: int32(n), Timestamp: at, Key: []byte("last"), Value: f.purchase(at, 1)})
			}
		}
		return records
	}))
	f.Drain()
}
