// Package cluster runs a pipeline of any kind inside one process: an in-memory Kafka broker on loopback, two
// workers as they run in pods, and checkpoints in a temporary directory. Its caller plays the operator.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"path/filepath"
	"slices"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/host"
	"tidemark.dev/tidemark/runtime/sched"
	"tidemark.dev/tidemark/runtime/worker"
)

// Cluster is for one goroutine.
type Cluster struct {
	dir     string
	broker  *kfake.Cluster
	client  *kgo.Client
	config  control.Config
	members []*member
	leaving *member
}

type member struct {
	*worker.Worker
	job *sched.Job
}

// Start starts a broker with one source topic.
func Start(topic string, partitions int32) (_ *Cluster, err error) {
	c := new(Cluster)
	parent, err := filepath.Abs(os.TempDir())
	if err == nil {
		c.dir, err = os.MkdirTemp(parent, "tidemark-demo-")
	}
	if err != nil {
		return nil, fmt.Errorf("make a directory for checkpoints (TMPDIR says where): %w", err)
	}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("start the embedded broker: %w", err), c.Close())
		}
	}()
	if c.broker, err = kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(partitions, topic)); err != nil {
		return nil, err
	}
	c.client, err = kgo.NewClient(kgo.SeedBrokers(c.Broker()), kgo.DefaultProduceTopic(topic), kgo.ProducerLinger(0),
		kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Broker is the address for spec.kafka.brokers.
func (c *Cluster) Broker() string { return c.broker.ListenAddrs()[0] }

// CheckpointURL is the value for spec.checkpoints.url.
func (c *Cluster) CheckpointURL() string {
	return (&url.URL{Scheme: "file", Path: filepath.Join(c.dir, "checkpoints")}).String()
}

// Run starts the workers on a configuration that holds a name and a spec.
func (c *Cluster) Run(config control.Config) {
	config.Version, config.Namespace, config.UID = control.ConfigVersion, "demo", "demo"
	c.config = config
	for _, name := range []string{"worker-0", "worker-1"} {
		// Whatever a worker would log as a failure is also in its status.
		w := host.NewWorker(host.Options{Name: name, DataDir: filepath.Join(c.dir, name), Log: slog.New(slog.DiscardHandler)})
		job := sched.Start(context.Background(), sched.Real{}, func(ctx context.Context) error { w.Run(ctx); return nil })
		c.members = append(c.members, &member{w, job})
	}
	c.assign(c.members)
}

// assign deals the tasks out, the merger to the first worker.
func (c *Cluster) assign(members []*member) {
	c.config.Serial++
	config, merger := c.config, int(c.config.Pipeline().Shards)
	config.Workers = map[string]control.Duties{}
	for task := range merger + 1 {
		name := members[(merger-task)%len(members)].Name
		config.Workers[name] = control.Duties{Run: append(config.Workers[name].Run, task)}
	}
	for _, m := range members {
		m.Configure(&config)
	}
}

// StopLeader begins to stop the worker that runs the merger, and returns its name.
func (c *Cluster) StopLeader() string {
	c.leaving = c.members[0]
	c.leaving.job.Cancel()
	return c.leaving.Name
}

// MoveTasks gives every task to the worker that StopLeader left running, and returns its name.
func (c *Cluster) MoveTasks() string {
	c.assign(c.members[1:])
	return c.members[1].Name
}

// Worker describes a worker.
type Worker struct {
	Name    string
	Stopped bool
	// Tasks counts those that it runs.
	Tasks int
}

// Status describes the pipeline.
type Status struct {
	// Ready says that every worker that has not been stopped runs all that it was last assigned.
	Ready   bool
	Workers []Worker
	// Totals is nil while no merger runs.
	Totals   *control.Totals
	Problems []control.Problem
}

// Status asks the workers.
func (c *Cluster) Status() Status {
	all := Status{Ready: true}
	for _, m := range c.members {
		if m == c.leaving {
			all.Workers = append(all.Workers, Worker{Name: m.Name, Stopped: true})
			continue
		}
		status := m.Status()
		running := slices.DeleteFunc(status.Tasks, func(t control.TaskStatus) bool { return t.Phase != control.Running })
		all.Ready = all.Ready && status.Ready && status.Serial == c.config.Serial
		all.Workers = append(all.Workers, Worker{Name: m.Name, Tasks: len(running)})
		all.Problems = append(all.Problems, status.Problems...)
		if status.Totals != nil {
			all.Totals = status.Totals
		}
	}
	return all
}

// Send writes records to the partitions of the source that they name.
func (c *Cluster) Send(ctx context.Context, records []*kgo.Record) error {
	if len(records) == 0 {
		return nil
	}
	return c.client.ProduceSync(ctx, records...).FirstErr()
}

// Follow has Received read topics, which must exist, from their starts.
func (c *Cluster) Follow(topics ...string) { c.client.AddConsumeTopics(topics...) }

// Received returns the committed records that have come since the last call. It does not wait.
func (c *Cluster) Received() ([]*kgo.Record, error) {
	fetches := c.client.PollFetches(nil) //nolint:staticcheck // A nil context is how franz-go is told not to wait.
	return fetches.Records(), fetches.Err()
}

// Close stops the workers and the broker, and removes the directory.
func (c *Cluster) Close() error {
	var err error
	for _, m := range c.members {
		m.job.Cancel()
	}
	for _, m := range c.members {
		err = errors.Join(err, m.job.Join())
	}
	if c.client != nil {
		c.client.Close()
	}
	if c.broker != nil {
		c.broker.Close()
	}
	return errors.Join(err, os.RemoveAll(c.dir))
}
