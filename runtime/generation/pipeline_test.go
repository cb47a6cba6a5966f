package generation_test

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/generation"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/runtime/worker"
	"tidemark.dev/tidemark/test/sim/loop"
	"tidemark.dev/tidemark/test/sim/world"
)

const spec = `
apiVersion: tidemark.dev/v1alpha1
kind: RevenuePipeline
metadata: {name: sales}
spec:
  shards: 2
  kafka: {brokers: ["kafka:9092"]}
  source: {topics: [orders]}
  sinks: [{kafka: {topic: revenue}}]
  checkpoints: {url: "s3://bucket/state"}
  window: {size: 1m, allowedLateness: 1m}
  watermark: {outOfOrderness: 0s}
  fields: {dimensions: {country: country}}
`

// pipeline is one worker in a simulated world in which nothing fails.
type pipeline struct {
	*world.World
	t       *testing.T
	config  control.Config
	orders  *world.Partition
	process *loop.Process
	worker  *worker.Worker
	rows    []string
}

func newPipeline(t *testing.T) *pipeline {
	resource, err := manifest.Load([]byte(spec))
	must(t, err)
	p := &pipeline{t: t, World: &world.World{Loop: loop.New(rand.New(rand.NewPCG(1, 1)), time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC))}}
	t.Cleanup(p.Close)
	p.OnWrite, p.Store.OnChange, p.Exchange.OnAppend = func(*loop.Process) {}, func(string) {}, func() {}
	p.Sinks[0].OnRow = func(_ sink.Owner, row sink.Row) { p.rows = append(p.rows, string(row.Value)) }
	topic := p.Source.Create("orders")
	topic.Grow()
	p.orders = topic.Partitions[0]
	p.config = control.Config{Name: "sales", UID: "uid", Revenue: &resource.Spec, Workers: map[string]control.Duties{"w": {Run: []int{0, 1, 2}}}}
	p.restart()
	return p
}

// restart replaces the worker with one that has an empty disk and no configuration yet.
func (p *pipeline) restart() {
	if p.process != nil {
		p.process.Kill()
	}
	p.process = p.Start("w")
	link := p.Link(p.process)
	w := worker.New(worker.Options{
		Name: "w", Sched: p.process, Log: slog.New(slog.DiscardHandler), FS: link.Mount(p.NewDisk()), DataDir: world.DataDir,
		TableBytes: func(int) int { return 1 << 12 }, FrameBytes: engine.FrameBytes, Connect: link.Connect,
	})
	p.worker = w
	p.process.Go(func() { w.Run(context.Background()) })
}

// run applies the configuration and lets time pass.
func (p *pipeline) run(span time.Duration) {
	p.config.Serial++
	config := p.config
	config.Revenue = config.Revenue.DeepCopy()
	p.worker.Configure(&config)
	p.process.Stir()
	must(p.t, p.Run(span))
}

// buy writes a purchase at a time of the day.
func (p *pipeline) buy(id, clock string, amount int) {
	p.orders.Append(p.Now().UnixMilli(), fmt.Appendf(nil, `{"event_id":%q,"event_time":"2030-01-01T%sZ","amount":%d,"country":"DE"}`, id, clock, amount))
}

func (p *pipeline) wantRow(parts ...string) {
	p.t.Helper()
	if !slices.ContainsFunc(p.rows, func(row string) bool {
		return !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(row, part) })
	}) {
		p.t.Errorf("no row has %q; the problems are %+v, and the rows\n%s", parts, p.worker.Status().Problems, strings.Join(p.rows, "\n"))
	}
}

func (p *pipeline) wantStall(reason fault.Reason, text string) {
	p.t.Helper()
	status := p.worker.Status()
	if status.Ready || !slices.ContainsFunc(status.Problems, func(problem control.Problem) bool {
		return problem.Stalled && problem.Reason == string(reason) && strings.Contains(problem.Message, text)
	}) {
		p.t.Errorf("want %s with %q, got %+v", reason, text, status)
	}
}

func TestLostStateStallsUntilAResetIsAskedFor(t *testing.T) {
	p := newPipeline(t)
	p.buy("a", "12:00:00", 1)
	p.run(30 * time.Second)
	p.restart()
	for _, key := range slices.Clone(p.Store.Keys("")) {
		p.Store.Set(key, nil)
	}
	p.run(10 * time.Second)
	p.wantStall(fault.CheckpointMissing, "set spec.state.reset to 1")

	p.config.Revenue.State.Reset = 1
	p.run(30 * time.Second)
	p.wantRow(`"revenue":"1.00"`, fmt.Sprintf(`"revision":%d`, 2<<32+1))
}

func TestNewStateStaysOutOfAnExchangeThatIsInUse(t *testing.T) {
	p := newPipeline(t)
	p.run(30 * time.Second)
	// The first worker runs on, as if in another cluster with a store of its own.
	p.process = nil
	p.restart()
	connect := p.worker.Connect
	p.worker.Connect = func(ctx context.Context, config *control.Config) (*generation.Site, error) {
		site, err := connect(ctx, config)
		site.Store, site.Sinks = store.NewMemory(), nil
		return site, err
	}
	p.run(time.Minute)
	p.wantStall(fault.StateInUse, "another pipeline is writing to the exchange")
}

func TestAnAcknowledgementCoversOnlyTheLossThatItNames(t *testing.T) {
	p := newPipeline(t)
	p.run(time.Second)
	p.restart()
	for _, id := range []string{"a", "b", "c", "d", "e"} {
		p.buy(id, "12:00:00", 1)
	}
	p.orders.Start = 2
	p.run(10 * time.Second)
	p.wantStall(fault.SourceDataLoss, `"orders/0:0-1"`)

	p.orders.Start = 4
	p.config.Revenue.Source.AcknowledgeLoss = []string{"orders/0:0-1"}
	p.run(10 * time.Second)
	p.wantStall(fault.SourceDataLoss, `"orders/0:2-3"`)

	p.config.Revenue.Source.AcknowledgeLoss = []string{"orders/0:0-1", "orders/0:2-3"}
	p.run(30 * time.Second)
	p.wantRow(`"revenue":"1.00"`)
}

func TestAnOutageShowsForEachComponentAndEndsIdleness(t *testing.T) {
	p := newPipeline(t)
	p.run(90 * time.Second)
	if partition := p.worker.Status().Partitions[0]; !partition.Idle {
		t.Fatalf("the partition is %+v", partition)
	}
	p.Outages[world.SourceService], p.Outages[world.ExchangeService] = time.Hour, time.Hour
	p.run(30 * time.Second)
	status := p.worker.Status()
	if partition := status.Partitions[0]; partition.Idle || partition.Waiting != "the source is not answering" {
		t.Errorf("the partition is %+v", partition)
	}
	for _, component := range []control.Component{control.Source, control.Exchange} {
		if !slices.ContainsFunc(status.Problems, func(problem control.Problem) bool { return problem.Component == component }) {
			t.Errorf("%s is not among %+v", component, status.Problems)
		}
	}
}

func TestAPurgeLeavesNothing(t *testing.T) {
	p := newPipeline(t)
	p.buy("a", "12:00:00", 1)
	p.config.Savepoints = []control.SavepointRequest{{ID: "last"}}
	p.run(30 * time.Second)
	p.config.Purge = true
	p.run(10 * time.Second)
	if keys := p.Store.Keys(""); len(keys) > 0 || p.Exchange.Bounds() != nil || !p.worker.Status().Purged {
		t.Errorf("left %v and %v: %+v", keys, p.Exchange.Bounds(), p.worker.Status())
	}
}
