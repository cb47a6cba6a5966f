package inspect

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/display"
)

const barWidth, shownSavepoints = 32, 5

// Text returns the status for a terminal: first what is wrong, then the figures.
func (s *Status) Text() string {
	var page display.Page
	s.summary(&page)
	s.troubles(&page)
	s.windows(&page)
	s.partitions(&page)
	s.tasks(&page)
	s.savepoints(&page)
	return page.String()
}

func (s *Status) since(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return display.About(max(0, s.Time.Sub(t)).Round(time.Second))
}

func (s *Status) summary(page *display.Page) {
	state := "the operator has not looked at it yet"
	if ready := meta.FindStatusCondition(s.Resource.Conditions, v1alpha1.ConditionReady); ready != nil {
		state = ready.Reason + ". " + ready.Message
		if s.unobserved {
			state += " (as of before the last edit)"
		}
	}
	page.Line("%s %s/%s: %s", s.Kind, s.Namespace, s.Name, state)
	totals, asOf := s.Totals, ""
	if figures := s.Resource.Figures; totals == nil && figures.Counters != nil && figures.ObservedAt != nil {
		totals = &control.Totals{Counters: control.Counters(*figures.Counters), Watermark: cmp.Or(figures.Watermark, new(metav1.Time)).Time}
		asOf = " (as the operator last saw it)"
	}
	var rows [][]string
	if totals != nil && totals.Watermark.IsZero() {
		rows = append(rows, []string{"Watermark", "none yet"})
	} else if totals != nil {
		rows = append(rows, []string{"Watermark", display.Time(totals.Watermark) + ", " + s.since(totals.Watermark) + " behind" + asOf})
	}
	if s.Holder != "" {
		rows = append(rows, []string{"", s.Holder})
	}
	if totals != nil {
		c := totals.Counters
		rows = append(rows, []string{"Records", display.Count(c.Records) + ": " + strings.Join([]string{
			display.Count(c.Counted) + " counted", display.Count(c.Duplicates) + " duplicates", display.Count(c.Conflicts) + " conflicts",
			display.Count(c.TooLate) + " too late", display.Count(c.Invalid) + " invalid", display.Count(c.Filtered) + " filtered",
		}, ", ")})
		if totals.Declined > 0 {
			rows = append(rows, []string{"Declined", display.Count(totals.Declined)})
		}
		if totals.LastInvalid != "" {
			rows = append(rows, []string{"Last invalid", totals.LastInvalid})
		}
		if totals.CatchingUp && s.Kind != v1alpha1.FraudKind.Name {
			rows = append(rows, []string{"Results", "held back until the new generation has caught up"})
		}
	}
	page.Table(rows...)
}

func (s *Status) troubles(page *display.Page) {
	var rows [][]string
	for _, c := range s.Resource.Conditions {
		if c.Status == metav1.ConditionFalse && !slices.Contains([]string{v1alpha1.ConditionReady, v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled}, c.Type) {
			rows = append(rows, []string{c.Reason, s.since(c.LastTransitionTime.Time), c.Message})
		}
	}
	for _, w := range s.Workers {
		if w.Trouble != "" {
			rows = append(rows, []string{"NoStatus", "-", "Pod " + w.Name + " " + w.Trouble})
		}
		for _, problem := range w.Problems {
			rows = append(rows, []string{problem.Reason, s.since(problem.Since), w.Name + ": " + problem.Message})
		}
	}
	if len(rows) > 0 {
		page.Section("Problems")
		page.Table(append([][]string{{"REASON", "FOR", "MESSAGE"}}, rows...)...)
	}
	for _, unseen := range s.Unseen {
		page.Section("Not shown. %s", unseen)
	}
}

func (s *Status) windows(page *display.Page) {
	if s.Totals == nil || len(s.Totals.Windows) == 0 {
		return
	}
	var sizes []float64
	greatest, width := 0.0, 0
	for _, w := range s.Totals.Windows {
		size, _ := strconv.ParseFloat(w.Amount, 64) // A merger writes plain decimals.
		sizes, greatest, width = append(sizes, size), max(greatest, math.Abs(size)), max(width, len(w.Amount))
	}
	rows := [][]string{{"START", "STATE", "EVENTS", "AMOUNT", ""}}
	for i, w := range s.Totals.Windows {
		amount := strings.Repeat(" ", width-len(w.Amount)) + w.Amount
		rows = append(rows, []string{display.Time(w.Start), w.State, display.Count(w.Count), amount, display.Bar(sizes[i], greatest, barWidth)})
	}
	page.Section("Windows that are not yet FINAL")
	page.Table(rows...)
}

func (s *Status) partitions(page *display.Page) {
	rows := [][]string{{"PARTITION", "WORKER", "OFFSET", "LAG", "WATERMARK", "BEHIND", ""}}
	for _, p := range s.Partitions {
		var notes []string
		if p.Idle {
			notes = append(notes, "idle")
		} else if p.Holds {
			notes = append(notes, "holds the watermark")
		}
		if p.Waiting != "" {
			notes = append(notes, p.Waiting)
		}
		rows = append(rows, []string{
			partitionName(p.PartitionStatus), p.Worker, display.Count(p.Offset), display.Count(p.Lag), display.Time(p.Watermark), s.since(p.Watermark), strings.Join(notes, ": "),
		})
	}
	if len(rows) > 1 {
		page.Section("Source")
		page.Table(rows...)
	}
}

func (s *Status) tasks(page *display.Page) {
	rows := [][]string{{"TASK", "WORKER", "PHASE", "LAG", "BEHIND", "HELD BY", "STATE", "ENTRIES", "CHECKPOINT AGE"}}
	for _, t := range s.Tasks {
		row := []string{t.Name, cmp.Or(t.Worker, "-"), cmp.Or(string(t.Phase), "Unreported"), "", "", "", "", "", ""}
		if t.Phase == control.Running {
			row = append(row[:3], display.Count(t.Lag), s.since(t.Watermark), cmp.Or(t.HeldBy, "-"), display.Bytes(float64(t.StateBytes)), display.Count(t.StateEntries), s.since(t.Checkpointed))
		}
		rows = append(rows, row)
	}
	if len(rows) > 1 {
		page.Section("Tasks")
		page.Table(rows...)
	}
}

func (s *Status) savepoints(page *display.Page) {
	rows := [][]string{{"NAME", "STATE", "SIZE", "AGE", "URL"}}
	for _, savepoint := range s.Savepoints[:min(len(s.Savepoints), shownSavepoints)] {
		ready := cmp.Or(meta.FindStatusCondition(savepoint.Conditions, v1alpha1.ConditionReady), &metav1.Condition{Reason: "Requested"})
		size := "-"
		if savepoint.Size != nil {
			size = display.Bytes(float64(savepoint.Size.Value()))
		}
		rows = append(rows, []string{savepoint.Name, ready.Reason, size, s.since(savepoint.Created), cmp.Or(savepoint.URL, ready.Message)})
	}
	if len(rows) > 1 {
		page.Section("Savepoints, the newest %d of %d", len(rows)-1, len(s.Savepoints))
		page.Table(rows...)
	}
}
