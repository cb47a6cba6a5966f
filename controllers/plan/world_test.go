package plan

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/fleet"
	"tidemark.dev/tidemark/runtime/control"
)

// failer is what testing.T and rapid.T have in common.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// world is a cluster that moves in steps of a second. The Record passes through JSON at each, and nothing else is
// remembered, so every scenario is also one in which the operator is killed after every step.
//
// Releases behave as they are named: the image "missing" never starts, and the topic "missing" stalls the workers.
type world struct {
	t      failer
	in     Input
	last   Plan
	pods   map[int]*simulatedPod
	events []string
	// cutOff says that the operator reaches no pod, and noSavepoints that the leader can take none.
	cutOff, noSavepoints bool
	// slowStore says that no prefetch completes.
	slowStore bool

	// started counts the pods ever created, and interrupted the tasks that lost their pod or moved without a prefetch.
	started, interrupted int
	restores             []control.Restore
	counters             control.Counters
}

type simulatedPod struct {
	template  string
	secrets   []string
	age, mute int
	dead      bool
	deleted   bool
}

const shards = 6

func duration(d time.Duration) metav1.Duration { return metav1.Duration{Duration: d} }

func newWorld(t failer, replicas int32) *world {
	w := &world{t: t, pods: map[int]*simulatedPod{}, in: Input{
		Now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), Name: "p",
		Spec: &v1alpha1.PipelineSpec{Replicas: &replicas, Operations: v1alpha1.Operations{
			Savepoints: v1alpha1.SavepointPolicy{Keep: 2, MaxAge: duration(24 * time.Hour)},
			Thresholds: v1alpha1.Thresholds{InvalidPercent: new(int32(5))},
			Upgrade: v1alpha1.UpgradePolicy{
				SavepointTimeout: duration(time.Minute), Timeout: duration(time.Minute), HealthyFor: duration(5 * time.Second),
				Rollback: new(true), Surge: new(true),
			},
		}},
	}}
	w.release("v1", "purchases")
	return w
}

// running returns a world in which the pipeline has settled.
func running(t failer, replicas int32) *world {
	w := newWorld(t, replicas)
	w.settle()
	w.run(10)
	w.events, w.started = nil, 0
	return w
}

func (w *world) release(image, topic string, secrets ...string) {
	spec := &v1alpha1.RevenuePipelineSpec{PipelineSpec: v1alpha1.PipelineSpec{Shards: shards, Source: v1alpha1.Source{Topics: []string{topic}}}}
	w.in.Desired = &Release{Template{Inputs: image, Digest: image}, Rules{control.Config{Revenue: spec}, secrets}}
	w.in.Generation++
}

func (w *world) scale(replicas int32) {
	w.in.Spec.Replicas = &replicas
	w.in.Generation++
}

func (w *world) suspend(on bool) {
	w.in.Spec.Suspend = on
	w.in.Generation++
}

func (w *world) run(seconds int) {
	for range seconds {
		w.step()
	}
}

func (w *world) until(what string, done func() bool) (seconds int) {
	w.t.Helper()
	for ; seconds == 0 || !done(); seconds++ {
		if seconds > 900 {
			w.t.Fatalf("never %s\nrecord: %s\npods: %s\nevents:\n%s", what, Encode(w.last.Record), Encode(w.in.Pods), strings.Join(w.events, "\n"))
		}
		w.step()
	}
	return seconds
}

func (w *world) settle() int {
	w.t.Helper()
	return w.until("settled", func() bool {
		r := w.last.Record
		return r.Settled == w.in.Generation && (w.in.Spec.Suspend || r.Upgrade == nil && len(r.Moves) == 0 && w.last.Obstacle.Reason == "")
	})
}

func (w *world) expect(phrases ...string) {
	w.t.Helper()
	for _, phrase := range phrases {
		if !w.saw(phrase) {
			w.t.Fatalf("no event says %q:\n%s", phrase, strings.Join(w.events, "\n"))
		}
	}
}

func (w *world) saw(phrase string) bool {
	return slices.ContainsFunc(w.events, func(event string) bool { return strings.Contains(event, phrase) })
}

func (w *world) step() {
	w.in.Now = w.in.Now.Add(time.Second)
	w.in.Pods = w.observe()
	w.answerSavepoints()
	before := w.in.Record
	w.last = Decide(w.in)
	record, err := ParseRecord(string(Encode(w.last.Record)))
	if err != nil {
		w.t.Fatalf("%v", err)
	}
	w.in.Record = record
	for _, event := range w.last.Events {
		w.events = append(w.events, event.Reason+": "+event.Message)
	}
	if before != nil && len(before.Owners) == len(record.Owners) {
		for task, owner := range record.Owners {
			if prefetcher, moving := before.Moves[task]; owner != before.Owners[task] && (!moving || prefetcher != owner) {
				w.interrupted++
			}
		}
	}
	if restore := w.last.Config.Restore; restore != nil && !slices.Contains(w.restores, *restore) {
		w.restores = append(w.restores, *restore)
	}
	w.runStatefulSet(record)
}

func (w *world) runStatefulSet(record *Record) {
	for ordinal, pod := range w.pods {
		if pod.deleted && !pod.dead {
			delete(w.pods, ordinal)
		} else if !pod.deleted && (ordinal >= record.Pods || slices.Contains(w.last.Replace, fmt.Sprint("p-", ordinal))) {
			pod.deleted = true
			w.interrupted += len(w.last.Config.Workers[fmt.Sprint("p-", ordinal)].Run)
		}
	}
	for ordinal := range record.Pods {
		if w.pods[ordinal] == nil {
			w.pods[ordinal] = &simulatedPod{template: record.Release.Template.Digest, secrets: record.Secrets()}
			w.started++
		}
	}
}

func (w *world) observe() (pods fleet.Fleet) {
	const startUp, lostAfter = 3, 10
	w.counters.Records += 10
	if w.last.Record != nil && w.last.Config.Pipeline().Source.Topics[0] == "garbage" {
		w.counters.Invalid += 9
	}
	for ordinal := range 2 * shards {
		pod := w.pods[ordinal]
		if pod == nil {
			continue
		}
		pod.age++
		started := pod.age > startUp && pod.template != "missing"
		seen := fleet.Pod{
			Name: fmt.Sprint("p-", ordinal), Ordinal: ordinal, Template: pod.template, Secrets: pod.secrets,
			Leaving: pod.deleted, Started: started, PassesProbe: started, Failing: pod.template == "missing", Trouble: "has the image " + pod.template,
		}
		if started && !pod.dead && !pod.deleted && !w.cutOff {
			pod.mute = min(pod.mute, 0) - 1
			seen.Status, seen.Steady = w.status(seen), pod.mute <= -5
		} else {
			pod.mute = max(pod.mute, 0) + 1
			seen.Lost = pod.mute >= lostAfter
			seen.Stuck = seen.Lost && started
		}
		pods = append(pods, seen)
	}
	return pods
}

func (w *world) status(pod fleet.Pod) *control.Status {
	config := w.last.Config
	status := &control.Status{Serial: config.Serial, Ready: true}
	unmounted := func(secret string) bool { return !slices.Contains(pod.Secrets, secret) }
	if slices.ContainsFunc(w.last.Record.Active.Secrets, unmounted) {
		w.t.Fatalf("%s mounts %v but is given rules that need %v", pod.Name, pod.Secrets, w.last.Record.Active.Secrets)
	}
	if config.Pipeline().Source.Topics[0] == "missing" {
		status.Ready, status.Problems = false, []control.Problem{{Reason: "TopicMissing", Message: "no such topic", Stalled: true}}
		return status
	}
	for _, task := range config.Workers[pod.Name].Run {
		status.Tasks = append(status.Tasks, control.TaskStatus{Task: task, Phase: control.Running})
		if task == int(config.Pipeline().Shards) {
			status.Totals = &control.Totals{Counters: w.counters}
		}
	}
	for _, task := range config.Workers[pod.Name].Prefetch {
		if !w.slowStore {
			status.Tasks = append(status.Tasks, control.TaskStatus{Task: task, Phase: control.Prefetched})
		}
	}
	if len(w.restores) > 0 {
		status.Restored = w.restores[len(w.restores)-1].Token
	}
	return status
}

func (w *world) answerSavepoints() {
	w.in.Savepoints = slices.DeleteFunc(w.in.Savepoints, func(s v1alpha1.Savepoint) bool { return slices.Contains(w.last.Expire, s.Name) })
	for i := range w.in.Savepoints {
		savepoint := &w.in.Savepoints[i]
		if leader := w.last.Record.Leader(w.in.Pods); leader != nil && leader.Totals != nil && !w.noSavepoints && savepoint.Status.CompletedAt == nil {
			savepoint.Status = v1alpha1.SavepointStatus{URL: "s3://" + savepoint.Name, CompletedAt: new(metav1.NewTime(w.in.Now))}
		}
	}
	for _, trigger := range w.last.Take {
		w.in.Savepoints = append(w.in.Savepoints, v1alpha1.Savepoint{
			ObjectMeta: metav1.ObjectMeta{Name: trigger.Name, Labels: map[string]string{TriggerLabel: trigger.Label}},
		})
	}
}

// images lists the image of each pod that is not being deleted.
func (w *world) images() string {
	var images []string
	for _, pod := range w.in.Pods.Where(func(pod fleet.Pod) bool { return !pod.Leaving }) {
		images = append(images, pod.Template)
	}
	return strings.Join(images, " ")
}
