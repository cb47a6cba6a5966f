//go:build servers

package servers_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/jackc/pgx/v5"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"tidemark.dev/tidemark/test/servers"
)

func wantRecord(t *testing.T, k *servers.Kafka, topic, want string) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	fetches := k.Client(t, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted())).PollFetches(ctx)
	check(t, fetches.Err())
	if got := string(fetches.Records()[0].Value); got != want {
		t.Fatalf("read %q, want %q", got, want)
	}
}

func TestKafkaKeepsATransactionAcrossAKill(t *testing.T) {
	k := servers.NewKafka(t, servers.KafkaOptions{})
	check(t, k.CreateTopic(t.Context(), "events", 2, map[string]string{"cleanup.policy": "delete"}))
	client := k.Client(t, kgo.TransactionalID("writer"), kgo.DefaultProduceTopic("events"))
	check(t, client.BeginTransaction())
	check(t, client.ProduceSync(t.Context(), kgo.StringRecord("kept")).FirstErr())
	check(t, client.EndTransaction(t.Context(), kgo.TryCommit))

	check(t, k.Brokers[0].Kill())
	check(t, k.Brokers[0].Start())
	wantRecord(t, k, "events", "kept")
}

func TestKafkaServesFromTheLastOfThreeBrokers(t *testing.T) {
	k := servers.NewKafka(t, servers.KafkaOptions{Brokers: 3})
	check(t, k.CreateTopic(t.Context(), "events", 1, nil))
	client := k.Client(t, kgo.DefaultProduceTopic("events"))
	check(t, client.ProduceSync(t.Context(), kgo.StringRecord("replicated")).FirstErr())

	topics, err := kadm.NewClient(client).ListTopics(t.Context(), "events")
	check(t, err)
	leader := topics["events"].Partitions[0].Leader
	check(t, k.Brokers[leader].Kill())
	check(t, k.Brokers[(leader+1)%3].Kill())
	wantRecord(t, k, "events", "replicated")
}

func TestKafkaTakesListenersPropertiesAndFormatArguments(t *testing.T) {
	k := servers.NewKafka(t, servers.KafkaOptions{
		Listeners: map[string]string{"SCRAM": "SASL_PLAINTEXT"},
		Properties: map[string]string{
			"sasl.enabled.mechanisms":                            "SCRAM-SHA-256",
			"listener.name.scram.scram-sha-256.sasl.jaas.config": "org.apache.kafka.common.security.scram.ScramLoginModule\nrequired;",
			"authorizer.class.name":                              "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		},
		FormatArgs: []string{"--add-scram", "SCRAM-SHA-256=[name=alice,password=secret]"},
	})
	check(t, k.CreateTopic(t.Context(), "events", 1, nil))
	alice := k.Client(t, kgo.SeedBrokers(k.ListenerAddrs("SCRAM")...), kgo.DefaultProduceTopic("events"),
		kgo.SASL(scram.Auth{User: "alice", Pass: "secret"}.AsSha256Mechanism()))
	if err := alice.ProduceSync(t.Context(), kgo.StringRecord("x")).FirstErr(); !errors.Is(err, kerr.TopicAuthorizationFailed) {
		t.Fatalf("a user who is logged in but has no ACL got %v", err)
	}
}

func TestPostgresFreezesItsBackendsAndSurvivesAKill(t *testing.T) {
	p := servers.NewPostgres(t, servers.PostgresOptions{})
	dsn := p.NewDatabase(t)
	conn, err := pgx.Connect(t.Context(), dsn)
	check(t, err)
	_, err = conn.Exec(t.Context(), "CREATE TABLE kept AS SELECT 7 AS n")
	check(t, err)

	check(t, p.Freeze())
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	if err := conn.Ping(ctx); err == nil {
		t.Fatal("an open connection answered while the server was frozen")
	}
	check(t, p.Kill())
	check(t, p.Start())

	conn, err = pgx.Connect(t.Context(), dsn)
	check(t, err)
	var n int
	check(t, conn.QueryRow(t.Context(), "SELECT n FROM kept").Scan(&n))
	if n != 7 {
		t.Fatalf("read %d, want 7", n)
	}
}

// Checkpoint fencing rests on this, and some S3 look-alikes ignore the header.
func TestS3LetsOneOfManyConditionalWritersWin(t *testing.T) {
	s := servers.NewS3(t, servers.S3Options{})
	bucket := s.NewBucket(t)
	create := func(key string) error {
		_, err := s.Client().PutObject(t.Context(), &s3.PutObjectInput{
			Bucket: &bucket, Key: &key, IfNoneMatch: aws.String("*"), Body: strings.NewReader("claim"),
		})
		return err
	}
	for round := range 20 {
		var wins atomic.Int32
		var writers sync.WaitGroup
		for range 8 {
			writers.Go(func() {
				if create(fmt.Sprint("manifest-", round)) == nil {
					wins.Add(1)
				}
			})
		}
		writers.Wait()
		if wins.Load() != 1 {
			t.Fatalf("round %d: %d writers won", round, wins.Load())
		}
	}
	check(t, s.Kill())
	check(t, s.Start())
	if err := create("manifest-0"); err == nil || !strings.Contains(err.Error(), "PreconditionFailed") {
		t.Fatalf("after a restart, writing over an object gave %v", err)
	}
}
