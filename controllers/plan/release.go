package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"tidemark.dev/tidemark/controllers/fleet"
	"tidemark.dev/tidemark/runtime/control"
)

const (
	// brokenAfter is how long a problem must last for the pipeline to count as broken.
	brokenAfter = 30 * time.Second
	// brokenSavepointTimeout is the chance that a broken pipeline gets to take a savepoint before its fix.
	brokenSavepointTimeout = 15 * time.Second
	// tellingInvalid keeps a stray bad record on a quiet topic from failing a release.
	tellingInvalid = 10
)

// release takes the pipeline from one release to the next: savepoint, pods, rules, verification.
// Pods come before rules because new rules may need a new binary or another Secret.
func (p *planner) release() {
	if slices.ContainsFunc(p.Pods, func(pod fleet.Pod) bool { return pod.Ready() && p.r.Release.fits(pod) }) {
		p.r.Release.Template.Proven = true
	}
	if p.r.Upgrade != nil && p.r.Pods == 0 {
		// Time spent suspended is not held against a release.
		p.r.Upgrade.Since, p.r.Upgrade.HealthySince = p.Now, time.Time{}
	}
	p.follow(p.target())
	if u := p.r.Upgrade; u != nil && u.Phase == Replacing && len(p.outdated()) == 0 {
		p.activate()
	}
	if u := p.r.Upgrade; u != nil && u.Phase == Verifying {
		p.verify()
	}
	if u := p.r.Upgrade; u != nil && u.Phase != Saving && u.HealthySince.IsZero() && p.Now.Sub(u.Since) >= p.Spec.Upgrade.Timeout.Duration {
		p.fail()
	}
}

// fail rolls back a release that is out of time. Without a way back it is left to go on trying.
func (p *planner) fail() {
	u, timeout, cause := p.r.Upgrade, p.Spec.Upgrade.Timeout.Duration, p.cause()
	if u.Fallback == nil || u.RollingBack || !*p.Spec.Upgrade.Rollback {
		p.plan.Overdue = fmt.Sprintf("The release has not become healthy within %s. Cause: %s", timeout, cause)
		return
	}
	p.r.Rejected = &Rejection{Asked: p.r.Release.asked()}
	p.r.Rejected.Message = fmt.Sprintf("The release was not healthy within %s and was rolled back %s. Edit or revert the spec. Cause: %s",
		timeout, p.rollBack(), cause)
	p.warn("RollingBack", "%s", p.r.Rejected.Message)
}

// target is the release to run: the spec's, unless that is unusable or was rejected.
func (p *planner) target() Release {
	if p.Desired == nil || p.r.Rejected != nil && p.r.Rejected.Asked == p.Desired.asked() {
		return p.r.Release
	}
	p.r.Rejected = nil
	target := *p.Desired
	known := []Template{p.r.Release.Template}
	if p.r.Upgrade != nil && p.r.Upgrade.Fallback != nil {
		known = append(known, p.r.Upgrade.Fallback.Template)
	}
	for _, template := range known {
		if template.Proven && template.Inputs == target.Template.Inputs {
			target.Template = template
		}
	}
	return target
}

func (p *planner) follow(target Release) {
	u := p.r.Upgrade
	switch {
	case target.equal(p.r.Release):
		if u != nil && u.Phase == Saving {
			p.r.Upgrade = nil
		}
	case u == nil:
		p.r.Upgrade = &Upgrade{Phase: Saving, Since: p.Now, Savepoint: fmt.Sprintf("%s-upgrade-%d", p.Name, p.Now.UnixMilli())}
		p.event("Upgrading", "Starting an upgrade")
		p.save(target)
	case u.Phase == Saving:
		p.save(target)
	case u.Fallback != nil && target.equal(*u.Fallback):
		p.event("Reverting", "Returning to the last healthy release %s", p.rollBack())
	default:
		p.event("Upgrading", "A newer edit replaces the release in progress")
		u.RollingBack = false
		p.begin(target)
	}
}

// save waits for the upgrade's savepoint, unless the pipeline cannot take one or is about to be restored.
func (p *planner) save(target Release) {
	u := p.r.Upgrade
	limit := p.Spec.Upgrade.SavepointTimeout.Duration
	if p.broken() {
		limit = min(limit, brokenSavepointTimeout)
		if leader := p.r.Leader(p.Pods); leader == nil || leader.Totals == nil {
			limit = 0
		}
	}
	switch savepoint := p.savepoint(u.Savepoint); {
	case savepoint != nil && Usable(savepoint):
		u.SavepointURL = savepoint.Status.URL
	case p.r.Pods == 0 || p.restoreIsNew():
		u.Savepoint = ""
	case p.Now.Sub(u.Since) >= limit:
		p.warn("SavepointSkipped", "Going on without a savepoint, which the pipeline could not take")
		u.Savepoint = ""
	default:
		if savepoint == nil {
			p.plan.Take = append(p.plan.Take, Trigger{u.Savepoint, TriggerUpgrade})
		}
		return
	}
	if !p.broken() {
		u.Fallback = new(p.r.Release)
	}
	p.begin(target)
}

func (p *planner) begin(target Release) {
	u := p.r.Upgrade
	if u.Fallback != nil && resets(u.Fallback.Rules, target.Rules) {
		u.Fallback, u.Undo = nil, nil
	}
	p.r.Release = target
	u.Phase, u.Since, u.Urgent = Replacing, p.Now, p.broken()
	u.HealthySince, u.Counters = time.Time{}, control.Counters{}
}

// rollBack starts the return to the fallback, and says what becomes of the state.
func (p *planner) rollBack() string {
	u := p.r.Upgrade
	u.RollingBack = true
	p.begin(*u.Fallback)
	switch {
	case !u.Ran:
		return "before it ran any task"
	case u.SavepointURL == "":
		return "without its state, as no savepoint was taken"
	}
	u.Undo = &control.Restore{Token: fmt.Sprintf("rollback-%d", p.Now.UnixMilli()), URL: u.SavepointURL}
	return "with the state of Savepoint " + u.Savepoint
}

// activate gives the workers the release's rules.
func (p *planner) activate() {
	u := p.r.Upgrade
	if Digest(p.r.Active) != Digest(p.r.Release.Rules) {
		p.event("ApplyingRules", "Giving the workers the release's connections and rules")
	}
	if resets(p.r.Active, p.r.Release.Rules) {
		p.r.Restore = nil
	}
	if u.Undo != nil {
		p.event("Restoring", "Restoring Savepoint %s", u.Savepoint)
		p.r.Restore, u.Undo = u.Undo, nil
	}
	p.r.Active = p.r.Release.Rules
	u.Phase, u.Since = Verifying, p.Now
}

// verify ends the upgrade once the release has been healthy for long enough.
func (p *planner) verify() {
	u := p.r.Upgrade
	if !p.running() || !p.allUp() {
		u.HealthySince = time.Time{}
		return
	}
	counters := p.counters()
	if u.HealthySince.IsZero() {
		if u.Counters != (control.Counters{}) && p.rejectsMost() {
			return
		}
		u.HealthySince, u.Counters = p.Now, counters
	}
	switch {
	case p.Now.Sub(u.HealthySince) < p.Spec.Upgrade.HealthyFor.Duration:
	case p.rejectsMost() || len(p.Pods.Problems()) > 0:
		u.HealthySince = time.Time{}
	case u.RollingBack:
		p.event("RolledBack", "The last healthy release runs again")
		p.r.Upgrade = nil
	default:
		p.event("Upgraded", "The release is healthy")
		p.r.Upgrade = nil
	}
}

func (p *planner) counters() control.Counters {
	if leader := p.r.Leader(p.Pods); leader != nil && leader.Totals != nil {
		return leader.Totals.Counters
	}
	return control.Counters{}
}

// rejectsMost reports whether most records since the release was last found running were invalid, and more than the
// spec tolerates. It does not ask for all, since records that the last release read may still be on their way.
func (p *planner) rejectsMost() bool {
	read, invalid := fleet.Judged(p.r.Upgrade.Counters, p.counters())
	return invalid >= tellingInvalid && invalid*100 > read*max(50, int64(*p.Spec.Thresholds.InvalidPercent))
}

// cause says why a release is not healthy.
func (p *planner) cause() string {
	if p.Failure != "" {
		return p.Failure
	}
	for ordinal := range p.r.Pods {
		if pod := p.Pods.At(ordinal); pod.Status == nil && !pod.Stuck {
			return p.unavailable(pod).Message
		}
	}
	if p.r.Upgrade.Phase == Verifying && p.rejectsMost() {
		return "most records are invalid"
	}
	return cmp.Or(p.obstacle().Message, "its workers did not stay ready")
}

// noteRun records, in the same write that allows it, that a new release may touch the state.
func (p *planner) noteRun() {
	u := p.r.Upgrade
	if u == nil || u.Fallback == nil {
		return
	}
	newRules := Digest(p.r.Active) != Digest(u.Fallback.Rules)
	for _, owner := range p.r.Owners {
		if pod := p.Pods.At(owner); pod.Started && !pod.Leaving && (newRules || pod.Template != u.Fallback.Template.Digest) {
			u.Ran = true
		}
	}
}

// broken reports whether the pipeline is failing, rather than merely out of the operator's reach.
func (p *planner) broken() bool {
	for _, problem := range p.Pods.Problems() {
		if problem.Stalled || p.Now.Sub(problem.Since) >= brokenAfter {
			return true
		}
	}
	if p.r.Pods == 0 {
		return !p.r.Release.Template.Proven
	}
	alive := func(pod fleet.Pod) bool { return pod.Status != nil || pod.PassesProbe || !pod.Lost && !pod.Failing }
	return !slices.ContainsFunc(p.Pods, alive)
}

// restore hands the spec's restore to the workers, together with any rules that came in the same edit.
func (p *planner) restore() {
	leader := p.r.Leader(p.Pods)
	if issued := p.r.Restore; issued != nil && leader != nil && leader.Restored == issued.Token && p.running() {
		p.event("Restored", "Restored from %s", issued.URL)
		p.r.Restore = nil
	}
	if p.Spec.Restore == nil && p.r.Restore != nil && p.r.Restore.Token == p.r.Requested {
		p.r.Restore, p.r.Requested = nil, ""
	}
	u := p.r.Upgrade
	if !p.restoreIsNew() || u != nil && u.Phase != Verifying {
		return
	}
	p.event("Restoring", "Restoring from %s", p.Restore.URL)
	p.r.Restore, p.r.Requested = p.Restore, p.Restore.Token
	if u != nil {
		u.Fallback = nil
	}
}

func (p *planner) restoreIsNew() bool { return p.Restore != nil && p.Restore.Token != p.r.Requested }

func resets(from, to Rules) bool {
	return from.Config.Pipeline().State.Reset != to.Config.Pipeline().State.Reset
}
