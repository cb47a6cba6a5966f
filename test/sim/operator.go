package sim

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/test/sim/world"
)

// operator stands in for the operator and the user: it writes the configuration and reads the workers' status.
type operator struct {
	spec   v1alpha1.PipelineSpec
	config *control.Config
	uid    int
	// owners and heirs hold, for each task, the slot that runs it and the one that prefetches it, or -1.
	owners, heirs []int
	restore       *control.Restore
	requests      []control.SavepointRequest
	// complete lists the savepoints that have been reported done and are to stay, and used those that were restored.
	complete, used []string
	// restoresDue counts the restores that wait for a savepoint.
	restoresDue int
	// needsRestore says to restore as soon as a worker reports a lost checkpoint.
	needsRestore, healed bool

	// pods holds the latest process of each slot.
	pods, everyPod []*pod
}

func (r *run) deploy() {
	r.spec = v1alpha1.PipelineSpec{
		Shards:       1 + r.Rand.Int32N(3),
		Exchange:     v1alpha1.Exchange{MaxMiB: 1},
		Sinks:        sinks(pick(r.Rand, 1, 1, 2)),
		Checkpoints:  v1alpha1.Checkpoints{Interval: metav1.Duration{Duration: pick(r.Rand, 400*time.Millisecond, time.Second, 2*time.Second, 3*time.Second)}},
		Watermark:    v1alpha1.Watermark{IdleTimeout: metav1.Duration{Duration: r.idleTimeout}},
		EmitInterval: metav1.Duration{Duration: pick(r.Rand, 500*time.Millisecond, time.Second, 2*time.Second)},
	}
	for _, topic := range r.topics[:r.initial] {
		r.spec.Source.Topics = append(r.spec.Source.Topics, topic.Name)
	}
	r.history.Sinks = len(r.spec.Sinks)
	if r.faults.has(skew) {
		r.history.Skew = pick(r.Rand, 200*time.Millisecond, 3*time.Second)
	}
	r.pods = make([]*pod, pick(r.Rand, 1, 2, 2, 3))
	r.assign()
	r.publish()
	for slot := range r.pods {
		r.start(slot, r.NewDisk())
	}
	r.watch()
}

func sinks(n int) (all []v1alpha1.Sink) {
	for i := range n {
		all = append(all, v1alpha1.Sink{Kafka: &v1alpha1.KafkaSink{Topic: fmt.Sprint("sink-", i)}})
	}
	return all
}

func (r *run) assign() {
	r.owners, r.heirs = nil, nil
	for range r.spec.Shards + 1 {
		r.owners, r.heirs = append(r.owners, r.Rand.IntN(len(r.pods))), append(r.heirs, -1)
	}
}

// publish writes a new configuration, which each worker hears of in its own time.
func (r *run) publish() {
	config := &control.Config{
		Version: control.ConfigVersion, Namespace: "shop", Name: "sales", UID: fmt.Sprint("uid-", r.uid), Serial: 1,
		Workers: map[string]control.Duties{}, Restore: r.restore, Savepoints: slices.Clone(r.requests),
	}
	if r.config != nil {
		config.Serial += r.config.Serial
	}
	r.workload.Specify(*r.spec.DeepCopy(), config)
	for slot := range r.pods {
		var duties control.Duties
		for task := range r.owners {
			if r.owners[task] == slot {
				duties.Run = append(duties.Run, task)
			} else if r.heirs[task] == slot {
				duties.Prefetch = append(duties.Prefetch, task)
			}
		}
		config.Workers[slotName(slot)] = duties
	}
	r.config = config
	r.Tracef("configuration %d: %v", config.Serial, config.Workers)
	for _, p := range r.live() {
		if p.uid != config.UID {
			continue
		}
		delay := r.Between(0, 50*time.Millisecond)
		if r.faults.has(staleConfigs) && !r.healed && r.OneIn(2) {
			delay = r.Between(0, 5*time.Second)
		}
		p.informed = max(p.informed, r.Elapsed()+delay)
		r.later(p.informed-r.Elapsed(), func() {
			p.worker.Configure(config)
			p.Stir()
		})
	}
}

// watch acts on the workers' status from now on.
func (r *run) watch() {
	if !r.faults.has(savepoints | restores | sourceLoss) {
		return
	}
	r.After(400*time.Millisecond, r.watch)
	for _, p := range r.pods {
		if p.Dead() || p.Frozen() {
			continue
		}
		status := p.worker.Status()
		for _, answer := range status.Savepoints {
			if answer.Done && !answer.Deleted && slices.Contains(r.requests, control.SavepointRequest{ID: answer.ID}) && !slices.Contains(r.complete, answer.ID) {
				r.complete = append(r.complete, answer.ID)
				r.Fail(r.checkSavepoint(answer.ID))
			}
		}
		for _, problem := range status.Problems {
			r.acknowledge(problem.Message)
			if reason := fault.Reason(problem.Reason); r.needsRestore && (reason == fault.CheckpointMissing || reason == fault.CheckpointCorrupt) {
				r.restoreSavepoint()
			}
		}
	}
	if r.restoresDue > 0 && len(r.complete) > 0 && !r.healed {
		r.restoresDue--
		r.restoreSavepoint()
	}
}

var lossToken = regexp.MustCompile(`"((\w+)(?:/(\d+):(\d+)-(\d+)|@[-\w]+))" to spec.source.acknowledgeLoss`)

// acknowledge accepts the loss that a message names, if it names one.
func (r *run) acknowledge(message string) {
	match := lossToken.FindStringSubmatch(message)
	if match == nil || slices.Contains(r.spec.Source.AcknowledgeLoss, match[1]) {
		return
	}
	number := func(i int) int64 {
		n, _ := strconv.ParseInt(match[i], 10, 64) // The pattern has only digits there, or nothing.
		return n
	}
	for _, record := range r.records {
		named := int64(record.Partition) == number(3) && number(4) <= record.Offset && record.Offset <= number(5)
		if match[3] == "" {
			named = record.Offset < recreatedStart
		}
		record.Lost = record.Lost || named && record.Topic == match[2]
	}
	r.spec.Source.AcknowledgeLoss = append(r.spec.Source.AcknowledgeLoss, match[1])
	r.carry("the loss of " + match[1] + " is acknowledged")
}

// started reports whether some worker has seen a generation run.
func (r *run) started() bool {
	return slices.ContainsFunc(r.pods, func(p *pod) bool { return p.worker.Status().Generation > 0 })
}

func (r *run) carry(why string) {
	r.Tracef("%s", why)
	r.history.Carried = true
	if r.faults.has(staleConfigs) {
		// The old merger may then run on while another worker starts the next generation.
		r.owners[r.spec.Shards] = r.Rand.IntN(len(r.pods))
	}
	r.publish()
}

func (r *run) handOff() {
	task, slot := r.Rand.IntN(len(r.owners)), r.Rand.IntN(len(r.pods))
	move := func() {
		if task < len(r.owners) {
			r.owners[task], r.heirs[task] = slot, -1
			r.publish()
		}
	}
	if r.OneIn(2) {
		move()
		return
	}
	r.heirs[task] = slot
	r.publish()
	r.later(r.Between(0, 2*time.Second), move)
}

// evacuate gives a slot's tasks to the next one.
func (r *run) evacuate(slot int) {
	for task, owner := range r.owners {
		if owner == slot {
			r.owners[task] = (slot + 1) % len(r.pods)
		}
	}
	r.publish()
}

func (r *run) editRules() {
	r.workload.Edit()
	r.carry("the rules are edited")
}

// addTopic puts the new topic first, so that the others' numbers change.
func (r *run) addTopic() {
	if name := r.topics[r.initial].Name; !slices.Contains(r.spec.Source.Topics, name) {
		r.spec.Source.Topics = slices.Insert(r.spec.Source.Topics, 0, name)
		r.carry("a topic is added")
	}
}

func (r *run) addSink() {
	if len(r.spec.Sinks) == 1 {
		r.spec.Sinks, r.history.SinkAdded = sinks(2), true
		r.carry("a sink is added")
	}
}

func (r *run) requestSavepoint() {
	r.requests = append(r.requests, control.SavepointRequest{ID: fmt.Sprint("savepoint-", len(r.requests))})
	r.publish()
}

func (r *run) deleteSavepoint() {
	if len(r.requests) == 0 {
		return
	}
	if request := &r.requests[r.Rand.IntN(len(r.requests))]; !slices.Contains(r.used, request.ID) {
		request.Delete = true
		r.complete = slices.DeleteFunc(r.complete, func(id string) bool { return id == request.ID })
		r.publish()
	}
}

func (r *run) restoreSavepoint() {
	id := pick(r.Rand, r.complete...)
	r.used = append(r.used, id)
	r.restore = &control.Restore{Token: fmt.Sprint("restore-", len(r.used)), URL: world.StoreURL + savepointPrefix(id)}
	r.history.Forked, r.needsRestore = true, false
	r.Tracef("%s is restored", id)
	if r.OneIn(3) && !r.healed {
		r.Tracef("the exchange is deleted")
		r.Exchange.Delete()
		r.history.Amnesia = true
	}
	r.publish()
}

// reset asks for empty state. Savepoints fit only state of their own shape, so a run with restores keeps that.
func (r *run) reset() {
	r.spec.State.Reset++
	r.history.Forked = true
	if !r.faults.has(restores) {
		r.workload.Reshape()
		r.history.Reshaped = true
		r.spec.Shards = 1 + r.Rand.Int32N(3)
		r.assign()
	}
	r.Tracef("the state is reset, with %d shards", r.spec.Shards)
	r.publish()
}

// recreate deletes the resource and applies it again. The old pods may take a while to go.
func (r *run) recreate() {
	r.uid++
	r.Tracef("the resource is created again")
	r.publish()
	for slot, p := range r.pods {
		r.later(r.Between(0, 3*time.Second), p.Kill)
		r.start(slot, r.NewDisk())
	}
}
