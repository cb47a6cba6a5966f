package kafkasink_test

import (
	"bytes"
	"context"
	"errors"
	"os"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/kafka/kafkatest"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/sink/kafkasink"
	"tidemark.dev/tidemark/runtime/sink/sinktest"
)

func TestMain(m *testing.M) {
	kafkatest.Main(m, kafkatest.Options{Properties: map[string]string{"log.cleaner.backoff.ms": "100"}})
}

const task = "merger"

var must = kafkatest.Must

// destination is a sink's topic and the pipeline that writes to it.
type destination struct {
	kafkatest.Kafka
	topic, identity string
}

func newDestination(k kafkatest.Kafka) destination {
	return destination{k, kafkatest.Name(), "tidemark.shop.revenuepipeline.hourly"}
}

func (d destination) open() sink.Sink {
	return kafkasink.New(d.Cluster(), d.topic, d.identity, sinktest.Outputs)
}

func (d destination) claim(t testing.TB, epoch int64) (sink.Session, sink.Mark) {
	t.Helper()
	session, mark, err := d.open().Claim(t.Context(), task, sink.Owner{Generation: 1, Epoch: epoch})
	must(t, err)
	t.Cleanup(session.Close)
	return session, mark
}

func (d destination) wantPeek(t testing.TB, want sink.Mark) {
	t.Helper()
	if got, err := d.open().Peek(t.Context(), task); got != want || err != nil {
		t.Fatalf("Peek returned %+v, %v, want %+v", got, err, want)
	}
}

// write stores revisions of one window, and moves the mark on.
func write(t testing.TB, session sink.Session, mark *sink.Mark, revisions ...int64) {
	t.Helper()
	mark.Offset++
	_, err := session.Write(t.Context(), results(revisions...), *mark)
	must(t, err)
}

func results(revisions ...int64) (rows []sink.Row) {
	for _, revision := range revisions {
		rows = append(rows, sinktest.NewResult("DE", revision, "EARLY").Row())
	}
	return rows
}

// committed returns a topic's values as a read_committed consumer sees them, once no transaction is open.
func (d destination) committed(t testing.TB, topic string) [][]byte {
	t.Helper()
	admin := d.Admin(t)
	var end int64
	kafkatest.Eventually(t, "every transaction has ended", func() bool {
		stable, err := admin.ListCommittedOffsets(t.Context(), topic)
		must(t, err)
		ends, err := admin.ListEndOffsets(t.Context(), topic)
		must(t, err)
		end = ends[topic][0].Offset
		return stable[topic][0].Offset == end
	})
	return consume(t, d.Kafka, topic, end)
}

func (d destination) wantResults(t testing.TB, revisions ...int64) {
	t.Helper()
	if got := d.committed(t, d.topic); !slices.EqualFunc(got, results(revisions...), func(v []byte, r sink.Row) bool { return bytes.Equal(v, r.Value) }) {
		t.Fatalf("got %s, want the revisions %v", got, revisions)
	}
}

// leaveOpen writes a value under this pipeline's key in a transaction that does not end, as a crash would.
func (d destination) leaveOpen(t testing.TB, value string) *kgo.Client {
	t.Helper()
	client := d.Client(t, kgo.TransactionalID(d.identity+"/"+d.topic+"/"+task))
	must(t, client.BeginTransaction())
	must(t, client.ProduceSync(t.Context(), d.markRecord([]byte(value)), &kgo.Record{Topic: d.topic, Key: []byte("k"), Value: []byte("uncommitted")}).FirstErr())
	return client
}

func (d destination) markRecord(value []byte) *kgo.Record {
	return &kgo.Record{Topic: d.topic + ".marks", Key: []byte(d.identity + "/" + task), Value: value}
}

func TestContract(t *testing.T) {
	t.Parallel()
	sinktest.Run(t, func(t *testing.T) sinktest.Destination {
		d := newDestination(kafkatest.Shared)
		return sinktest.Destination{Open: d.open, Read: func(output int) [][]byte {
			return d.committed(t, []string{d.topic, d.topic + ".too-late"}[output])
		}}
	})
}

func TestAClaimDiscardsTheTransactionOfACrashedOwner(t *testing.T) {
	t.Parallel()
	d := newDestination(kafkatest.Shared)
	session, mark := d.claim(t, 1)
	write(t, session, &mark, 1)
	crashed := d.leaveOpen(t, `{"version":1,"generation":1,"epoch":1,"offset":99}`)
	d.wantPeek(t, mark)

	session, claimed := d.claim(t, 1)
	if claimed != mark {
		t.Fatalf("got %+v, want %+v", claimed, mark)
	}
	if crashed.EndTransaction(t.Context(), kgo.TryCommit) == nil {
		t.Fatal("the earlier session could still commit")
	}
	write(t, session, &mark, 2)
	d.wantResults(t, 1, 2)
}

func TestAnotherPipelinesOpenTransactionHidesNoMark(t *testing.T) {
	t.Parallel()
	d := newDestination(kafkatest.Shared)
	session, mark := d.claim(t, 1)
	other := d
	other.identity += "2"
	other.leaveOpen(t, `{"version":1,"generation":9}`)
	write(t, session, &mark, 1)
	d.wantPeek(t, mark)
	if _, claimed := d.claim(t, 2); claimed.Offset != 1 {
		t.Fatalf("got %+v", claimed)
	}
}

func TestAnOutdatedClaimLeavesTheOwnersSessionAlone(t *testing.T) {
	t.Parallel()
	d := newDestination(kafkatest.Shared)
	session, mark := d.claim(t, 2)
	d.wantPeek(t, mark)
	if _, _, err := d.open().Claim(t.Context(), task, sink.Owner{Generation: 1, Epoch: 1}); !errors.Is(err, fault.ErrFenced) {
		t.Fatalf("got %v", err)
	}
	write(t, session, &mark, 1)
	d.wantResults(t, 1)
}

func TestAnOwnerOvertakenAfterItsPeekIsStillFenced(t *testing.T) {
	t.Parallel()
	d := newDestination(kafkatest.NewFake(t, kfake.NumBrokers(1)))
	reached, overtaken := make(chan struct{}), make(chan struct{})
	var held atomic.Bool
	d.Fake.ControlKey(int16(kmsg.InitProducerID), func(kmsg.Request) (kmsg.Response, error, bool) {
		if !held.Swap(true) {
			close(reached)
			d.Fake.SleepControl(func() { <-overtaken })
		}
		return nil, nil, false
	})
	slow := make(chan error)
	go func() {
		_, _, err := d.open().Claim(t.Context(), task, sink.Owner{Generation: 1, Epoch: 1})
		slow <- err
	}()
	<-reached
	session, mark := d.claim(t, 2)
	write(t, session, &mark, 1)
	close(overtaken)
	if err := <-slow; !errors.Is(err, fault.ErrFenced) {
		t.Fatalf("got %v", err)
	}
	// Kafka has fenced the rightful owner too, which must not take that for the end.
	for range 2 {
		if _, err := session.Write(t.Context(), results(2), mark); err == nil || errors.Is(err, fault.ErrFenced) {
			t.Fatalf("got %v", err)
		}
	}
	d.wantPeek(t, mark)
	d.wantResults(t, 1)
}

func TestARefusedRowAbortsTheWholeWrite(t *testing.T) {
	t.Parallel()
	d := newDestination(kafkatest.Shared)
	d.Create(t, d.topic+".too-late", 1, "max.message.bytes=100")
	session, mark := d.claim(t, 1)
	next := mark
	next.Offset++
	_, err := session.Write(t.Context(), append(results(1), sinktest.Record{Key: "key", Raw: "a record that is a little too long"}.Row()), next)
	kafkatest.WantError(t, err, fault.SinkIncompatible, d.topic+".too-late", "max.message.bytes")
	d.wantResults(t)
	d.wantPeek(t, mark)
}

func TestAWriteThatCannotLandEndsWithItsContext(t *testing.T) {
	t.Parallel()
	d := newDestination(kafkatest.NewFake(t, kfake.NumBrokers(1)))
	session, mark := d.claim(t, 1)
	ctx, cancel := context.WithCancel(t.Context())
	d.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: d.topic, Err: kerr.NotEnoughReplicasAfterAppend, Count: -1, When: func(kmsg.Request) bool {
		cancel()
		return true
	}})
	if _, err := session.Write(ctx, results(1), mark); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
}

func TestTheFormatOfMarks(t *testing.T) {
	t.Parallel()
	golden, err := os.ReadFile("testdata/mark-v1.json")
	must(t, err)
	mark := sink.Mark{Owner: sink.Owner{Generation: 3, Epoch: 14}, Offset: 1592, ClosedThrough: 1772362800000}
	d := newDestination(kafkatest.Shared)
	session, _ := d.claim(t, 1)
	_, err = session.Write(t.Context(), nil, mark)
	must(t, err)
	if got := d.committed(t, d.topic+".marks"); !bytes.Equal(got[len(got)-1], bytes.TrimSpace(golden)) {
		t.Fatalf("got %s", got)
	}

	store := func(value []byte) { must(t, d.Client(t).ProduceSync(t.Context(), d.markRecord(value)).FirstErr()) }
	for _, unknown := range []string{`{"version":2}`, "text"} {
		store([]byte(unknown))
		_, _, err = d.open().Claim(t.Context(), task, mark.Owner)
		kafkatest.WantError(t, err, fault.SinkIncompatible, d.topic+".marks", "version 1")
	}
	store(nil)
	d.wantPeek(t, sink.NoMark)
	store(golden)
	d.wantPeek(t, mark)
}

func TestTopicsAreCreatedCompactedAndMarksMustNotExpire(t *testing.T) {
	t.Parallel()
	d := newDestination(kafkatest.Shared)
	d.claim(t, 1)
	described, err := d.Admin(t).DescribeTopicConfigs(t.Context(), d.topic, d.topic+".too-late", d.topic+".marks")
	must(t, err)
	compacted := 0
	for _, topic := range described {
		for _, c := range topic.Configs {
			if c.Key == "cleanup.policy" && c.MaybeValue() == "compact" {
				compacted++
			}
		}
	}
	if compacted != 3 {
		t.Errorf("%d of 3 topics are compacted", compacted)
	}

	d = newDestination(kafkatest.Shared)
	d.Create(t, d.topic+".marks", 1, "cleanup.policy=delete")
	_, _, err = d.open().Claim(t.Context(), task, sink.Owner{Generation: 1})
	kafkatest.WantError(t, err, fault.TopicUnsafe, d.topic+".marks", "cleanup.policy is delete and must be compact")
}

func TestTopicsCreatedBeforehandMayHaveManyPartitions(t *testing.T) {
	t.Parallel()
	d := newDestination(kafkatest.Shared)
	d.Create(t, d.topic, 7)
	d.Create(t, d.topic+".marks", 7, "cleanup.policy=compact", "min.insync.replicas=2")
	session, mark := d.claim(t, 1)
	write(t, session, &mark, 1, 2)
	write(t, session, &mark, 3)
	d.wantPeek(t, mark)
	partitions := map[int32]bool{}
	for consumer, seen := d.Client(t, kgo.ConsumeTopics(d.topic)), 0; seen < 3; {
		for record := range consumer.PollFetches(t.Context()).RecordsAll() {
			seen, partitions[record.Partition] = seen+1, true
		}
	}
	if len(partitions) != 1 {
		t.Errorf("one window's revisions are in the partitions %v", partitions)
	}
}
