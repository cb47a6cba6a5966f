// Package fleet observes a pipeline's workers: what Kubernetes says of their pods, and what they say themselves.
package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"tidemark.dev/tidemark/runtime/control"
)

const (
	// LostAfter is how long a worker may be silent before its tasks move. A restarted container is back sooner.
	LostAfter = 10 * time.Second
	// steadyAfter outlasts one round of probes, so that the first worker to answer after the operator was cut off
	// is not taken for the only survivor.
	steadyAfter = slowInterval + probeTimeout + time.Second
)

// The pod annotations that say which release a pod belongs to.
const (
	TemplateAnnotation = "tidemark.dev/template"
	SecretsAnnotation  = "tidemark.dev/secrets"
)

// Container is the name of the worker's container.
const Container = "worker"

// Pod is one worker.
type Pod struct {
	Name     string
	Ordinal  int
	Template string
	Secrets  []string

	// Status is nil unless the worker answers and is not leaving.
	Status *control.Status
	// Steady says that it has answered for a while.
	Steady bool
	// Leaving says that the pod is being deleted.
	Leaving bool
	// Lost says that it has been silent for LostAfter.
	Lost bool
	// Stuck says that it is lost and that Kubernetes will not replace it soon, as on a dead node.
	Stuck bool
	// Started says that its container has run at some time, and PassesProbe that the kubelet last found it ready.
	Started, PassesProbe bool
	// Trouble says why there is no Status, and Failing that waiting is unlikely to help.
	Trouble string
	Failing bool
}

// Ready reports whether the worker answers that it is ready.
func (p Pod) Ready() bool { return p.Status != nil && p.Status.Ready }

// Task returns the worker's view of a task, which is empty if it has none.
func (p Pod) Task(task int) control.TaskStatus {
	if p.Status != nil {
		for _, status := range p.Status.Tasks {
			if status.Task == task {
				return status
			}
		}
	}
	return control.TaskStatus{}
}

// Fleet is a pipeline's pods in the order of their ordinals.
type Fleet []Pod

// Observe combines the pods of a StatefulSet with the reports on them.
func Observe(pods []corev1.Pod, reports Reports, now time.Time) Fleet {
	var fleet Fleet
	for i := range pods {
		pod := &pods[i]
		ordinal, err := strconv.Atoi(pod.Name[strings.LastIndex(pod.Name, "-")+1:])
		if err == nil {
			fleet = append(fleet, observe(pod, ordinal, reports, now))
		}
	}
	slices.SortFunc(fleet, func(a, b Pod) int { return a.Ordinal - b.Ordinal })
	return fleet
}

func observe(pod *corev1.Pod, ordinal int, reports Reports, now time.Time) Pod {
	report, probed := reports[pod.UID]
	if !probed {
		report = Report{Error: "it has no address yet", Since: pod.CreationTimestamp.Time}
	}
	var container corev1.ContainerStatus
	for _, status := range pod.Status.ContainerStatuses {
		if status.Name == Container {
			container = status
		}
	}
	seen := Pod{
		Name:        pod.Name,
		Ordinal:     ordinal,
		Template:    pod.Annotations[TemplateAnnotation],
		Secrets:     strings.Fields(pod.Annotations[SecretsAnnotation]),
		Leaving:     pod.DeletionTimestamp != nil,
		Lost:        report.Error != "" && now.Sub(report.Since) >= LostAfter,
		Started:     container.State.Running != nil || container.State.Terminated != nil || container.RestartCount > 0,
		PassesProbe: container.Ready,
	}
	switch {
	case seen.Leaving:
		// The kubelet's own final deletion puts the timestamp back to when the pod began to stop.
		seen.Stuck = now.Sub(pod.DeletionTimestamp.Time) >= 2*LostAfter
		seen.Trouble = "is being deleted"
	case report.Status != nil && !seen.Lost:
		seen.Status = report.Status
		seen.Steady = report.Error == "" && now.Sub(report.Since) >= steadyAfter
		seen.Started = true
	default:
		running := container.State.Running
		seen.Stuck = seen.Lost && running != nil && now.Sub(running.StartedAt.Time) >= LostAfter
		seen.Trouble, seen.Failing = trouble(pod, container, report)
	}
	return seen
}

func trouble(pod *corev1.Pod, container corev1.ContainerStatus, report Report) (phrase string, failing bool) {
	for _, condition := range pod.Status.Conditions {
		if condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse {
			return "is not scheduled: " + condition.Message, false
		}
	}
	waiting := container.State.Waiting
	exit := cmp.Or(container.State.Terminated, container.LastTerminationState.Terminated)
	switch {
	case container.State.Running == nil && exit != nil:
		return strings.TrimSpace(fmt.Sprintf("exited with code %d (%s) %s", exit.ExitCode, exit.Reason, exit.Message)), container.RestartCount > 1
	case waiting != nil && waiting.Message != "":
		return fmt.Sprintf("cannot start (%s): %s", waiting.Reason, waiting.Message), true
	case container.State.Running == nil:
		return "is starting", false
	}
	return fmt.Sprintf("on node %s does not answer the operator: %s", pod.Spec.NodeName, report.Error), false
}

// At returns the pod with an ordinal. A pod that does not exist has no name and is lost.
func (f Fleet) At(ordinal int) Pod {
	for _, pod := range f {
		if pod.Ordinal == ordinal {
			return pod
		}
	}
	return Pod{Ordinal: ordinal, Lost: true, Trouble: "does not exist; if that lasts, see the events of its StatefulSet"}
}

// Where returns the pods for which keep is true.
func (f Fleet) Where(keep func(Pod) bool) Fleet {
	return slices.DeleteFunc(slices.Clone(f), func(pod Pod) bool { return !keep(pod) })
}

// Answering returns the pods that have a Status.
func (f Fleet) Answering() Fleet { return f.Where(func(pod Pod) bool { return pod.Status != nil }) }

// Problems returns what the workers report, the stalling ones first and then the oldest.
func (f Fleet) Problems() []control.Problem {
	var stalling, passing []control.Problem
	for _, pod := range f.Answering() {
		for _, problem := range pod.Status.Problems {
			if problem.Stalled {
				stalling = append(stalling, problem)
			} else {
				passing = append(passing, problem)
			}
		}
	}
	oldest := func(a, b control.Problem) int { return a.Since.Compare(b.Since) }
	slices.SortStableFunc(stalling, oldest)
	slices.SortStableFunc(passing, oldest)
	return append(stalling, passing...)
}

// Judged returns how many records were read between two counts and not filtered, and how many of those were invalid.
func Judged(before, after control.Counters) (read, invalid int64) {
	return (after.Records - after.Filtered) - (before.Records - before.Filtered), after.Invalid - before.Invalid
}

// AllInvalid reports whether records were read between two counts, and none of them could be used.
func AllInvalid(before, after control.Counters) bool {
	read, invalid := Judged(before, after)
	return invalid > 0 && invalid == read
}
