package ledgers

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"tidemark.dev/tidemark/api/v1alpha1"
)

var stageReasons = map[v1alpha1.LedgerStage]string{
	v1alpha1.LedgerPlan: "Planning", v1alpha1.LedgerScan: "Scanning", v1alpha1.LedgerJoin: "Joining", v1alpha1.LedgerCommit: "Committing",
}

// describe says in a line where a run is, or how it ended.
func describe(run *v1alpha1.LedgerRun) string {
	stage := currentStage(run)
	switch o := run.Outcome; {
	case o != nil:
		return fmt.Sprintf("%s: %d IDs matched, worth %s; %d flagged; %d rows unreadable",
			run.Date, o.Left.Matched.Rows, o.Left.Matched.Amount, o.Flagged, o.Left.Unreadable.Rows+o.Right.Unreadable.Rows)
	case run.FinishedAt != nil:
		return fmt.Sprintf("%s failed in %s after %d retries: %s", run.Date, run.Stage, stage.Retries, run.Message)
	case run.Reason == reasonWaiting:
		return fmt.Sprintf("%s waits until %s: %s", run.Date, run.WaitUntil.UTC().Format(time.RFC3339), run.Message)
	}
	line := fmt.Sprintf("%s: %s, %d of %d pods done, %d retries, %d interruptions", run.Date, run.Stage, stage.PodsDone, stage.Pods, stage.Retries, stage.Interruptions)
	if run.Message != "" {
		line += ": " + run.Message
	}
	return line
}

// verdict gives the reason and the message of Ready.
func verdict(ledger *v1alpha1.LedgerReconciliation) (failed bool, reason, message string) {
	status := &ledger.Status
	reason, message = "Scheduled", "No day has run yet"
	switch {
	case status.Active != nil:
		reason, message = cmp.Or(status.Active.Reason, stageReasons[status.Active.Stage]), describe(status.Active)
	case ledger.Spec.Suspend:
		reason, message = "Suspended", "No day starts"
	case len(status.History) > 0:
		reason, message = "Idle", describe(&status.History[0])
	}
	if len(status.FailedDays) == 0 {
		return reason == reasonRefused, reason, message
	}
	last := status.FailedDays[len(status.FailedDays)-1]
	failure := fmt.Sprintf("Failed days: %d, the last %s. Add each to spec.reruns or spec.skip", len(status.FailedDays), last)
	if status.Active != nil {
		failure += ". " + message
	}
	reason = "DayFailed"
	if i := slices.IndexFunc(status.History, func(run v1alpha1.LedgerRun) bool { return run.Date == last }); i >= 0 {
		reason, failure = status.History[i].Reason, failure+". "+describe(&status.History[i])
	}
	return true, reason, failure
}
