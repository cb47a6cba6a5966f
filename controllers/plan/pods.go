package plan

import (
	"maps"
	"slices"
	"time"

	"tidemark.dev/tidemark/controllers/fleet"
)

// patience bounds the waits that no rollback would end.
const patience = 30 * time.Second

// outdated returns the pods that cannot run the release and are not yet being deleted.
func (p *planner) outdated() fleet.Fleet {
	return p.Pods.Where(func(pod fleet.Pod) bool { return !pod.Leaving && !p.r.Release.fits(pod) })
}

// replace deletes outdated pods: the working ones one at a time, each after its tasks have moved.
func (p *planner) replace() {
	u := p.r.Upgrade
	reachable := len(p.Pods.Answering()) > 0
	var working fleet.Fleet
	for _, pod := range p.outdated() {
		dead := pod.Status == nil && (!pod.PassesProbe || pod.Lost && reachable)
		if dead || u != nil && u.Urgent {
			p.plan.Replace = append(p.plan.Replace, pod.Name)
		} else if pod.Status != nil {
			working = append(working, pod)
		}
	}
	if p.r.Draining != nil && working.At(*p.r.Draining).Name == "" {
		p.r.Draining = nil
		if u != nil {
			u.Since = p.Now
		}
	}
	if len(working) == 0 {
		return
	}
	// A release that can be rolled back must prove itself at each step. Any other is pressed on.
	impatient := u != nil && (u.RollingBack || u.Fallback == nil) && p.Now.Sub(u.Since) >= patience
	if p.r.Draining == nil {
		if !impatient && !p.allUp() {
			return
		}
		last := working[len(working)-1]
		p.r.Draining = &last.Ordinal
		p.event("ReplacingPod", "Moving tasks off pod %s, to replace it", last.Name)
	}
	empty := !slices.Contains(p.r.Owners, *p.r.Draining)
	alone := len(p.Pods.Answering()) == 1 && (impatient || p.wanted() == 1)
	if alone || empty && (impatient || p.running()) {
		p.plan.Replace = append(p.plan.Replace, p.podName(*p.r.Draining))
	}
}

// allUp reports whether every wanted pod answers, and those of the new release are ready.
func (p *planner) allUp() bool {
	for ordinal := range p.wanted() {
		pod := p.Pods.At(ordinal)
		if !pod.Stuck && (pod.Status == nil || p.r.Release.fits(pod) && !pod.Ready()) {
			return false
		}
	}
	return true
}

// wanted is the number of pods: the replicas, one more while pods are replaced, and a spare for each stuck pod.
func (p *planner) wanted() int {
	needed := p.replicas()
	urgent := p.r.Upgrade != nil && p.r.Upgrade.Urgent
	regular := func(pod fleet.Pod) bool { return pod.Ordinal < p.replicas() && pod.Status != nil }
	if *p.Spec.Upgrade.Surge && !urgent && slices.ContainsFunc(p.outdated(), regular) {
		needed++
	}
	count := 0
	for usable := 0; usable < needed && count < 2*needed; count++ {
		if !p.Pods.At(count).Stuck {
			usable++
		}
	}
	if len(p.Pods.Answering()) == 0 {
		// The operator may be the one that is cut off. One spare tells which.
		return min(count, needed+1)
	}
	return count
}

// resize grows the StatefulSet at once, and shrinks it when the tasks of the last pods run elsewhere.
func (p *planner) resize() {
	count := p.wanted()
	for _, holder := range slices.Concat(p.r.Owners, slices.Collect(maps.Values(p.r.Moves))) {
		count = max(count, holder+1)
	}
	handingOff := !p.running() && p.Now.Sub(time.UnixMilli(p.r.Duties.Serial)) < patience
	if count == p.r.Pods || count < p.r.Pods && handingOff {
		return
	}
	if p.Record != nil {
		p.event("Resizing", "Going from %d to %d pods", p.r.Pods, count)
	}
	p.r.Pods = count
}
