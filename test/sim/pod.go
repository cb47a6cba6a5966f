package sim

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/worker"
	"tidemark.dev/tidemark/test/sim/loop"
	"tidemark.dev/tidemark/test/sim/world"
)

// pod is one process of a worker.
type pod struct {
	*loop.Process
	slot      int
	uid       string
	worker    *worker.Worker
	link      *world.Link
	disk      *world.Disk
	terminate context.CancelFunc
	// exited, if set, is called when the worker has wrapped up.
	exited func()
	// informed is the elapsed time at which it hears of the latest configuration.
	informed time.Duration
}

func slotName(slot int) string { return fmt.Sprint("worker-", slot) }

// start runs a new process in a slot, whatever has become of the one before.
func (r *run) start(slot int, disk *world.Disk) {
	p := &pod{Process: r.Start(fmt.Sprintf("%s.%d", slotName(slot), len(r.everyPod))), slot: slot, uid: r.config.UID, disk: disk}
	r.Tracef("%s starts", p.Name)
	p.Skew = r.Between(0, r.history.Skew) - r.history.Skew/2
	p.link = r.Link(p.Process)
	tableBytes := pick(r.Rand, 1, 100, 4096, 4096)
	p.worker = worker.New(worker.Options{
		Name: slotName(slot), Sched: p.Process, Log: slog.New(podLog{r, p}), FS: p.link.Mount(disk), DataDir: world.DataDir,
		TableBytes: func(int) int { return tableBytes }, FrameBytes: pick(r.Rand, 1, 100, 4096), Connect: p.link.Connect,
	})
	p.worker.Configure(r.config)
	var ctx context.Context
	ctx, p.terminate = context.WithCancel(context.Background())
	p.Go(func() {
		p.worker.Run(ctx)
		r.After(0, func() {
			if !p.Dead() {
				p.Kill()
				p.exited()
			}
		})
	})
	r.pods[slot], r.everyPod = p, append(r.everyPod, p)
}

// replace starts a successor to a pod after a delay, unless it has one by then.
func (r *run) replace(p *pod, delay time.Duration, disk *world.Disk) {
	r.later(delay, func() {
		if r.pods[p.slot] == p {
			r.start(p.slot, disk)
		}
	})
}

// live returns the processes that have not ended, those that have been replaced included.
func (r *run) live() []*pod { return slices.DeleteFunc(slices.Clone(r.everyPod), (*pod).Dead) }

// podLog is a slog.Handler that traces a worker's log, and inspects each problem as it is reported.
type podLog struct {
	run *run
	pod *pod
}

func (l podLog) Enabled(context.Context, slog.Level) bool { return !l.pod.Dead() }
func (l podLog) WithAttrs([]slog.Attr) slog.Handler       { return l }
func (l podLog) WithGroup(string) slog.Handler            { return l }

func (l podLog) Handle(_ context.Context, record slog.Record) error {
	attrs := map[string]string{}
	for a := range record.Attrs {
		attrs[a.Key] = a.Value.String()
	}
	l.run.Tracef("%s: %s %v", l.pod.Name, record.Message, attrs)
	if reason := attrs["reason"]; reason != "" && !l.run.warranted(attrs["activity"], fault.Reason(reason)) {
		l.run.Fail(fmt.Errorf("%s calls for a person without cause: %v", l.pod.Name, attrs))
	}
	return nil
}
