package plan

import (
	"maps"
	"slices"
	"time"

	"tidemark.dev/tidemark/controllers/fleet"
	"tidemark.dev/tidemark/runtime/control"
)

// prefetchLimit is how long a move waits for the new owner's files. After it the task moves and loads the rest there,
// for which a step of an upgrade has as long again.
func (p *planner) prefetchLimit() time.Duration { return p.Spec.Upgrade.Timeout.Duration / 2 }

// assign moves tasks towards an even spread: at once from a pod that is gone, and otherwise after a prefetch.
func (p *planner) assign() {
	if len(p.r.Owners) != p.shards()+1 {
		ordinals := make([]int, p.replicas())
		for i := range ordinals {
			ordinals[i] = i
		}
		p.r.Owners, p.r.Moves = spread(slices.Repeat([]int{-1}, p.shards()+1), ordinals), nil
		return
	}
	hosts := p.hosts()
	if len(hosts) == 0 {
		p.r.Moves = nil
		return
	}
	witnessed := slices.ContainsFunc(p.Pods, func(pod fleet.Pod) bool { return pod.Steady })
	overdue := len(p.r.Moves) > 0 && p.Now.Sub(p.r.MovingSince) >= p.prefetchLimit()
	moves, rescued := map[int]int{}, map[int]int{}
	for task, next := range spread(p.r.Owners, hosts) {
		owner := p.Pods.At(p.r.Owners[task])
		prefetcher, moving := p.r.Moves[task]
		switch {
		case next == owner.Ordinal:
		case owner.Leaving || owner.Name == "" || owner.Lost && witnessed:
			p.r.Owners[task] = next
			rescued[owner.Ordinal]++
		case owner.Status == nil:
		case moving && prefetcher == next && (overdue || p.Pods.At(next).Task(task).Phase == control.Prefetched):
			p.r.Owners[task] = next
		default:
			moves[task] = next
		}
	}
	for _, ordinal := range slices.Sorted(maps.Keys(rescued)) {
		p.warn("FailingOver", "Moving %d tasks. %s", rescued[ordinal], p.unavailable(p.Pods.At(ordinal)).Message)
	}
	if len(moves) > 0 && (len(p.r.Moves) == 0 || overdue) {
		p.r.MovingSince = p.Now
		p.event("MovingTasks", "Prefetching %d tasks on their new pods", len(moves))
	}
	p.r.Moves = moves
}

// hosts returns the ordinals of the pods that should share the tasks.
func (p *planner) hosts() []int {
	if len(p.Pods.Answering()) == 0 {
		return nil
	}
	anyReady := slices.ContainsFunc(p.Pods, fleet.Pod.Ready)
	prefetchers := slices.Collect(maps.Values(p.r.Moves))
	var hosts []int
	for _, pod := range p.Pods {
		owns := slices.Contains(p.r.Owners, pod.Ordinal)
		// An owner that has only just gone quiet keeps its place: its container may be restarting.
		fit := owns && !pod.Leaving && !pod.Lost
		if pod.Status != nil {
			rescuing := !anyReady && !slices.ContainsFunc(p.r.Owners, func(owner int) bool { return p.Pods.At(owner).Status != nil })
			fit = owns || pod.Ready() || rescuing || slices.Contains(prefetchers, pod.Ordinal)
		}
		draining := p.r.Draining != nil && *p.r.Draining == pod.Ordinal
		if fit && !draining && pod.Ordinal < p.r.Pods && len(hosts) < p.replicas() {
			hosts = append(hosts, pod.Ordinal)
		}
	}
	if len(hosts) == 0 && p.r.Draining != nil {
		return []int{*p.r.Draining}
	}
	return hosts
}

// spread places each run of len(hosts) consecutive shards on different hosts, and leaves a task where it is if that
// allows. Readers run beside the low-numbered shards, so those must be as evenly spread as the whole.
func spread(owners, hosts []int) []int {
	next := slices.Clone(owners)
	merger := len(next) - 1
	var free []int
	for run := range slices.Chunk(next[:merger], len(hosts)) {
		free = slices.Clone(hosts)
		var homeless []int
		for i, owner := range run {
			if at := slices.Index(free, owner); at >= 0 {
				free = slices.Delete(free, at, at+1)
			} else {
				homeless = append(homeless, i)
			}
		}
		for _, i := range homeless {
			run[i], free = free[0], free[1:]
		}
	}
	if !slices.Contains(hosts, next[merger]) {
		next[merger] = slices.Concat(free, hosts)[0]
	}
	return next
}
