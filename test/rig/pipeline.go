package rig

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/test/servers"
)

// Options describe a pipeline.
type Options struct {
	// Workers and Shards default to 2 each.
	Workers, Shards int
	// Edit changes the spec, which starts as baseManifest with every kind of sink.
	Edit func(*v1alpha1.RevenuePipelineSpec)
}

// baseManifest suits package workload. Its idleTimeout never passes, because at the speed at which tests
// replay event time, a moment's delay of one partition would otherwise be a day's.
const baseManifest = `
apiVersion: tidemark.dev/v1alpha1
kind: RevenuePipeline
metadata: {name: %[1]s}
spec:
  shards: %[2]d
  kafka: {brokers: %[3]s}
  source: {topics: [%[1]s-purchases]}
  fields: {dimensions: {country: country}}
  watermark: {idleTimeout: 1h}
  emitInterval: 500ms
  checkpoints: {url: "s3://%[4]s/checkpoints?endpoint=%[5]s", interval: 500ms}
  sinks:
    - postgres: {connection: {name: postgres, key: url}}
    - kafka: {topic: %[1]s-revenue}
    - files: {url: "file://%[6]s"}
`

var (
	postgresURL = v1alpha1.SecretKey{Name: "postgres", Key: "url"}
	s3KeyID     = v1alpha1.SecretKey{Name: "s3", Key: "id"}
	s3Key       = v1alpha1.SecretKey{Name: "s3", Key: "secret"}

	pipelines atomic.Int64
)

// Pipeline is one pipeline with topics, a database and a bucket of its own. Nothing runs until Start.
type Pipeline struct {
	Rig
	// Config is what Publish hands to the workers.
	Config  control.Config
	Workers []*Worker
	// Store stands between the workers and S3.
	Store *Proxy
	// Database is the connection string of the PostgreSQL sink, and Bucket holds the checkpoints.
	Database, Bucket string
	// Admin is a client of the source's cluster.
	Admin *kadm.Client

	t        testing.TB
	resource *v1alpha1.RevenuePipeline
	dir      string
	stores   map[string]store.Store
}

// NewPipeline prepares a pipeline whose tasks are spread over its workers. The merger is on the last.
func (r Rig) NewPipeline(t testing.TB, o Options) *Pipeline {
	t.Helper()
	p := &Pipeline{
		Rig: r, t: t, dir: t.TempDir(), Store: newProxy(t, r.S3.Endpoint), Database: r.Postgres.NewDatabase(t), Bucket: r.S3.NewBucket(t),
		Admin: kadm.NewClient(r.Kafka.Client(t, kgo.MetadataMinAge(pollPause))), stores: map[string]store.Store{},
	}
	for key, value := range map[v1alpha1.SecretKey]string{postgresURL: p.Database, s3KeyID: servers.S3AccessKey, s3Key: servers.S3SecretKey} {
		p.SetSecret(key, value)
	}

	name := fmt.Sprintf("p%d", pipelines.Add(1))
	brokers, err := json.Marshal(r.Kafka.Addrs())
	Must(t, err)
	p.resource, err = manifest.Load(fmt.Appendf(nil, baseManifest, name, cmp.Or(o.Shards, 2), brokers, p.Bucket, p.Store.URL, filepath.Join(p.dir, "files")))
	Must(t, err)
	p.staff(cmp.Or(o.Workers, 2))
	if o.Edit != nil {
		p.Edit(o.Edit)
	}
	return p
}

// PipelineOf prepares the pipeline of a whole manifest, which can use no server but Kafka.
// It has no Store, Database, Bucket or Admin.
func (r Rig) PipelineOf(t testing.TB, resource *v1alpha1.RevenuePipeline, workers int) *Pipeline {
	t.Helper()
	p := &Pipeline{Rig: r, t: t, dir: t.TempDir(), resource: resource}
	p.staff(workers)
	return p
}

func (p *Pipeline) staff(workers int) {
	p.t.Helper()
	name := p.resource.Name
	p.Config = control.Config{Version: control.ConfigVersion, Namespace: "test", Name: name, UID: name, Revenue: &p.resource.Spec}
	for i := range workers {
		p.Workers = append(p.Workers, newWorker(p, fmt.Sprintf("%s-%d", name, i)))
	}
	p.Assign(p.Workers...)
}

func (p *Pipeline) secretsDir() string { return filepath.Join(p.dir, "secrets") }

// Spec returns the current spec.
func (p *Pipeline) Spec() *v1alpha1.RevenuePipelineSpec { return p.Config.Revenue }

// Topic returns the first source topic.
func (p *Pipeline) Topic() string { return p.Config.Pipeline().Source.Topics[0] }

// Merger returns the merger's task number.
func (p *Pipeline) Merger() int { return int(p.Config.Pipeline().Shards) }

// Edit changes the spec, which the API's rules must still admit, and publishes it.
func (p *Pipeline) Edit(change func(*v1alpha1.RevenuePipelineSpec)) {
	p.t.Helper()
	change(p.Spec())
	text, err := json.Marshal(p.resource)
	Must(p.t, err)
	p.resource, err = manifest.Load(text)
	Must(p.t, err)
	p.Config.Revenue = &p.resource.Spec
	p.Publish()
}

// Assign spreads the shards over some workers, gives the merger to the last of them, and publishes that.
func (p *Pipeline) Assign(workers ...*Worker) {
	p.t.Helper()
	p.Config.Workers = map[string]control.Duties{}
	for task := range p.Merger() + 1 {
		w := workers[task%len(workers)]
		if task == p.Merger() {
			w = workers[len(workers)-1]
		}
		p.Config.Workers[w.Name] = control.Duties{Run: append(p.Config.Workers[w.Name].Run, task)}
	}
	p.Publish()
}

// Publish gives Config, under a new serial, to every worker that is not CutOff.
func (p *Pipeline) Publish() {
	p.t.Helper()
	p.Config.Serial++
	data, err := json.Marshal(p.Config)
	Must(p.t, err)
	for _, w := range p.Workers {
		if !w.CutOff {
			Must(p.t, os.WriteFile(w.configFile+".new", data, 0o600))
			Must(p.t, os.Rename(w.configFile+".new", w.configFile))
		}
	}
}

// Start starts the workers that are down.
func (p *Pipeline) Start() {
	p.t.Helper()
	for _, w := range p.Workers {
		if !w.started {
			w.Start()
		}
	}
}

// Kill ends every worker with SIGKILL, having frozen them all so that none sees another die.
func (p *Pipeline) Kill() {
	p.t.Helper()
	for _, w := range p.Workers {
		w.Freeze()
	}
	for _, w := range p.Workers {
		w.Kill()
	}
}

// Savepoint takes a savepoint and returns its URL.
func (p *Pipeline) Savepoint(id string) (url string) {
	p.t.Helper()
	p.Config.Savepoints = append(p.Config.Savepoints, control.SavepointRequest{ID: id})
	p.Publish()
	p.Await("savepoint "+id, func() error {
		status, err := p.Status()
		for _, s := range status.Savepoints {
			if s.ID == id && s.Done {
				url = s.URL
				return nil
			}
		}
		return cmp.Or(err, fmt.Errorf("the savepoints are %+v", status.Savepoints))
	})
	return url
}

// Restore replaces the state with a savepoint, and waits until the workers run on that.
func (p *Pipeline) Restore(url string) {
	p.t.Helper()
	p.Config.Restore = &control.Restore{Token: fmt.Sprintf("restore-%d", p.Config.Serial), URL: url}
	p.Publish()
	if status := p.AwaitReady(); status.Restored != p.Config.Restore.Token {
		p.t.Fatalf("the workers are ready, but their last restore is %q", status.Restored)
	}
}
