package inspect

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/fleet"
	"tidemark.dev/tidemark/controllers/health"
	"tidemark.dev/tidemark/controllers/objects"
	"tidemark.dev/tidemark/runtime/control"
)

// workerTimeout is short because a NetworkPolicy that keeps the API server out answers nothing.
const workerTimeout = 5 * time.Second

// usualLag is more frames than a task that keeps up has waiting.
const usualLag = 500

// Status is a pipeline as the operator and its workers describe it.
type Status struct {
	Kind      string    `json:"kind"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	Time      time.Time `json:"time"`
	// Resource is the operator's view, whose figures may be half a minute old. The rest is of this moment.
	Resource v1alpha1.PipelineStatus `json:"resource"`
	// Holder says what the watermark waits for. It and Totals are empty if no worker answers.
	Holder     string          `json:"holder,omitempty"`
	Totals     *control.Totals `json:"totals,omitempty"`
	Workers    []Worker        `json:"workers"`
	Partitions []Partition     `json:"partitions"`
	Tasks      []Task          `json:"tasks"`
	// Savepoints has the newest first.
	Savepoints []Savepoint `json:"savepoints"`
	// Unseen says what could not be read, and why.
	Unseen []string `json:"unseen,omitempty"`

	unobserved bool
}

// Worker is one pod.
type Worker struct {
	Name  string `json:"name"`
	Ready bool   `json:"ready"`
	// Trouble says why it gave no status.
	Trouble  string            `json:"trouble,omitempty"`
	Problems []control.Problem `json:"problems,omitempty"`
}

// Partition is a source partition with its reader.
type Partition struct {
	control.PartitionStatus
	Worker string `json:"worker"`
	// Holds says that a shard's watermark waits for it.
	Holds bool `json:"holds,omitempty"`
}

// Task is a shard or the merger. One that no worker reports has no Worker and no Phase.
type Task struct {
	Name   string `json:"name"`
	Worker string `json:"worker,omitempty"`
	control.TaskStatus
}

// Savepoint is a Savepoint of the pipeline.
type Savepoint struct {
	Name    string    `json:"name"`
	Created time.Time `json:"created"`
	v1alpha1.SavepointStatus
}

// Status describes a pipeline as far as the user may see it.
func (c *Client) Status(ctx context.Context, p *Pipeline) *Status {
	s := &Status{
		Kind: p.Kind, Namespace: p.Namespace, Name: p.Name, Resource: p.Status, unobserved: p.Status.ObservedGeneration != p.Generation,
		Workers: []Worker{}, Partitions: []Partition{}, Tasks: []Task{}, Savepoints: []Savepoint{},
	}
	savepoints, err := list[v1alpha1.Savepoint](ctx, c, v1alpha1.SavepointKind)
	if err != nil {
		s.Unseen = append(s.Unseen, "Savepoints: "+err.Error())
	}
	for _, savepoint := range savepoints {
		if savepoint.Spec.Pipeline == (v1alpha1.PipelineReference{Kind: p.Kind, Name: p.Name}) {
			s.Savepoints = append(s.Savepoints, Savepoint{savepoint.Name, savepoint.CreationTimestamp.Time, savepoint.Status})
		}
	}
	slices.SortStableFunc(s.Savepoints, func(a, b Savepoint) int { return b.Created.Compare(a.Created) })

	selector := labels.FormatLabels(objects.Pipeline{Kind: p.Kind, Object: p}.Labels())
	pods, err := c.core.Pods(c.namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		s.Time, s.Unseen = time.Now(), append(s.Unseen, "Workers: "+err.Error())
		return s
	}
	reports := c.ask(ctx, pods.Items)
	s.Time = time.Now()
	s.addWorkers(fleet.Observe(pods.Items, reports, s.Time), pods.Items, reports, int(p.Spec.Shards))
	return s
}

func (c *Client) ask(ctx context.Context, pods []corev1.Pod) fleet.Reports {
	ctx, cancel := context.WithTimeout(ctx, workerTimeout)
	defer cancel()
	reports := fleet.Reports{}
	var asking sync.WaitGroup
	var mu sync.Mutex
	for _, pod := range pods {
		asking.Go(func() {
			status, err := fetch[*control.Status](ctx, c.core.RESTClient().Get().Namespace(c.namespace).Resource("pods").
				Name(pod.Name+":"+strconv.Itoa(control.StatusPort)).SubResource("proxy").Suffix(control.StatusPath).MaxRetries(0))
			report := fleet.Report{Status: status, Since: time.Now()}
			if err != nil {
				report.Status, report.Error = nil, err.Error()
			}
			mu.Lock()
			defer mu.Unlock()
			reports[pod.UID] = report
		})
	}
	asking.Wait()
	return reports
}

func (s *Status) addWorkers(pods fleet.Fleet, resources []corev1.Pod, reports fleet.Reports, shards int) {
	hidden := false
	for _, pod := range pods {
		resource := resources[slices.IndexFunc(resources, func(p corev1.Pod) bool { return p.Name == pod.Name })]
		w := Worker{Name: pod.Name, Ready: pod.Ready(), Trouble: pod.Trouble}
		if pod.Status != nil {
			w.Problems = pod.Status.Problems
		} else if !pod.Leaving && (pod.PassesProbe || isRunning(resource) && len(pods.Answering()) == 0) {
			// The kubelet reaches it, or no worker is reached at all, so the fault probably lies on the way from here.
			w.Ready, w.Trouble, hidden = pod.PassesProbe, "cannot be reached through the API server: "+reports[resource.UID].Error, true
		}
		s.Workers = append(s.Workers, w)
	}
	if hidden {
		s.Unseen = append(s.Unseen, fmt.Sprintf("Asking a worker takes the verb get on pods/proxy, and a network that lets the API server reach its port %d "+
			"(the chart's networkPolicy.allowFrom).", control.StatusPort))
	}
	if len(pods.Answering()) == 0 {
		return
	}
	owners := s.addTasks(pods, shards)
	for _, pod := range pods.Answering() {
		for _, p := range pod.Status.Partitions {
			holds := slices.ContainsFunc(s.Tasks, func(t Task) bool { return t.HeldBy == partitionName(p) })
			s.Partitions = append(s.Partitions, Partition{p, pod.Name, holds})
		}
	}
	slices.SortFunc(s.Partitions, func(a, b Partition) int { return cmp.Or(cmp.Compare(a.Topic, b.Topic), a.Partition-b.Partition) })
	if leader := pods.At(owners[shards]).Status; leader != nil {
		s.Totals = leader.Totals
	}
	slowest := slices.MaxFunc(s.Tasks, func(a, b Task) int { return cmp.Compare(a.Lag, b.Lag) })
	switch {
	case hidden: // Its tasks would seem not to run.
	case slowest.Lag > usualLag && slowest.Phase == control.Running:
		s.Holder = fmt.Sprintf("It is held by %s, which is %d frames behind in the exchange", slowest.Name, slowest.Lag)
	default:
		s.Holder = health.Holder(pods, owners)
	}
}

func isRunning(pod corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool { return c.Name == fleet.Container && c.State.Running != nil })
}

// addTasks returns each task's owner, or -1. Of two workers that claim a task, the one with the newer configuration has it.
func (s *Status) addTasks(pods fleet.Fleet, shards int) (owners []int) {
	for number := range shards + 1 {
		task, owner, serial := Task{Name: control.TaskName(number, shards), TaskStatus: control.TaskStatus{Task: number}}, -1, int64(0)
		for _, pod := range pods.Answering() {
			if status := pod.Task(number); (status.Phase == control.Running || status.Phase == control.Starting) && pod.Status.Serial >= serial {
				task.Worker, task.TaskStatus, owner, serial = pod.Name, status, pod.Ordinal, pod.Status.Serial
			}
		}
		s.Tasks, owners = append(s.Tasks, task), append(owners, owner)
	}
	return owners
}

func partitionName(p control.PartitionStatus) string {
	return fmt.Sprintf("%s/%d", p.Topic, p.Partition)
}
