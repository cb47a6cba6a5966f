package ledgers

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/health"
	"tidemark.dev/tidemark/controllers/plan"
	"tidemark.dev/tidemark/runtime/ledger"
)

const (
	historyLength = 7

	firstPause, longestPause = 5 * time.Second, 5 * time.Minute

	reasonWaiting  = "WaitingForInput"
	reasonRetrying = "Retrying"
	reasonRefused  = "JobRefused"
	reasonPending  = "PodsPending"
)

var stageAfter = map[v1alpha1.LedgerStage]v1alpha1.LedgerStage{
	v1alpha1.LedgerPlan: v1alpha1.LedgerScan, v1alpha1.LedgerScan: v1alpha1.LedgerJoin, v1alpha1.LedgerJoin: v1alpha1.LedgerCommit,
}

// decider moves a resource's status on. It does no I/O: the status that it leaves names the one Job that is to exist.
type decider struct {
	ledger   *v1alpha1.LedgerReconciliation
	calendar calendar
	now      time.Time
	events   []plan.Event
}

// decide takes the attempt of the active run's Job, or nil if that does not exist.
func (d *decider) decide(a *attempt) {
	spec, status := &d.ledger.Spec, &d.ledger.Status
	status.FailedDays = slices.DeleteFunc(status.FailedDays, d.skipped)
	status.Reruns = slices.DeleteFunc(status.Reruns, func(r v1alpha1.LedgerRerun) bool { return !slices.Contains(spec.Reruns, r) })
	switch run := status.Active; {
	case run != nil && d.skipped(run.Date):
		d.note(false, "Skipped", "%s is dropped, since spec.skip lists it", run.Date)
		status.Active = nil
	case run != nil && a != nil:
		d.follow(run, a)
	}
	if status.Active == nil && !spec.Suspend {
		d.startNext()
	}
	status.NextScheduled = nil
	if tick, ok := d.calendar.next(d.calendar.cursor(d.ledger), d.now); ok {
		status.NextScheduled = new(metav1.NewTime(d.calendar.instant(tick)))
	}
}

func (d *decider) skipped(date v1alpha1.Date) bool { return slices.Contains(d.ledger.Spec.Skip, date) }

func (d *decider) note(warning bool, reason, format string, args ...any) {
	d.events = append(d.events, plan.Event{Warning: warning, Reason: reason, Message: fmt.Sprintf(format, args...)})
}

// startNext prefers a rerun, for which somebody is waiting.
func (d *decider) startNext() {
	spec, status := &d.ledger.Spec, &d.ledger.Status
	for _, rerun := range spec.Reruns {
		if !slices.Contains(status.Reruns, rerun) && !d.skipped(rerun.Date) {
			status.Reruns = append(status.Reruns, rerun)
			d.start(rerun.Date, d.now)
			return
		}
	}
	for status.Active == nil {
		tick, ok := d.calendar.next(d.calendar.cursor(d.ledger), d.now)
		if !ok || d.calendar.instant(tick).After(d.now) {
			return
		}
		if status.LastScheduled = tick.Format(wallLayout); !d.skipped(d.calendar.date(tick)) {
			d.start(d.calendar.date(tick), d.calendar.instant(tick).Add(spec.InputTimeout.Duration))
		}
	}
}

func (d *decider) start(date v1alpha1.Date, waitUntil time.Time) {
	run := &v1alpha1.LedgerRun{Date: date, StartedAt: metav1.NewTime(d.now), WaitUntil: metav1.NewTime(waitUntil)}
	d.ledger.Status.Active = run
	d.note(false, "Started", "%s has started", date)
	d.launch(run, v1alpha1.LedgerPlan, 0)
}

// launch names a new Job for a stage.
func (d *decider) launch(run *v1alpha1.LedgerRun, stage v1alpha1.LedgerStage, pause time.Duration) {
	d.ledger.Status.Jobs++
	unique := plan.Digest(fmt.Sprint(d.ledger.UID, d.ledger.Status.Jobs))[:8]
	run.Job = fmt.Sprintf("%s-%s-%s-%s", d.ledger.Name, strings.ReplaceAll(string(run.Date), "-", ""), strings.ToLower(string(stage)), unique)
	if run.Stage, run.NotBefore = stage, nil; pause > 0 {
		run.NotBefore = new(metav1.NewTime(d.now.Add(pause)))
	}
	if currentStage(run) == nil {
		run.Stages = append(run.Stages, v1alpha1.LedgerStageStatus{Name: stage, StartedAt: metav1.NewTime(d.now)})
	}
	s := currentStage(run)
	if s.Pods, s.PodsDone, s.FinishedAt = 1, 0, nil; stage == v1alpha1.LedgerScan || stage == v1alpha1.LedgerJoin {
		s.Pods = d.ledger.Spec.Parallelism
	}
}

func currentStage(run *v1alpha1.LedgerRun) *v1alpha1.LedgerStageStatus {
	if i := slices.IndexFunc(run.Stages, func(s v1alpha1.LedgerStageStatus) bool { return s.Name == run.Stage }); i >= 0 {
		return &run.Stages[i]
	}
	return nil
}

func (d *decider) follow(run *v1alpha1.LedgerRun, a *attempt) {
	stage := currentStage(run)
	if stage.PodsDone = a.podsDone; run.Reason == reasonPending || run.Reason == reasonRefused {
		run.Reason, run.Message = "", ""
	}
	// The result of a plan or a commit is lost with its pod.
	unheard := a.state == succeeded && a.result.Run == 0 && (run.Stage == v1alpha1.LedgerPlan || run.Stage == v1alpha1.LedgerCommit)
	switch {
	case a.state == running && a.trouble != "":
		run.Reason, run.Message = reasonPending, health.Shorten(a.trouble)
	case a.state == running:
	case a.state == interrupted || unheard:
		stage.Interruptions++
		d.note(false, "Interrupted", "%s: %s was interrupted; resuming, with no retry used", run.Date, run.Stage)
		d.launch(run, run.Stage, time.Second)
	case a.state == failed:
		d.retry(run, a.result)
	default:
		stage.FinishedAt, run.Reason, run.Message = new(metav1.NewTime(d.now)), "", ""
		run.ID, run.Outcome = cmp.Or(a.result.Run, run.ID), a.result.Outcome
		if run.Outcome != nil {
			d.end(run)
			return
		}
		d.note(false, "StageFinished", "%s: %s has finished", run.Date, run.Stage)
		d.launch(run, stageAfter[run.Stage], 0)
	}
}

func (d *decider) retry(run *v1alpha1.LedgerRun, result ledger.Result) {
	stage, waited := currentStage(run), run.Reason == reasonWaiting
	run.Message = health.Shorten(result.Error)
	switch left := run.WaitUntil.Sub(d.now); {
	case result.Reason == ledger.InputMissing && left > 0:
		if run.Reason = reasonWaiting; !waited {
			d.note(false, reasonWaiting, "%s: %s", run.Date, run.Message)
		}
		d.launch(run, v1alpha1.LedgerPlan, min(max(d.now.Sub(run.StartedAt.Time)/10, firstPause), longestPause, left))
	case result.Reason == ledger.InputMissing, !ledger.Mendable(result.Reason), stage.Retries >= d.ledger.Spec.Retries:
		run.Reason = cmp.Or(string(result.Reason), "RetriesExhausted")
		d.end(run)
	default:
		pause, from := min(firstPause<<min(2*stage.Retries, 16), longestPause), run.Stage
		if result.Reason == ledger.InputChanged || result.Reason == ledger.Superseded {
			from = v1alpha1.LedgerPlan
		}
		stage.Retries++
		run.Reason = reasonRetrying
		d.note(true, reasonRetrying, "%s: %s failed, retry %d of %d: %s", run.Date, run.Stage, stage.Retries, d.ledger.Spec.Retries, run.Message)
		d.launch(run, from, pause)
	}
}

func (d *decider) end(run *v1alpha1.LedgerRun) {
	status := &d.ledger.Status
	run.FinishedAt, run.NotBefore = new(metav1.NewTime(d.now)), nil
	status.Active, status.History = nil, slices.Insert(status.History[:min(len(status.History), historyLength-1)], 0, *run)
	status.FailedDays = slices.DeleteFunc(status.FailedDays, func(date v1alpha1.Date) bool { return date == run.Date })
	if run.Outcome == nil {
		status.FailedDays = append(status.FailedDays, run.Date)
		slices.Sort(status.FailedDays)
		d.note(true, run.Reason, "%s", describe(run))
	} else {
		d.note(run.Outcome.Left.Unreadable.Rows+run.Outcome.Right.Unreadable.Rows > 0, "Reconciled", "%s", describe(run))
	}
}
