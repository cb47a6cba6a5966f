package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/bench/results"
	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/workload"
)

const (
	steadyRate  = 20_000
	markerEvery = 500 * time.Millisecond
	// markerPrefix starts the country of each marker, so that each has a row of its own.
	markerPrefix = "marker-"
)

// load is what was in use over a period, apart from JIT compilers.
type load struct {
	EngineCores float64 `json:"engine_cores"`
	BrokerCores float64 `json:"broker_cores"`
	// Resident is the engine's memory at the end.
	Resident int64 `json:"resident_bytes"`
}

type steadyRun struct {
	// Engine is empty for the run that has only the producer and the consumer.
	Engine string `json:"engine"`
	Busy   load   `json:"busy"`
	Idle   load   `json:"idle"`
	// Latencies are in ascending order.
	Latencies []time.Duration `json:"latencies_ns"`
}

func steadyScenario(t testing.TB, b *bench) {
	k := b.newBroker(t, b.engines...)
	var runs []steadyRun
	for _, engine := range b.engines {
		within(t, "steady: "+titles[engine], func(t testing.TB) {
			j := b.newJob(t, k, k.newSource(t, b.partitions), setup{engine: engine})
			run := j.steady(b.period)
			run.Engine = engine
			runs = append(runs, run)
			b.keepProfiles(j)
		})
	}
	within(t, "steady: no engine", func(t testing.TB) {
		j := k.newSinks(t, k.newSource(t, b.partitions), "none")
		done := j.feed(b.period/6, b.period/3, nil)
		watcher := j.watch()
		watcher.until(time.Now().Add(b.period / 6))
		busy := watcher.load(b.period / 3)
		rig.Must(t, <-done)
		runs = append(runs, steadyRun{Busy: busy, Idle: watcher.load(b.period / 6)})
	})

	table := results.Table{{"Engine", "Engine cores", "Broker cores", "Resident MiB", "Latency s: median", "99th", "Idle: engine cores", "Broker cores", "Resident MiB"}}
	for _, r := range runs {
		if r.Engine == "" {
			table = append(table, []string{"None", "", cores(r.Busy.BrokerCores), "", "", "", "", cores(r.Idle.BrokerCores), ""})
			continue
		}
		table = append(table, []string{
			titles[r.Engine], cores(r.Busy.EngineCores), cores(r.Busy.BrokerCores), results.MiB(r.Busy.Resident),
			seconds(percentile(r.Latencies, 50)), seconds(percentile(r.Latencies, 99)),
			cores(r.Idle.EngineCores), cores(r.Idle.BrokerCores), results.MiB(r.Idle.Resident),
		})
	}
	report(t, "steady", fmt.Sprintf("Steady: %d events a second for %v, every output exact", steadyRate, b.period), runs, table)
}

func cores(n float64) string { return fmt.Sprintf("%.3f", n) }

// percentile returns the least of some sorted values that at least p percent do not exceed.
func percentile(sorted []time.Duration, p float64) time.Duration {
	return sorted[int(math.Ceil(p*float64(len(sorted))/100))-1]
}

// steady lets a job warm up on live input, measures it for a period and then without input, and checks its output.
func (j *job) steady(period time.Duration) (r steadyRun) {
	warmUp := period / 2
	sent := make([]atomic.Int64, period/markerEvery)
	j.start()
	w, done := j.watch(), j.feed(warmUp, period, sent)
	w.until(time.Now().Add(warmUp))
	r.Busy = w.load(period)
	rig.Must(j.t, <-done)

	for began := time.Now(); len(w.seen) < len(sent); w.poll() {
		if time.Since(began) > stall {
			j.t.Fatalf("only %d of %d markers have come through", len(w.seen), len(sent))
		}
	}
	for marker, at := range w.seen {
		r.Latencies = append(r.Latencies, at.Sub(time.Unix(0, sent[marker].Load())))
	}
	slices.Sort(r.Latencies)

	w.until(time.Now().Add(period / 6)) // The last checkpoint is not idleness.
	r.Idle = w.load(period / 3)
	j.source.close(j.t)
	j.awaitExact(kgo.ReadCommitted())
	return r
}

// feed produces live purchases in the background. After the warm-up it adds a marker for each element of sent,
// where it stores the Unix nanosecond at which that was due. It fails if it cannot keep the rate.
func (j *job) feed(warmUp, period time.Duration, sent []atomic.Int64) <-chan error {
	s, span, done := j.source, warmUp+period, make(chan error, 1)
	start := time.Date(2026, 9, 24, 12, 0, 0, 0, time.UTC)
	options := workload.Options{Records: int(span.Seconds() * steadyRate), Span: span, Start: start, Partitions: s.partitions, Seed: 1}
	var running sync.WaitGroup
	j.t.Cleanup(running.Wait)
	running.Go(func() {
		began, marker := time.Now(), 0
		var err error
		s.truth, err = workload.Generate(options, workload.Paced(j.t.Context(), 1, func(r workload.Record) error {
			if due := warmUp + time.Duration(marker)*markerEvery; marker < len(sent) && r.Arrival.Sub(start) >= due {
				name := markerPrefix + strconv.Itoa(marker)
				sent[marker].Store(began.Add(due).UnixNano())
				marker++
				if err := s.send(workload.Marker(name, name, r.Partition, r.Arrival)); err != nil {
					return err
				}
			}
			return s.send(r)
		}))
		if late := time.Since(began) - span; err == nil && late > period/20 {
			err = fmt.Errorf("the producer fell %v behind %d events a second", late.Round(time.Millisecond), steadyRate)
		}
		done <- err
	})
	return done
}

// watcher reads a job's committed results as a user's consumer would.
type watcher struct {
	job    *job
	client *kgo.Client
	// seen holds when each marker first had a row.
	seen map[int]time.Time
}

func (j *job) watch() *watcher {
	return &watcher{job: j, client: j.consumer(kgo.ReadCommitted(), 200*time.Millisecond), seen: map[int]time.Time{}}
}

func (w *watcher) poll() {
	var out workload.Output
	w.job.poll(w.client, &out)
	for _, r := range out.Results {
		if number, ok := strings.CutPrefix(r.Dimensions["country"], markerPrefix); ok {
			marker, err := strconv.Atoi(number)
			rig.Must(w.job.t, err)
			if w.seen[marker].IsZero() {
				w.seen[marker] = time.Now()
			}
		}
	}
}

func (w *watcher) until(end time.Time) {
	for time.Now().Before(end) {
		w.poll()
	}
}

func (w *watcher) load(period time.Duration) (l load) {
	j := w.job
	engineCPU := func() time.Duration { return j.cpu() - compiling(j.pids()...) }
	began, engine, broker := time.Now(), engineCPU(), j.broker.cpu(j.t)
	w.until(began.Add(period))
	took := time.Since(began).Seconds()
	l.EngineCores, l.BrokerCores = (engineCPU()-engine).Seconds()/took, (j.broker.cpu(j.t)-broker).Seconds()/took
	l.Resident, _ = j.memory()
	return l
}
