//go:build linux

package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/test/formats"
	"tidemark.dev/tidemark/test/measure"
	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/servers"
	"tidemark.dev/tidemark/test/workload"
	"tidemark.dev/tidemark/test/workload/posts"
)

const (
	shards, produceRecords = 4, 50_000
	// usualRows is the records that a sink is measured with. Each makes a result of its own.
	usualRows = 20_000
	// postsPerList is how many posts arrive in each minute of a trending pipeline.
	usualPosts, postsPerList = 100_000, 200

	pollPause, patience = 20 * time.Millisecond, 2 * time.Minute
)

type spec = v1alpha1.RevenuePipelineSpec

// recordFormat is a way to write purchases to a topic.
type recordFormat struct {
	name   string
	encode func(formats.Purchase) []byte
}

var jsonRecords = recordFormat{"JSON", formats.JSON}

// pipelines are the features of a worker.
func (b *bench) pipelines() []feature {
	source := func(format recordFormat) feature {
		return feature{"Worker, " + format.name, usualRecords, "records", func(t *testing.T, size int) measure.Usage {
			return b.prepare(t, size, format, func(*spec) {}).catchUp()
		}}
	}
	sink := func(name string, choose func([]v1alpha1.Sink) v1alpha1.Sink) feature {
		return feature{"Sink, " + name, usualRows, "results", func(t *testing.T, size int) measure.Usage { return b.sink(t, size, choose) }}
	}
	postgres := func(mode v1alpha1.PostgresMode) feature {
		return sink("PostgreSQL "+string(mode), func(all []v1alpha1.Sink) v1alpha1.Sink {
			all[0].Postgres.Mode = mode
			return all[0]
		})
	}
	return []feature{
		source(jsonRecords), source(recordFormat{"Avro", formats.Avro.Encode}), source(recordFormat{"Protobuf", formats.Protobuf.Encode}),
		{"Worker, JSON with an archive", usualRecords, "records", b.archive},
		{"Savepoint", usualRecords, "IDs", func(t *testing.T, size int) measure.Usage {
			used, _ := b.caughtUp(t, size).savepoint()
			return used
		}},
		{"Restore", usualRecords, "IDs", b.restore},
		sink("Kafka", func(all []v1alpha1.Sink) v1alpha1.Sink { return all[1] }),
		postgres("Upsert"), postgres("Changelog"),
		sink("files", func(all []v1alpha1.Sink) v1alpha1.Sink { return all[2] }),
		{"Trending into Redis", usualPosts, "posts", b.trending},
	}
}

// pipeline has one worker, and a source that holds all its records before that starts.
type pipeline struct {
	*rig.Pipeline
	t       *testing.T
	records int
	// truth is unset for posts.
	truth *workload.Truth
}

// prepare returns a pipeline that has not started. It writes to the first of its sinks, as edit leaves them.
func (b *bench) prepare(t *testing.T, size int, format recordFormat, edit func(*spec)) pipeline {
	in, topic := b.input(t, size), fmt.Sprint(format.name, "-", size)
	p := b.NewPipeline(t, rig.Options{Workers: 1, Shards: shards, Edit: func(s *spec) {
		s.Source.Topics = []string{topic}
		if format.name != jsonRecords.name {
			s.Input.Registry = &v1alpha1.SchemaRegistry{URL: formats.NewRegistry(t).URL()}
		}
		edit(s)
		s.Sinks = s.Sinks[:1]
	}})
	if !b.topics[topic] {
		rig.Must(t, b.Kafka.CreateTopic(t.Context(), topic, rig.Partitions, nil))
		producer := p.Producer()
		var records []*kgo.Record
		for i, purchase := range in.purchases {
			records = append(records, &kgo.Record{Topic: topic, Partition: in.partitions[i], Timestamp: purchase.Received, Value: format.encode(purchase)})
			if len(records) == produceRecords || i == len(in.purchases)-1 {
				p.Produce(producer, records...)
				records = nil
			}
		}
		b.topics[topic] = true
	}
	return pipeline{p, t, in.truth.Records, &in.truth}
}

// await is like AwaitStatus, but looks often enough to time something.
func (p pipeline) await(what string, ok func(control.Status) bool) control.Status {
	for began := time.Now(); ; time.Sleep(pollPause) {
		status, err := p.Status()
		if err == nil && status.Totals != nil && ok(status) {
			return status
		} else if time.Since(began) > patience {
			p.t.Fatalf("waited %v for %s: %v", patience, what, err)
		}
	}
}

// since returns what the worker has used since a time, at which it had used some CPU.
func (p pipeline) since(began time.Time, before time.Duration) measure.Usage {
	return measure.Usage{Wall: time.Since(began), CPU: p.cpu() - before, Peak: p.Workers[0].PeakMemory()}
}

func (p pipeline) cpu() time.Duration {
	used, err := measure.CPU(p.Workers[0].PID())
	rig.Must(p.t, err)
	return used
}

// catchUp starts the worker, and measures it until the sink has every record's result and each of also holds.
func (p pipeline) catchUp(also ...func(control.Status) bool) measure.Usage {
	runtime.GC() // so that this process rests meanwhile
	began := time.Now()
	p.Start()
	c := p.await("every record", func(s control.Status) bool {
		return s.Totals.Counters.Records >= int64(p.records) && !s.Totals.CatchingUp
	}).Totals.Counters
	// The merger's checkpoint waits for the sink.
	counted := time.Now()
	p.await("a checkpoint of every task", func(s control.Status) bool {
		return !slices.ContainsFunc(s.Tasks, func(task control.TaskStatus) bool { return task.Checkpointed.Before(counted) })
	})
	for _, ok := range also {
		p.await("the rest of the work", ok)
	}
	used := p.since(began, 0)
	if want := p.truth; want != nil && (c.Counted+c.TooLate != int64(want.Unique) || c.Duplicates != int64(want.Duplicates)) {
		p.t.Fatalf("the counters are %+v; want %d counted or too late, and %d duplicates", c, want.Unique, want.Duplicates)
	}
	return used
}

func (b *bench) caughtUp(t *testing.T, size int) pipeline {
	p := b.prepare(t, size, jsonRecords, func(*spec) {})
	p.catchUp()
	return p
}

func (b *bench) archive(t *testing.T, size int) measure.Usage {
	p := b.prepare(t, size, jsonRecords, func(s *spec) {
		s.Archive = &v1alpha1.Archive{Interval: metav1.Duration{Duration: time.Second}, Retention: metav1.Duration{Duration: 876_000 * time.Hour}}
	})
	return p.catchUp(func(control.Status) bool {
		keys, err := p.State().List(t.Context(), "archive/records/")
		rig.Must(t, err)
		archived := 0
		for _, key := range keys {
			var from, to int
			_, err := fmt.Sscanf(strings.ReplaceAll(path.Base(key), "-", " "), "%d %d", &from, &to)
			rig.Must(t, err)
			archived += to - from
		}
		return archived == p.records
	})
}

// request publishes the configuration, and measures the worker until it has done what that asks.
func (p pipeline) request(what string, done func(control.Status) bool) (measure.Usage, control.Status) {
	began, before := time.Now(), p.cpu()
	p.Publish()
	status := p.await(what, done)
	return p.since(began, before), status
}

func (p pipeline) savepoint() (_ measure.Usage, url string) {
	p.Config.Savepoints = []control.SavepointRequest{{ID: "timed"}}
	used, status := p.request("the savepoint", func(s control.Status) bool { return len(s.Savepoints) > 0 && s.Savepoints[0].Done })
	return used, status.Savepoints[0].URL
}

func (b *bench) restore(t *testing.T, size int) measure.Usage {
	p := b.caughtUp(t, size)
	_, url := p.savepoint()
	p.Config.Restore = &control.Restore{Token: "timed", URL: url}
	used, _ := p.request("the restore", func(s control.Status) bool {
		return s.Ready && s.Restored == "timed" && s.Totals.Counters.Records == int64(p.records)
	})
	return used
}

// sink groups by user, so that nearly every record makes a row.
func (b *bench) sink(t *testing.T, size int, choose func([]v1alpha1.Sink) v1alpha1.Sink) measure.Usage {
	p := b.prepare(t, size, jsonRecords, func(s *spec) {
		s.Fields.Dimensions, s.Window.MaxGroups = map[string]string{"user": "user_id"}, int32(size)
		s.Sinks[0] = choose(s.Sinks)
	})
	used := p.catchUp()
	counted := p.AwaitReady().Totals.Counters.Counted
	rows, err := p.Rows(p.Spec().Sinks[0], "results")
	events := map[string]int64{}
	for _, row := range rows {
		var r workload.Result
		err = cmp.Or(err, json.Unmarshal(row, &r))
		key := workload.Key(r.WindowStart, r.Dimensions["user"])
		events[key] = max(events[key], r.EventCount)
	}
	var stored int64
	for _, n := range events {
		stored += n
	}
	rig.Must(t, cmp.Or(err, rig.Expect(stored == counted, "the sink has %d events of %d", stored, counted)))
	return used
}

func (b *bench) trending(t *testing.T, size int) measure.Usage {
	p := pipeline{Pipeline: b.NewPipeline(t, rig.Options{Workers: 1, Shards: shards}), t: t, records: size}
	redis := servers.NewRedis(t, servers.RedisOptions{})
	p.SetSecret(v1alpha1.SecretKey{Name: "redis", Key: "url"}, redis.URL())
	p.Become("TrendingPipeline", "fields: {eventTime: timestamp, arrivalTime: received_at}, watermark: {outOfOrderness: 10m}, "+
		"sinks: [{redis: {connection: {name: redis, key: url}, key: tags}}]")
	rig.Must(t, b.Kafka.CreateTopic(t.Context(), p.Topic(), posts.Partitions, nil))
	generator, end, span := posts.NewGenerator(1), time.Now().Truncate(time.Minute), time.Duration(size/postsPerList)*time.Minute
	p.Produce(p.Producer(), generator.Records(p.Topic(), size, end.Add(-span), span)...)
	used := p.catchUp()
	rig.Must(t, posts.CheckRedis(t.Context(), redis.Client, "tags", generator.Lists(), end))
	return used
}
