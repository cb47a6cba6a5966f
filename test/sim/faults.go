package sim

import (
	"math/bits"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"tidemark.dev/tidemark/test/sim/loop"
	"tidemark.dev/tidemark/test/sim/world"
)

// faultSet holds kinds of faults and edits. A run has only a few, so that no kind hides the others.
type faultSet uint32

const (
	crashes faultSet = 1 << iota
	zombies
	restarts
	handOffs
	staleConfigs
	slowCalls
	failingCalls
	lateWrites
	repeatedWrites
	droppedFrames
	damagedDisks
	fullDisks
	outages
	skew
	savepoints
	recreations
	// The kinds from here on can change verdicts.
	newPartitions
	ruleEdits
	topicEdits
	sinkEdits
	restores
	resets
	sourceLoss
	// flood fills the exchange while the store is down.
	flood
)

var faultNames = strings.Fields(`crashes zombies restarts hand-offs stale-configs slow-calls failing-calls late-writes
	repeated-writes dropped-frames damaged-disks full-disks outages skew savepoints recreations new-partitions
	rule-edits topic-edits sink-edits restores resets source-loss flood`)

func (s faultSet) has(kinds faultSet) bool  { return s&kinds != 0 }
func (s faultSet) count(kinds faultSet) int { return bits.OnesCount32(uint32(s & kinds)) }

func (s faultSet) String() string {
	var names []string
	for i, name := range faultNames {
		if s.has(1 << i) {
			names = append(names, name)
		}
	}
	return strings.Join(names, " ")
}

func chooseFaults(random *rand.Rand, steady bool) (s faultSet) {
	if !steady && random.IntN(200) == 0 {
		return flood
	}
	odds := pick(random, 3, 5, 8)
	for kind := crashes; kind < flood; kind <<= 1 {
		if random.IntN(odds) == 0 {
			s |= kind
		}
	}
	if steady {
		s &= (newPartitions - 1) &^ skew
	}
	if s.has(restores | resets) {
		s &^= sourceLoss // A replay needs the records.
	}
	return s
}

func (r *run) planFaults() {
	r.Weather = world.Weather{
		Slow: r.faults.has(slowCalls), Failing: r.faults.has(failingCalls), Late: r.faults.has(lateWrites),
		Repeated: r.faults.has(repeatedWrites), Dropping: r.faults.has(droppedFrames),
	}
	for _, plan := range []struct {
		kinds faultSet
		most  int
		fault func()
	}{
		{crashes, 4, r.strike(r.crash)},
		{zombies, 3, r.strike(r.freeze)},
		{restarts, 2, r.strike(r.restart)},
		{damagedDisks, 3, r.strike(r.damage)},
		{fullDisks, 2, r.strike(r.fill)},
		{outages, 2, r.strike(r.cutOff)},
		{handOffs | staleConfigs, 4, r.handOff},
		{savepoints | restores, 3, r.requestSavepoint},
		{savepoints, 2, r.deleteSavepoint},
		{recreations, 1, r.recreate},
		{newPartitions, 2, r.addPartition},
		{ruleEdits, 3, r.editRules},
		{topicEdits, 1, r.addTopic},
		{sinkEdits, 1, r.addSink},
		{restores, 2, func() { r.restoresDue++ }},
		{restores, 1, r.wreck},
		{resets, 2, r.reset},
		{sourceLoss, 3, r.loseRecords},
	} {
		if r.faults.has(plan.kinds) {
			for range 1 + r.Rand.IntN(plan.most) {
				r.After(r.Between(0, turmoil-1), plan.fault)
			}
		}
	}
	if r.faults.has(flood) {
		r.After(time.Second, func() { r.Outages[world.StoreService] = turmoil })
	}
}

// ambush is a fault that hits the process that issues a certain write. Faults at random times would nearly
// always find the workers at rest.
type ambush struct {
	writes int
	fault  func(*pod)
}

func (r *run) strike(fault func(*pod)) func() {
	return func() {
		if p := pick(r.Rand, r.pods...); r.OneIn(4) && !p.Dead() {
			fault(p)
		} else {
			r.ambushes = append(r.ambushes, &ambush{r.Rand.IntN(12), fault})
		}
	}
}

func (r *run) spring(writer *loop.Process) {
	r.ambushes = slices.DeleteFunc(r.ambushes, func(a *ambush) bool {
		if a.writes--; a.writes >= 0 {
			return false
		}
		p := r.everyPod[slices.IndexFunc(r.everyPod, func(p *pod) bool { return p.Process == writer })]
		r.later(r.Between(0, 20*time.Millisecond), func() {
			if !p.Dead() {
				a.fault(p)
			}
		})
		return true
	})
}

func (r *run) crash(p *pod) {
	r.Tracef("%s crashes", p.Name)
	p.Kill()
	disk := p.disk
	if r.OneIn(3) {
		disk = r.NewDisk()
	} else if r.faults.has(damagedDisks) {
		disk.Damage()
	}
	if r.OneIn(4) {
		r.evacuate(p.slot)
	}
	r.replace(p, r.Between(0, pick(r.Rand, 200*time.Millisecond, 6*time.Second)), disk)
}

// freeze stops a process. It wakes to find that nothing has changed, that its tasks have moved, or that
// another process has its name.
func (r *run) freeze(p *pod) {
	span := r.Between(0, 7*time.Second)
	r.Tracef("%s freezes for %s", p.Name, span)
	p.Freeze()
	r.later(span, p.Thaw)
	switch r.Rand.IntN(3) {
	case 0:
		r.later(r.Between(0, span/2), func() { r.evacuate(p.slot) })
	case 1:
		r.replace(p, r.Between(0, span/2), r.NewDisk())
		r.later(span+r.Between(0, 2*time.Second), p.Kill)
	}
}

func (r *run) restart(p *pod) {
	r.Tracef("%s is asked to stop", p.Name)
	p.exited = func() { r.replace(p, r.Between(0, time.Second), p.disk) }
	p.terminate()
	p.Stir()
}

func (r *run) damage(p *pod) {
	r.Tracef("the disk of %s is damaged", p.Name)
	p.disk.Damage()
}

func (r *run) fill(p *pod) {
	span := r.Between(0, 6*time.Second)
	r.Tracef("the disk of %s is full for %s", p.Name, span)
	p.disk.FullUntil = r.Elapsed() + span
	r.lasts(span)
}

// wreck damages a task's checkpoint, if there is a savepoint to go back to, and has the task start again from it.
func (r *run) wreck() {
	task := r.Rand.IntN(len(r.owners))
	prefix := r.taskPrefixes()[task]
	newest, p := r.heads[prefix], r.pods[r.owners[task]]
	if len(r.complete) == 0 || newest.key == "" || p.Dead() {
		return
	}
	key, content := newest.key, []byte("damaged")
	if len(newest.files) > 0 && r.OneIn(2) {
		key, content = prefix+pick(r.Rand, newest.files...).Name, nil
	}
	r.Tracef("%s is wrecked", key)
	r.wrecked, r.used, r.needsRestore = append(r.wrecked, key), append(r.used, r.complete[0]), true
	r.history.Amnesia = r.history.Amnesia || task == int(r.spec.Shards)
	r.Store.Set(key, content)
	p.Kill()
	r.replace(p, 0, r.NewDisk())
}

// cutOff takes a service away from one process or from all.
func (r *run) cutOff(p *pod) {
	service := world.Service(r.Rand.IntN(int(world.FirstSink) + len(r.spec.Sinks)))
	if r.OneIn(2) {
		r.takeDown(&p.link.Outages, service, p.Name)
	} else {
		r.takeDown(&r.Outages, service, "all")
	}
}

func (r *run) takeDown(outages *world.Outages, service world.Service, who string) {
	span := r.Between(time.Second, 9*time.Second)
	r.Tracef("service %d is down for %s for %s", service, who, span)
	outages[service] = max(outages[service], r.Elapsed()+span)
	r.lasts(span)
}
