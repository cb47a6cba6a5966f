//go:build e2e

package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tidemark.dev/tidemark/controllers/objects"
	"tidemark.dev/tidemark/runtime/control"
)

// onNode runs a command of the node script. A node's number ends its name, except for kind's first.
func onNode(command, node string, args ...string) error {
	if *nodes == "" {
		return errors.New("-nodes is required to make nodes and containers fail")
	}
	number := node[len(node)-1:]
	if !strings.ContainsAny(number, "123456789") {
		number = "1"
	}
	_, err := run("", *nodes, append([]string{command, number}, args...)...)
	return err
}

func killContainer(pod corev1.Pod) error {
	_, id, _ := strings.Cut(pod.Status.ContainerStatuses[0].ContainerID, "://")
	return onNode("kill-container", pod.Spec.NodeName, id)
}

func operatorPods(ctx context.Context) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := kube.List(ctx, &list, client.InNamespace(operatorNamespace))
	return list.Items, err
}

// killOperatorAtEachStep sends SIGKILL whenever a pipeline's ConfigMap, where each step is recorded, changes.
func killOperatorAtEachStep(t *testing.T) {
	t.Helper()
	steps, err := kube.Watch(t.Context(), &corev1.ConfigMapList{}, client.HasLabels{objects.PipelineLabel},
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	must(t, err)
	var killer sync.WaitGroup
	kills := 0
	killer.Go(func() {
		for step := range steps.ResultChan() {
			if step.Type == watch.Error && t.Context().Err() == nil {
				t.Errorf("the watch failed: %v", step.Object)
			}
			if step.Type != watch.Added && step.Type != watch.Modified {
				continue
			}
			pods, _ := operatorPods(t.Context())
			for _, pod := range pods {
				// A kill fails if the operator has not come back from the last one.
				if len(pod.Status.ContainerStatuses) == 0 || killContainer(pod) != nil {
					continue
				}
				kills++
				// A new pod and a new lease spare the test the restart back-off and the lease's 15 seconds.
				lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: operatorNamespace, Name: "tidemark-operator"}}
				for _, object := range []client.Object{&pod, lease} {
					if err := kube.Delete(context.Background(), object, client.GracePeriodSeconds(0)); client.IgnoreNotFound(err) != nil {
						t.Error(err)
					}
				}
			}
		}
	})
	t.Cleanup(func() {
		steps.Stop()
		killer.Wait()
		t.Logf("the operator was killed %d times", kills)
		if kills == 0 {
			t.Error("the operator was never killed")
		}
	})
}

// stallWatch finds the longest time for which a shard did not get beyond the furthest offset that it had reached.
// Replay after a hand-off is therefore not progress.
type stallWatch struct {
	mu       sync.Mutex
	furthest map[int]control.TaskStatus
	longest  time.Duration
}

const stallResolution = 100 * time.Millisecond

// stall runs a step and reports its longest stall. With -ids it also holds that to a limit.
func (p *pipeline) stall(what string, limit time.Duration, step func()) {
	p.t.Helper()
	shards := int(p.get().Spec.Shards)
	w := &stallWatch{furthest: map[int]control.TaskStatus{}}
	ctx, stop := context.WithCancel(p.t.Context())
	var pollers sync.WaitGroup
	defer pollers.Wait()
	defer stop()
	for ordinal := range 4 {
		pollers.Go(func() {
			for ctx.Err() == nil {
				status, err := workerStatus(ctx, p.namespace, fmt.Sprintf("%s-revenue-%d", name, ordinal))
				if err == nil {
					w.note(status.Tasks, shards)
				}
				time.Sleep(stallResolution)
			}
		})
	}
	eventually(p.t, stepLimit, w.allMovedSince(time.Now(), shards))
	step()
	eventually(p.t, stepLimit, w.allMovedSince(time.Now(), shards))
	stop()
	pollers.Wait()
	p.t.Logf("STALL %s: %s (limit %s)", what, w.longest.Round(10*time.Millisecond), limit)
	if *stateIDs > 0 && w.longest > limit {
		p.t.Errorf("%s stalled a shard for %s, more than %s", what, w.longest, limit)
	}
}

func (w *stallWatch) note(tasks []control.TaskStatus, shards int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, task := range tasks {
		last, seen := w.furthest[task.Task]
		if task.Task == shards || task.Phase != control.Running || task.Offset <= last.Offset {
			continue
		}
		if seen {
			w.longest = max(w.longest, task.LastProgress.Sub(last.LastProgress))
		}
		w.furthest[task.Task] = task
	}
}

func (w *stallWatch) allMovedSince(since time.Time, shards int) func() error {
	return func() error {
		w.mu.Lock()
		defer w.mu.Unlock()
		for shard := range shards {
			if w.furthest[shard].LastProgress.Before(since) {
				return fmt.Errorf("shard %d makes no progress", shard)
			}
		}
		return nil
	}
}
