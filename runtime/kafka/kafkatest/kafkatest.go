// Package kafkatest gives a test package one Kafka cluster to share: kfake by default, and Apache Kafka under
// the build tag servers, so that the same tests run against both.
package kafkatest

import (
	"context"
	"fmt"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/kafka"
)

// Patience is how long a test waits for what should happen, on a busy machine.
const Patience = 45 * time.Second

// Kafka is a running cluster.
type Kafka struct {
	Addrs []string
	// Fake is nil if the cluster is real.
	Fake *kfake.Cluster
}

// Shared is the cluster that Main started.
var Shared Kafka

// Main is a TestMain that starts Shared.
func Main(m *testing.M, options Options) {
	stop, err := start(options)
	if err == nil {
		m.Run()
		err = stop()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// Options shape the shared cluster if it is real. They are those of servers.KafkaOptions.
type Options struct {
	Brokers               int
	Listeners, Properties map[string]string
	FormatArgs            []string
}

// NewFake starts a kfake for one test, which may inject faults.
func NewFake(t testing.TB, options ...kfake.Opt) Kafka {
	t.Helper()
	fake, err := kfake.NewCluster(options...)
	Must(t, err)
	t.Cleanup(fake.Close)
	return Kafka{Addrs: fake.ListenAddrs(), Fake: fake}
}

// Cluster connects in the clear.
func (k Kafka) Cluster() kafka.Cluster { return kafka.New(v1alpha1.KafkaCluster{Brokers: k.Addrs}, "") }

// Client returns a plain franz-go client that produces to the partition that a record names.
func (k Kafka) Client(t testing.TB, options ...kgo.Opt) *kgo.Client {
	t.Helper()
	client, err := kgo.NewClient(append([]kgo.Opt{
		kgo.SeedBrokers(k.Addrs...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerLinger(0),
		kgo.MetadataMinAge(50 * time.Millisecond), kgo.RetryBackoffFn(kafka.Backoff), kgo.FetchMaxWait(200 * time.Millisecond),
	}, options...)...)
	Must(t, err)
	t.Cleanup(client.Close)
	return client
}

// Admin returns a client with no cached metadata.
func (k Kafka) Admin(t testing.TB) *kadm.Client { return kadm.NewClient(k.Client(t)) }

var names atomic.Int64

// Name returns a topic name that no other test uses.
func Name() string { return fmt.Sprintf("test%04d", names.Add(1)) }

// Create makes a topic with settings of the form KEY=VALUE on every broker, and waits until it is served.
func (k Kafka) Create(t testing.TB, name string, partitions int, settings ...string) string {
	t.Helper()
	configs := map[string]*string{}
	for _, setting := range settings {
		key, value, _ := strings.Cut(setting, "=")
		configs[key] = &value
	}
	_, err := k.Admin(t).CreateTopic(t.Context(), int32(partitions), int16(len(k.Addrs)), configs, name)
	Must(t, err)
	k.await(t, "topic "+name+" is served", func(ctx context.Context, client *kafka.Client) bool {
		topic, err := client.Topic(ctx, name, kafka.TopicID{})
		if err == nil {
			_, err = client.Offsets(ctx, topic.Partitions, kafka.End)
		}
		return err == nil
	})
	return name
}

// Delete removes a topic and waits until no broker knows it.
func (k Kafka) Delete(t testing.TB, name string) {
	t.Helper()
	_, err := k.Admin(t).DeleteTopic(t.Context(), name)
	Must(t, err)
	k.await(t, "topic "+name+" is gone", func(ctx context.Context, client *kafka.Client) bool {
		_, err := client.Topic(ctx, name, kafka.TopicID{})
		return fault.ReasonOf(err) == fault.TopicMissing
	})
}

func (k Kafka) await(t testing.TB, what string, done func(context.Context, *kafka.Client) bool) {
	t.Helper()
	client, err := k.Cluster().Client()
	Must(t, err)
	defer client.Close()
	Eventually(t, what, func() bool { return done(t.Context(), client) })
}

// Trim deletes the records of partition 0 below an offset.
func (k Kafka) Trim(t testing.TB, topic string, before int64) {
	t.Helper()
	var offsets kadm.Offsets
	offsets.AddOffset(topic, 0, before, -1)
	responses, err := k.Admin(t).DeleteRecords(t.Context(), offsets)
	Must(t, err)
	Must(t, responses.Error())
}

// Produce writes values to a partition and waits for them.
func Produce(t testing.TB, client *kgo.Client, topic string, partition int, values ...string) {
	t.Helper()
	records := make([]*kgo.Record, len(values))
	for i, value := range values {
		records[i] = &kgo.Record{Topic: topic, Partition: int32(partition), Value: []byte(value)}
	}
	Must(t, client.ProduceSync(t.Context(), records...).FirstErr())
}

// Must ends the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// WantError requires an error with a reason, or with none if that is empty, whose text has every phrase.
func WantError(t testing.TB, err error, reason fault.Reason, phrases ...string) {
	t.Helper()
	if err == nil || fault.ReasonOf(err) != reason {
		t.Fatalf("got error %v with reason %q, want one with reason %q", err, fault.ReasonOf(err), reason)
	}
	for _, phrase := range phrases {
		if !strings.Contains(err.Error(), phrase) {
			t.Errorf("error %q does not say %q", err, phrase)
		}
	}
	t.Log(err)
}

// Eventually waits for a condition.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !done(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}
