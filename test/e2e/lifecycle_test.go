//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/test/workload"
)

// TestLifecycle takes one pipeline, under continuous load, through every kind of edit and failure.
func TestLifecycle(t *testing.T) {
	const perSecond = 500
	// The load outlasts the steps. About one record in thirty repeats an ID.
	first, paced, timeout := int64(*stateIDs+*stateIDs/29), 600*perSecond, "12s"
	if *killOperator || *stateIDs > 0 {
		paced, timeout = 1800*perSecond, "30s"
	}
	if *killOperator {
		killOperatorAtEachStep(t)
	}
	database := postgres.NewDatabase(t)
	p := newPipeline(t, "lifecycle", database)
	options := workload.Options{Records: int(first) + paced, Seed: 2, Span: 28 * time.Hour}
	load := startLoad(t, "lifecycle", options, first, perSecond)
	p.edit("replicas: 1, source: {topics: [lifecycle]}, emitInterval: 2s, upgrade: {healthyFor: 3s}, deduplication: {retention: 72h}, " + tableSink)
	p.edit("savepoints: {schedule: never}").apply().await("Running")
	p.awaitRecords(first+1, 20*time.Minute)

	l := &lifecycle{p, timeout}
	for _, step := range []struct {
		name string
		run  func()
	}{
		{"rescale", l.rescale},
		{"upgrade the operator", l.upgradeOperator},
		{"upgrade", l.upgrade},
		{"bad image", l.badImage},
		{"bad rules", l.badRules},
		{"change lateness", l.changeLateness},
		{"kill a container", l.killContainer},
		{"suspend and resume", l.suspend},
		{"delete and apply again", l.reapply},
		{"lose a node", func() { l.loseNode("stop-node", "start-node") }},
		{"freeze a node", func() { l.loseNode("freeze-node", "thaw-node") }},
		{"restore into a fresh namespace", func() { l.pipeline = l.restoreElsewhere(database) }},
	} {
		began := time.Now()
		step.run()
		t.Logf("%s: %s", step.name, time.Since(began).Round(time.Second))
	}
	l.awaitExact(load.finish(t), database)
}

type lifecycle struct {
	*pipeline
	// timeout is what a release that is meant to fail is given.
	timeout string
}

func (l *lifecycle) rescale() {
	check := l.undisturbed(1)
	l.stall("rescale from 1 to 3", 2*time.Second, func() { l.edit("replicas: 3").apply().await("Running") })
	check()
	check = l.undisturbed(2)
	l.stall("rescale from 3 to 2", 2*time.Second, func() {
		l.kubectl("", "scale", resource, "--replicas=2")
		l.edit("replicas: 2").await("Running")
		l.awaitPods(2)
	})
	check()
	l.t.Logf("%d entries in the state", l.get().Status.StateEntries)
}

func (l *lifecycle) upgradeOperator() {
	check := l.undisturbed(2)
	must(l.t, helm(*nextImage))
	// Only the new operator can answer this edit.
	status := l.edit("thresholds: {invalidPercent: 2}").apply().await("Running").Status
	if status.Image != *image {
		l.t.Errorf("the workers' image became %s", status.Image)
	}
	check()
}

func (l *lifecycle) upgrade() {
	l.stall("rolling upgrade", 5*time.Second, func() {
		l.edit("image: %q, storage: {size: 20Gi}", *nextImage).apply().await("Running")
		l.awaitPods(2)
	})
	for _, pod := range l.pods() {
		var claim corev1.PersistentVolumeClaim
		must(l.t, kube.Get(l.t.Context(), client.ObjectKey{Namespace: l.namespace, Name: pod.Name + "-state"}, &claim))
		if got, size := pod.Spec.Containers[0].Image, claim.Spec.Resources.Requests.Storage(); got != *nextImage || size.String() != "20Gi" {
			l.t.Errorf("%s runs %s with %s", pod.Name, got, size)
		}
	}
	if savepoint := l.get().Status.LastSavepoint; !strings.Contains(savepoint, "upgrade") {
		l.t.Errorf("the last savepoint is %q", savepoint)
	}
}

func (l *lifecycle) badImage() {
	check, good := l.undisturbed(2), l.manifest
	l.edit("image: 'localhost/tidemark:missing', upgrade: {timeout: %s}", l.timeout).apply()
	l.await("RolledBack", "before it ran any task", "localhost/tidemark:missing")
	l.manifest = good
	l.apply().await("Running")
	l.awaitPods(2)
	check()
}

// badRules finds every record invalid for a while. The books end exact only if the rollback restores the state.
func (l *lifecycle) badRules() {
	good := l.manifest
	l.edit("fields: {arrivalTime: nowhere}, upgrade: {timeout: %s, healthyFor: 10s}", l.timeout)
	l.edit("sinks: [{postgres: {connection: {name: database, key: url}, table: scratch}}]").apply()
	l.await("RolledBack", "with the state of Savepoint")
	l.manifest = good
	l.apply().await("Running")
}

func (l *lifecycle) changeLateness() {
	check, before := l.undisturbed(2), l.get().Status.StateGeneration
	if after := l.edit("window: {allowedLateness: 25h}").apply().await("Running").Status.StateGeneration; after <= before {
		l.t.Errorf("the generation went from %d to %d", before, after)
	}
	check()
}

func (l *lifecycle) killContainer() {
	l.stall("killed container", 10*time.Second, func() { must(l.t, killContainer(l.pods()[0])) })
	l.await("Running")
}

func (l *lifecycle) suspend() {
	l.edit("suspend: true").apply().await("Suspended")
	l.awaitPods(0)
	l.edit("suspend: null").apply().await("Running")
}

func (l *lifecycle) reapply() {
	before := l.get().Status.StateGeneration
	l.kubectl("", "delete", resource, "--timeout=30s")
	if after := l.apply().await("Running").Status.StateGeneration; after < before {
		l.t.Errorf("the generation fell from %d to %d", before, after)
	}
}

// loseNode takes away a worker's node. The operator's own is spared: with one replica it would be down as well.
func (l *lifecycle) loseNode(fail, mend string) {
	var victim corev1.Pod
	eventually(l.t, stepLimit, func() error {
		operators, err := operatorPods(l.t.Context())
		if err != nil || len(operators) != 1 || operators[0].Spec.NodeName == "" {
			return fmt.Errorf("%d operator pods: %w", len(operators), err)
		}
		pods := l.pods()
		victim = pods[slices.IndexFunc(pods, func(pod corev1.Pod) bool { return pod.Spec.NodeName != operators[0].Spec.NodeName })]
		status, err := workerStatus(l.t.Context(), l.namespace, victim.Name)
		idle := func(task control.TaskStatus) bool { return task.Phase != control.Running }
		if err == nil && (len(status.Tasks) < int(l.get().Spec.Shards)/2 || slices.ContainsFunc(status.Tasks, idle)) {
			err = fmt.Errorf("%s does not yet run its share of the tasks", victim.Name)
		}
		return err
	})
	// Kubernetes takes most of a minute to stop scheduling onto a dead node.
	node := victim.Spec.NodeName
	l.kubectl("", "cordon", node)
	l.stall(fail, time.Minute, func() {
		must(l.t, onNode(fail, node))
		l.awaitCondition(v1alpha1.ConditionWorkersAvailable, "WorkerUnavailable", victim.Name)
	})
	l.await("Running")
	must(l.t, onNode(mend, node))
	l.kubectl("", "uncordon", node)
	l.awaitCondition(v1alpha1.ConditionWorkersAvailable, "AllAnswer")
	l.awaitPods(2)
	l.await("Running")
}

// restoreElsewhere goes on from a savepoint in another namespace, after the old one and its exchange are gone.
func (l *lifecycle) restoreElsewhere(database string) *pipeline {
	l.kubectl("apiVersion: tidemark.dev/v1alpha1\nkind: Savepoint\nmetadata: {name: move}\nspec: {pipeline: {name: purchases}}", "apply", "-f", "-")
	l.kubectl("", "wait", "savepoint/move", "--for=condition=Ready", "--timeout=2m")
	url := l.kubectl("", "get", "savepoint/move", "-o", "jsonpath={.status.url}")
	l.kubectl("", "delete", "namespace", l.namespace, "--wait=false")
	l.awaitPods(0)
	admin := kadm.NewClient(kafka.Client(l.t))
	_, err := admin.DeleteTopic(l.t.Context(), "tidemark.lifecycle.revenuepipeline.purchases")
	must(l.t, err)
	// Without the records that the savepoint covers, only its state can make the books exact.
	_, err = admin.DeleteRecords(l.t.Context(), kadm.OffsetsList{{Topic: "lifecycle", Partition: 0, At: 1000}}.Offsets())
	must(l.t, err)

	moved := newPipeline(l.t, "restored", database)
	moved.manifest = l.manifest
	generation := moved.edit("restore: {url: %q}", url).apply().await("Running").Status.StateGeneration

	// The field stays in the manifest, and a resource that is created again does not restore again.
	moved.kubectl("", "delete", resource)
	if again := moved.apply().await("Running").Status.StateGeneration; again != generation {
		l.t.Errorf("the generation went from %d to %d", generation, again)
	}
	return moved
}
