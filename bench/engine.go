package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/test/measure"
	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/servers"
	"tidemark.dev/tidemark/test/workload"
)

const (
	tidemark, flink, streams = "tidemark", "flink", "streams"

	// stall is how long a job may write nothing before it is given up.
	stall = 3 * time.Minute
)

var (
	engineNames = []string{tidemark, flink, streams}
	titles      = map[string]string{tidemark: "Tidemark", flink: "Flink", streams: "Kafka Streams"}
	sideOutputs = []string{"too-late", "conflicts", "invalid"}
)

// kafkaManifest leaves all that it can to the defaults.
const kafkaManifest = `
apiVersion: tidemark.dev/v1alpha1
kind: RevenuePipeline
metadata: {name: %[1]s}
spec:
  kafka: {brokers: [%[2]q]}
  source: {topics: [%[3]s]}
  fields: {arrivalTime: received_at, dimensions: {country: country}}
  exchange: {topic: %[1]s.exchange}
  sinks: [{kafka: {topic: %[1]s}}]
  checkpoints: {url: %[4]q}
`

// setup says how to run the revenue job. All but the engine is for Tidemark alone.
type setup struct {
	engine string
	// workers defaults to 1.
	workers int
	// limit, if set, confines the workers.
	limit *cgroup
}

// job is the revenue job on one engine, from a source to sink topics of its own.
type job struct {
	t         testing.TB
	broker    *broker
	source    *source
	sink      string
	start     func()
	processes []*servers.Process
	// pipeline is nil for a peer.
	pipeline *rig.Pipeline
}

// newSinks returns a job that has its topics and no engine.
func (k *broker) newSinks(t testing.TB, from *source, prefix string) *job {
	j := &job{t: t, broker: k, source: from, sink: k.topic(t, prefix, 1)}
	for _, output := range sideOutputs {
		rig.Must(t, k.CreateTopic(t.Context(), j.sink+"."+output, 1, nil))
	}
	return j
}

// newJob does all that should not be measured, and leaves the rest to start.
func (b *bench) newJob(t testing.TB, k *broker, from *source, s setup) *job {
	j := k.newSinks(t, from, s.engine)
	if s.engine != tidemark {
		command := b.java(t, s.engine, "Revenue", t.TempDir(), from.topic, k.Addrs()[0], j.sink)
		j.start = func() {
			j.processes = append(j.processes, servers.NewProcess(t, servers.Command{Name: titles[s.engine], Path: command[0], Args: command[1:]}))
		}
		return j
	}
	resource, err := manifest.Load(fmt.Appendf(nil, kafkaManifest, j.sink, k.Addrs()[0], from.topic, "file://"+t.TempDir()))
	rig.Must(t, err)
	j.pipeline = rig.Rig{Kafka: k.Kafka, Binary: b.binary(t)}.PipelineOf(t, resource, max(1, s.workers))
	j.start = func() {
		for _, w := range j.pipeline.Workers {
			limit := defaultLimit
			if s.limit != nil {
				w.Wrapper, limit = s.limit.wrapper(), s.limit.bytes
			}
			w.Flags = []string{"--memory-limit", strconv.FormatInt(limit, 10)}
			w.Start()
			j.processes = append(j.processes, w.Process())
		}
	}
	return j
}

func (j *job) pids() (pids []int) {
	for _, p := range j.processes {
		pids = append(pids, p.PID())
	}
	return pids
}

func (j *job) cpu() time.Duration {
	used, err := measure.CPU(j.pids()...)
	rig.Must(j.t, err)
	return used
}

// memory sums the resident bytes of the job's processes, and their peaks.
func (j *job) memory() (now, peak int64) {
	for _, p := range j.processes {
		ownNow, ownPeak, err := measure.Memory(p.PID())
		rig.Must(j.t, err)
		now, peak = now+ownNow, peak+ownPeak
	}
	return now, peak
}

// consumer reads the job's outputs. It asks for more than will come, so that it costs the broker
// one request in each wait, however often an engine writes.
func (j *job) consumer(isolation kgo.IsolationLevel, wait time.Duration) *kgo.Client {
	topics := []string{j.sink}
	for _, output := range sideOutputs {
		topics = append(topics, j.sink+"."+output)
	}
	return j.broker.Client(j.t, kgo.ConsumeTopics(topics...), kgo.FetchIsolationLevel(isolation),
		kgo.FetchMinBytes(512<<10), kgo.FetchMaxWait(wait))
}

// poll adds what arrives within a second to out, and reports whether anything did. The job must be running.
func (j *job) poll(client *kgo.Client, out *workload.Output) bool {
	ctx, cancel := context.WithTimeout(j.t.Context(), time.Second)
	defer cancel()
	fetches := client.PollFetches(ctx)
	rig.Must(j.t, j.t.Context().Err())
	if ctx.Err() == nil {
		rig.Must(j.t, fetches.Err())
	}
	for _, p := range j.processes {
		if !p.Running() {
			j.t.Fatalf("%s has exited: %v", p.Command.Name, p.Wait(j.t.Context()))
		}
	}
	for _, r := range fetches.Records() {
		output, side := strings.CutPrefix(r.Topic, j.sink+".")
		if !side {
			output = "results"
		}
		rig.Must(j.t, out.Add(output, r.Value))
	}
	return fetches.NumRecords() > 0
}

// awaitExact reads the outputs of a closed source from their start until they are exact, and returns when the last row came.
func (j *job) awaitExact(isolation kgo.IsolationLevel) time.Time {
	client := j.consumer(isolation, 50*time.Millisecond)
	defer client.Close()
	var out workload.Output
	for last := time.Now(); ; {
		if j.poll(client, &out) {
			last = time.Now()
			// Counting first keeps the check itself off the cores until the end.
			if truth := j.source.truth; out.Invalid >= truth.Invalid && out.Conflicts >= truth.Conflicts && j.source.check(out) == nil {
				return last
			}
		} else if time.Since(last) > stall {
			j.t.Fatalf("%s has had no row for %v, and is not exact: %v", j.sink, stall, j.source.check(out))
		}
	}
}

// awaitDurable waits until all that the job has written is committed and its state is saved.
func (j *job) awaitDurable() {
	committed := j.awaitExact(kgo.ReadCommitted())
	if j.pipeline == nil {
		return // A peer's commit follows the saving of its state.
	}
	j.pipeline.AwaitStatus("a checkpoint of every task", func(s control.Status) bool {
		return !slices.ContainsFunc(s.Tasks, func(task control.TaskStatus) bool { return task.Checkpointed.Before(committed) })
	})
}

// keepProfiles makes Tidemark's workers write their profiles and exit, if they are built to.
func (b *bench) keepProfiles(j *job) {
	if b.profile == "" || j.pipeline == nil {
		return
	}
	for _, p := range j.processes {
		rig.Must(j.t, p.Signal(syscall.SIGUSR1))
		rig.Must(j.t, p.Wait(j.t.Context()))
		j.t.Logf("wrote %s-%d.cpu.prof", b.profile, p.PID())
	}
}
