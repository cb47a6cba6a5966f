//go:build servers

package crash

import (
	"flag"
	"log"
	"testing"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/servers"
	"tidemark.dev/tidemark/test/workload"
)

type spec = v1alpha1.RevenuePipelineSpec

// The places of the sinks in the rig's spec.
const (
	postgresSink = iota
	kafkaSink
	filesSink
)

// shared holds the servers that no test harms.
var shared rig.Rig

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them run at once than there are cores, unless -parallel says otherwise.
	if err := flag.Set("test.parallel", "6"); err != nil {
		log.Fatal(err)
	}
	var err error
	if shared, err = rig.Start(servers.KafkaOptions{Properties: map[string]string{"log.cleaner.backoff.ms": "500"}}); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := shared.Close(); err != nil {
		log.Fatal(err)
	}
}

// prepare returns a pipeline that has not started, with an empty source topic and an input for that.
func prepare(t *testing.T, r rig.Rig, o rig.Options, input workload.Options) (*rig.Pipeline, *rig.Feed) {
	t.Helper()
	p := r.NewPipeline(t, o)
	rig.Must(t, r.Kafka.CreateTopic(t.Context(), p.Topic(), rig.Partitions, nil))
	return p, p.NewFeed(input)
}

// warmUp starts a pipeline and gives it state that is both published and checkpointed.
func warmUp(t *testing.T, p *rig.Pipeline, feed *rig.Feed) {
	t.Helper()
	feed.Send(3000)
	p.Start()
	feed.Drain()
	p.AwaitCheckpoints()
	p.AwaitReady()
}

// running returns a pipeline on the shared servers that has read the start of the default input.
func running(t *testing.T, o rig.Options) (*rig.Pipeline, *rig.Feed) {
	t.Helper()
	p, feed := prepare(t, shared, o, workload.Options{})
	warmUp(t, p, feed)
	return p, feed
}

func postgresOnly(s *spec) { s.Sinks = s.Sinks[:postgresSink+1] }
