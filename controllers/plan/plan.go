// Package plan decides what the operator does next with a pipeline. It does no I/O and takes the time as an input.
package plan

import (
	"fmt"
	"slices"
	"time"

	"github.com/robfig/cron/v3"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/fleet"
	"tidemark.dev/tidemark/runtime/control"
)

// Input is what is wanted and what is seen.
type Input struct {
	Now time.Time
	// Name is that of the StatefulSet.
	Name       string
	Generation int64
	Spec       *v1alpha1.PipelineSpec
	// Desired and Restore are what the spec asks for. Desired is nil if the spec cannot be carried out,
	// and the pipeline then goes on as it is.
	Desired  *Release
	Restore  *control.Restore
	Schedule cron.Schedule
	// Purge says that the pipeline is being deleted together with its state.
	Purge bool

	// Record is nil for a new pipeline, which needs Desired.
	Record     *Record
	Pods       fleet.Fleet
	Savepoints []v1alpha1.Savepoint
	// Failure is why the last step could not be carried out, if it could not.
	Failure string
}

// Plan is the next step. Record and Config must be stored before anything else is done.
type Plan struct {
	Record *Record
	Config control.Config
	Events []Event
	// Replace names the pods to delete, once the StatefulSet has the release's template.
	Replace []string
	// Take lists the Savepoints to create, and Expire names those whose files are to go.
	Take   []Trigger
	Expire []string
	// Obstacle is what keeps the pipeline from running all of its tasks, if anything.
	Obstacle Obstacle
	// Overdue says why an upgrade that will not be rolled back is out of time.
	Overdue string
}

// Event tells the user of a step.
type Event struct {
	Warning         bool
	Reason, Message string
}

// Obstacle is a reason why a pipeline is not running in full.
type Obstacle struct {
	Reason, Message string
	// Stalled says that it needs a person.
	Stalled bool
}

type planner struct {
	Input
	r    *Record
	plan Plan
}

// Decide returns the next step. It leaves its input unchanged.
func Decide(in Input) Plan {
	p := &planner{Input: in, r: clone(in.Record)}
	if p.r == nil {
		p.r = &Record{Version: recordVersion, Release: *in.Desired, Active: in.Desired.Rules, Scheduled: in.Now}
		p.event("Starting", "Starting %d workers", *in.Spec.Replicas)
	}
	switch {
	case in.Purge:
		p.r.Upgrade, p.r.Restore = nil, nil
		p.resize()
		p.assign()
	case in.Spec.Suspend:
		p.suspend()
	default:
		p.release()
		p.restore()
		p.replace()
		p.resize()
		p.assign()
		p.noteRun()
		p.schedule()
	}
	p.expire()
	p.configure()
	p.plan.Record, p.plan.Obstacle = p.r, p.obstacle()
	if p.settled() {
		p.r.Settled = in.Generation
	}
	return p.plan
}

func (p *planner) suspend() {
	if p.r.Pods > 0 {
		p.event("Suspending", "Stopping all workers; the state stays in the store")
	}
	p.r.Pods, p.r.Owners, p.r.Moves, p.r.Draining = 0, nil, nil, nil
}

// configure builds the workers' Config, and gives it a new serial if it has changed.
func (p *planner) configure() {
	config := clone(p.r.Active.Config)
	ApplyAtOnce(config.Pipeline(), p.Spec)
	config.Version, config.Restore, config.Purge = control.ConfigVersion, p.r.Restore, p.Purge
	config.Savepoints = p.savepointRequests()
	config.Workers = map[string]control.Duties{}
	for task, owner := range p.r.Owners {
		duties := config.Workers[p.podName(owner)]
		duties.Run = append(duties.Run, task)
		config.Workers[p.podName(owner)] = duties
		if next, moving := p.r.Moves[task]; moving {
			duties := config.Workers[p.podName(next)]
			duties.Prefetch = append(duties.Prefetch, task)
			config.Workers[p.podName(next)] = duties
		}
	}
	serial := max(p.Now.UnixMilli(), p.r.Config.Serial+1)
	if digest := Digest(config); digest != p.r.Config.Digest {
		p.r.Config = Stamp{digest, serial}
	}
	if digest := p.dutiesDigest(); digest != p.r.Duties.Digest {
		p.r.Duties = Stamp{digest, p.r.Config.Serial}
	}
	config.Serial = p.r.Config.Serial
	p.plan.Config = config
}

func (p *planner) dutiesDigest() string {
	return Digest([]string{Digest(p.r.Active), Digest(p.r.Owners), Digest(p.r.Restore)})
}

// ApplyAtOnce copies the fields that workers read but that are no part of a release.
func ApplyAtOnce(to, from *v1alpha1.PipelineSpec) {
	to.Replicas = from.Replicas
	to.EmitInterval = from.EmitInterval
	to.Archive = from.Archive
	to.Metrics = from.Metrics
	to.Checkpoints.Interval = from.Checkpoints.Interval
	to.Exchange.MaxMiB = from.Exchange.MaxMiB
	to.Source.AcknowledgeLoss = from.Source.AcknowledgeLoss
}

// passingProblem is how long a problem that workers retry is left out of the picture.
const passingProblem = 5 * time.Second

func (p *planner) obstacle() Obstacle {
	for _, problem := range p.Pods.Problems() {
		if problem.Stalled || p.Now.Sub(problem.Since) >= passingProblem {
			return Obstacle{problem.Reason, problem.Message, problem.Stalled}
		}
	}
	for task, owner := range p.r.Owners {
		pod := p.Pods.At(owner)
		switch {
		case pod.Status == nil:
			return p.unavailable(pod)
		case !p.runs(task) || !pod.Ready():
			return Obstacle{Reason: "TasksStarting", Message: fmt.Sprintf("Pod %s is starting its tasks", pod.Name)}
		}
	}
	return Obstacle{}
}

func (p *planner) unavailable(pod fleet.Pod) Obstacle {
	return Obstacle{"WorkerUnavailable", fmt.Sprintf("Pod %s %s", p.podName(pod.Ordinal), pod.Trouble), pod.Failing}
}

// runs reports whether a task's owner has acted on its present duties and runs the task.
func (p *planner) runs(task int) bool {
	pod := p.Pods.At(p.r.Owners[task])
	return pod.Task(task).Phase == control.Running && pod.Status.Serial >= p.r.Duties.Serial
}

// running reports whether every task runs where it should, with nothing decided since.
func (p *planner) running() bool {
	return len(p.r.Owners) > 0 && p.dutiesDigest() == p.r.Duties.Digest && p.obstacle().Reason == ""
}

// settled reports whether the spec has been carried out.
func (p *planner) settled() bool {
	if p.Spec.Suspend {
		return len(p.Pods.Where(func(pod fleet.Pod) bool { return !pod.Stuck })) == 0
	}
	workers := len(p.Pods.Answering())
	owners := slices.Compact(slices.Sorted(slices.Values(p.r.Owners)))
	return p.r.Upgrade == nil && len(p.r.Moves) == 0 && p.running() &&
		workers == p.replicas() && len(owners) == min(workers, p.shards())
}

func (p *planner) replicas() int { return int(*p.Spec.Replicas) }
func (p *planner) shards() int   { return int(p.r.Active.Config.Pipeline().Shards) }

func (p *planner) podName(ordinal int) string { return fmt.Sprintf("%s-%d", p.Name, ordinal) }

func (p *planner) event(reason, format string, args ...any) {
	p.plan.Events = append(p.plan.Events, Event{Reason: reason, Message: fmt.Sprintf(format, args...)})
}

func (p *planner) warn(reason, format string, args ...any) {
	p.plan.Events = append(p.plan.Events, Event{Warning: true, Reason: reason, Message: fmt.Sprintf(format, args...)})
}
