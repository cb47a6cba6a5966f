//go:build servers

package controllers

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/test/measure"
)

var update = flag.Bool("update", false, "render config/operator/operator.yaml from the chart")

func awaitGone(t *testing.T, object client.Object) {
	t.Helper()
	eventually(t, func() error {
		if err := kube.Get(t.Context(), client.ObjectKeyFromObject(object), object); !apierrors.IsNotFound(err) {
			return errors.Join(fmt.Errorf("%s still exists", object.GetName()), err)
		}
		return nil
	})
}

func awaitEvent(t *testing.T, pipeline *v1alpha1.RevenuePipeline, reason string) {
	t.Helper()
	eventually(t, func() error {
		var events corev1.EventList
		must(t, kube.List(t.Context(), &events, client.MatchingFields{"involvedObject.name": pipeline.Name, "reason": reason}))
		if len(events.Items) == 0 {
			return fmt.Errorf("%s has no event %s", pipeline.Name, reason)
		}
		return nil
	})
}

func TestAStandbyFinishesAnUpgrade(t *testing.T) {
	pipeline := create(t, "few", "standby", "replicas: 2, upgrade: {healthyFor: 1s}, savepoints: {schedule: never}")
	await(t, pipeline, "Running", "")
	standby, err := startOperator()
	must(t, err)
	edit(t, pipeline, "image: next")
	await(t, pipeline, "Upgrading", "")
	if strings.Contains(standby.Output(), "Starting Controller") {
		t.Error("two operators lead")
	}
	must(t, operator.Close())
	operator = standby
	await(t, pipeline, "Running", "")
	awaitEvent(t, pipeline, "Upgraded")
	var savepoints v1alpha1.SavepointList
	must(t, kube.List(t.Context(), &savepoints, client.InNamespace("few")))
	if len(savepoints.Items) != 1 || pipeline.Status.LastSavepoint != savepoints.Items[0].Name || pipeline.Status.Image != "next" {
		t.Errorf("status %+v with the savepoints %+v", pipeline.Status, savepoints.Items)
	}
}

func TestTwoHundredPipelines(t *testing.T) {
	t.Parallel()
	// More of them hang than there are concurrent passes.
	for i := range 2 * concurrentPasses {
		create(t, "many", fmt.Sprint("hung-", i), "replicas: 2")
	}
	var pipelines []*v1alpha1.RevenuePipeline
	for i := range 200 {
		pipelines = append(pipelines, create(t, "many", fmt.Sprint("steady-", i), "replicas: 2, savepoints: {schedule: never}"))
	}
	for _, pipeline := range pipelines {
		await(t, pipeline, "Running", "")
	}

	var before v1alpha1.RevenuePipelineList
	must(t, kube.List(t.Context(), &before, client.InNamespace("many")))
	minute, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	changes, err := kube.Watch(minute, &v1alpha1.RevenuePipelineList{}, client.InNamespace("many"),
		&client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: before.ResourceVersion}})
	must(t, err)
	writes := map[string]int{}
	for change := range changes.ResultChan() {
		if pipeline, ok := change.Object.(*v1alpha1.RevenuePipeline); ok {
			writes[pipeline.Name]++
		}
	}
	for _, pipeline := range pipelines {
		must(t, kube.Get(t.Context(), client.ObjectKeyFromObject(pipeline), pipeline))
		if count := writes[pipeline.Name]; count < 1 || count > 2 || pipeline.Generation != 1 {
			t.Errorf("%s: %d writes in a minute, and generation %d", pipeline.Name, count, pipeline.Generation)
		}
	}

	_, peak, err := measure.Memory(operator.PID())
	must(t, err)
	t.Logf("peak resident memory: %d MiB", peak>>20)
	if peak>>20 >= 150 {
		t.Errorf("the operator took %d MiB", peak>>20)
	}
}

func TestDeletion(t *testing.T) {
	t.Parallel()
	for name, event := range map[string]string{"purged": "StateDeleted", "refused": "StateLeftBehind"} {
		pipeline := create(t, "few", name, "deletionPolicy: Delete, suspend: true")
		await(t, pipeline, "Suspended", "")
		if pipeline.Generation != 1 {
			t.Error("setting the finalizer wrote the spec")
		}
		must(t, kube.Delete(t.Context(), pipeline))
		awaitGone(t, pipeline)
		awaitEvent(t, pipeline, event)
		child := metav1.ObjectMeta{Namespace: "few", Name: name + "-revenue"}
		awaitGone(t, &appsv1.StatefulSet{ObjectMeta: child})
		awaitGone(t, &corev1.ConfigMap{ObjectMeta: child})
	}
}

func TestAWithdrawnPolicyDeletesNoState(t *testing.T) {
	pipeline := create(t, "few", "withdrawn", "deletionPolicy: Delete")
	await(t, pipeline, "Running", "")
	var stored corev1.ConfigMap
	must(t, kube.Get(t.Context(), client.ObjectKey{Namespace: "few", Name: "withdrawn-revenue"}, &stored))
	// This keeps the last Config in sight.
	stored.Finalizers = []string{"example.com/test"}
	must(t, kube.Update(t.Context(), &stored))

	must(t, operator.Stop(t.Context()))
	edit(t, pipeline, "deletionPolicy: Retain")
	must(t, kube.Delete(t.Context(), pipeline))
	must(t, operator.Start())
	awaitGone(t, pipeline)
	if config, err := cluster.config(t.Context(), client.ObjectKeyFromObject(&stored)); err != nil || config.Purge {
		t.Errorf("purge is %t: %v", config.Purge, err)
	}
}

func TestOthersObjectsAreLeftAlone(t *testing.T) {
	t.Parallel()
	theirs := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "few", Name: "taken-revenue"}}
	must(t, kube.Create(t.Context(), theirs))
	pipeline := create(t, "few", "taken", "")
	await(t, pipeline, "NameTaken", "ServiceAccount taken-revenue")
	must(t, kube.Delete(t.Context(), theirs, client.Preconditions{ResourceVersion: &theirs.ResourceVersion}))
	await(t, pipeline, "Running", "")
}

func TestATemplateThatKubernetesRefusesIsRolledBack(t *testing.T) {
	t.Parallel()
	pipeline := create(t, "few", "template", "upgrade: {timeout: 10s, healthyFor: 1s}")
	await(t, pipeline, "Running", "")
	edit(t, pipeline, "resources: {requests: {cpu: 2}, limits: {cpu: 1}}")
	await(t, pipeline, "Refused", "cpu limit")
	await(t, pipeline, "RolledBack", "cpu limit")
}

func TestASavepointIsTakenRestoredAndDeleted(t *testing.T) {
	t.Parallel()
	savepoint := &v1alpha1.Savepoint{
		ObjectMeta: metav1.ObjectMeta{Namespace: "few", Name: "wanted"},
		Spec:       v1alpha1.SavepointSpec{Pipeline: v1alpha1.PipelineReference{Name: "original"}},
	}
	awaitSavepoint := func(reason, health string) {
		eventually(t, func() error {
			must(t, kube.Get(t.Context(), client.ObjectKeyFromObject(savepoint), savepoint))
			if ready := meta.FindStatusCondition(savepoint.Status.Conditions, v1alpha1.ConditionReady); ready == nil || ready.Reason != reason {
				return fmt.Errorf("Ready is %+v, want %s", ready, reason)
			}
			return nil
		})
		expectHealth(t, "Savepoint", savepoint, health)
	}
	copied := create(t, "few", "copy", "restore: {savepoint: wanted}")
	await(t, copied, "SavepointUnavailable", "no Savepoint wanted")
	must(t, kube.Create(t.Context(), savepoint))
	awaitSavepoint("PipelineNotFound", "Degraded")
	create(t, "few", "original", "")
	awaitSavepoint("Complete", "Healthy")

	await(t, copied, "Running", "")
	config, err := cluster.config(t.Context(), client.ObjectKey{Namespace: "few", Name: "copy-revenue"})
	if err != nil || config.Restore == nil || config.Restore.URL != savepoint.Status.URL {
		t.Errorf("the copy restores %+v, want %s: %v", config.Restore, savepoint.Status.URL, err)
	}
	must(t, kube.Patch(t.Context(), savepoint, client.RawPatch(client.Merge.Type(), specPatch(t, "ttl: 0s"))))
	awaitGone(t, savepoint)
	edit(t, copied, "replicas: 2")
	await(t, copied, "Running", "")
}

func TestTheScheduleTakesSavepointsAndRetiresThem(t *testing.T) {
	t.Parallel()
	pipeline := create(t, "few", "scheduled", "savepoints: {schedule: '* * * * *', keep: 1}")
	after := func(earlier string) string {
		eventually(t, func() error {
			must(t, kube.Get(t.Context(), client.ObjectKeyFromObject(pipeline), pipeline))
			if pipeline.Status.LastSavepoint == earlier {
				return fmt.Errorf("the last savepoint is still %q", earlier)
			}
			return nil
		})
		return pipeline.Status.LastSavepoint
	}
	first := after("")
	after(first)
	awaitGone(t, &v1alpha1.Savepoint{ObjectMeta: metav1.ObjectMeta{Namespace: "few", Name: first}})
}

func TestTheOperatorsRights(t *testing.T) {
	for question, want := range map[string]string{
		"list pods -n few": "yes", "list pods -n unwatched": "no", "get secrets -n few": "no", "list secrets -n tidemark-system": "no",
		"update revenuepipelines -n few": "no", "escalate roles -n few": "no", "bind clusterroles": "no", "list nodes": "no",
	} {
		args := append([]string{"auth", "can-i", "--as=system:serviceaccount:tidemark-system:tidemark-operator"}, strings.Fields(question)...)
		if got, err := tool("", "kubectl", args...); strings.TrimSpace(got) != want {
			t.Errorf("%s: got %q, want %s: %v", question, got, want, err)
		}
	}
}

func TestTheChartRefusesUnknownValues(t *testing.T) {
	if _, err := tool("", "helm", "template", chart, "--set", "worker.envs=x"); err == nil || !strings.Contains(err.Error(), "envs") {
		t.Errorf("got %v", err)
	}
}

func TestKustomizeInstallsWhatTheChartDoes(t *testing.T) {
	const path = "../config/operator/operator.yaml"
	rendered, err := tool("", "helm", "template", "tidemark", chart, "--namespace", "tidemark-system", "--set", "crds.install=false")
	must(t, err)
	// Versions of Helm differ in their blank lines.
	rendered = regexp.MustCompile(`\n+`).ReplaceAllString(rendered, "\n")
	if *update {
		must(t, os.WriteFile(path, []byte(rendered), 0o644))
	}
	if stored, err := os.ReadFile(path); err != nil || string(stored) != rendered {
		t.Errorf("%s is out of date; run this test with -update: %v", path, err)
	}
	_, err = tool("", "kubectl", "apply", "-k", "../config", "--dry-run=server")
	must(t, err)
}
