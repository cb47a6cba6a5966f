package recounts

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/argocdtest"
	"tidemark.dev/tidemark/controllers/fleet"
	"tidemark.dev/tidemark/controllers/objects"
	"tidemark.dev/tidemark/controllers/plan"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/recount"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func at(text string) time.Time {
	instant, err := time.Parse(time.RFC3339, text)
	if err != nil {
		panic(err)
	}
	return instant
}

func newPipeline(t *testing.T, spec string) *v1alpha1.RevenuePipeline {
	pipeline, err := manifest.Load([]byte(`{apiVersion: tidemark.dev/v1alpha1, kind: RevenuePipeline, metadata: {name: shop, namespace: sales}, spec: {
		kafka: {brokers: ["b:1"]}, source: {topics: [t]}, sinks: [{kafka: {topic: r}}], checkpoints: {url: "s3://b/c"}, ` + spec + "}}"))
	must(t, err)
	pipeline.UID, pipeline.CreationTimestamp.Time = "shop", at("2026-01-01T10:30:00Z")
	return pipeline
}

func TestWhichDaysAreDue(t *testing.T) {
	for _, c := range []struct{ spec, previous, now, want string }{
		{"{}", "", "2026-02-10T02:00:00Z", "shop-2026-02-08 02-06T00:00 02-09T00:00 next 02-11T02:00"},
		{"{}", "", "2026-02-10T01:59:59Z", "shop-2026-02-07 02-05T00:00 02-08T00:00 next 02-10T02:00"},
		{`{at: "00:00"}`, "", "2026-02-10T00:00:00Z", "shop-2026-02-07 02-05T00:00 02-08T00:00 next 02-11T00:00"},
		{"{}", "2026-02-09T00:00:00Z", "2026-02-10T09:00:00Z", "next 02-11T02:00"},
		{"{}", "2026-01-20T00:00:00Z", "2026-02-10T09:00:00Z", "shop-2026-02-08 01-20T00:00 02-09T00:00 next 02-11T02:00"},
		{"{}", "", "2026-01-02T09:00:00Z", "next 01-03T02:00"},
		{"{}", "", "2026-01-03T09:00:00Z", "shop-2026-01-01 01-01T10:30 01-02T00:00 next 01-04T02:00"},
		{"{timeZone: Asia/Kolkata, days: 1}", "", "2026-02-10T00:00:00Z", "shop-2026-02-08 02-07T18:30 02-08T18:30 next 02-10T20:30"},
		// The clock skips 02:00 on 8 March, and that day has 23 hours.
		{"{timeZone: America/New_York, days: 1}", "", "2026-03-08T06:30:00Z", "shop-2026-03-05 03-05T05:00 03-06T05:00 next 03-08T07:00"},
		{"{timeZone: America/New_York, days: 1}", "", "2026-03-10T06:00:00Z", "shop-2026-03-08 03-08T05:00 03-09T04:00 next 03-11T06:00"},
	} {
		var previous time.Time
		if c.previous != "" {
			previous = at(c.previous)
		}
		r, next, err := due(newPipeline(t, "recount: {schedule: "+c.spec+"}"), previous, time.Time{}, at(c.now))
		const layout = "01-02T15:04"
		got := "next " + next.UTC().Format(layout)
		if r != nil {
			got = fmt.Sprint(r.Name, " ", r.Spec.From.UTC().Format(layout), " ", r.Spec.To.UTC().Format(layout), " ", got)
		}
		if got != c.want || err != nil {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
	if _, err := manifest.RecountZone(v1alpha1.RecountPolicy{Schedule: &v1alpha1.RecountSchedule{TimeZone: "Mars/Base"}}); err == nil {
		t.Error("an unknown zone was accepted")
	}
}

// cluster plays the API server, the Job controller and the kubelet.
type cluster struct {
	*testing.T
	*reconciler
	clock time.Time
	pods  int
}

func newCluster(t *testing.T) *cluster {
	types := runtime.NewScheme()
	must(t, scheme.AddToScheme(types))
	must(t, v1alpha1.AddToScheme(types))
	kube := fake.NewClientBuilder().WithScheme(types).WithStatusSubresource(&v1alpha1.RevenueRecount{}, &batchv1.Job{}).Build()
	c := &cluster{T: t, clock: at("2026-02-10T09:00:00Z")}
	c.reconciler = &reconciler{client: kube, live: kube, events: new(events.FakeRecorder), now: func() time.Time { return c.clock }}
	return c
}

func (c *cluster) addPipeline(spec string) {
	pipeline := newPipeline(c.T, spec)
	builder := objects.Pipeline{Kind: v1alpha1.RevenueKind.Name, Object: pipeline}
	template, err := builder.Template(objects.Defaults{Image: "tidemark"}, pipeline.Spec.Pods)
	must(c.T, err)
	step := plan.Plan{Config: control.Config{Revenue: &v1alpha1.RevenuePipelineSpec{}}}
	workers := builder.ConfigMap(step)
	workers.Data[plan.RecordKey] = string(plan.Encode(plan.Record{Version: 1, Release: plan.Release{Template: template}}))
	must(c.T, c.client.Create(c.Context(), pipeline))
	must(c.T, c.client.Create(c.Context(), workers))
}

func key(name string) client.ObjectKey { return client.ObjectKey{Namespace: "sales", Name: name} }

func (c *cluster) add(name string) {
	must(c.T, c.client.Create(c.Context(), &v1alpha1.RevenueRecount{
		ObjectMeta: metav1.ObjectMeta{Namespace: "sales", Name: name, UID: types.UID(name)},
		Spec: v1alpha1.RevenueRecountSpec{
			Pipeline: v1alpha1.RecountedPipeline{Name: "shop"}, From: metav1.NewTime(at("2026-02-01T00:00:00Z")), To: metav1.NewTime(at("2026-02-02T00:00:00Z")),
		},
	}))
}

func (c *cluster) get(name string) *v1alpha1.RevenueRecount {
	r := new(v1alpha1.RevenueRecount)
	must(c.T, c.client.Get(c.Context(), key(name), r))
	return r
}

func (c *cluster) approve(name, digest string) {
	r := c.get(name)
	r.Spec.Approve, r.Generation = digest, r.Generation+1
	must(c.T, c.client.Update(c.Context(), r))
}

// expect reconciles, and compares the conditions that hold and their reason.
func (c *cluster) expect(name, want string) {
	c.Helper()
	c.clock = c.clock.Add(time.Second)
	_, err := c.Reconcile(c.Context(), reconcile.Request{NamespacedName: key(name)})
	must(c.T, err)
	var got []string
	conditions := c.get(name).Status.Conditions
	for _, condition := range conditions {
		if condition.Status == metav1.ConditionTrue {
			got = append(got, condition.Type)
		}
	}
	if got := strings.Join(got, ",") + " " + meta.FindStatusCondition(conditions, v1alpha1.ConditionReady).Reason; got != want {
		c.Fatalf("%s is %s, want %s", name, got, want)
	}
	health := map[string]string{"Ready": "Healthy", "Reconciling": "Progressing", "Stalled": "Degraded"}[got[0]]
	if shown := argocdtest.Health(c.T, v1alpha1.RecountKind, c.get(name)); shown != health {
		c.Errorf("%s is %s, and Argo CD shows %s", name, want, shown)
	}
}

// finish ends the present Job with an answer, and returns its task.
func (c *cluster) finish(name string, end batchv1.JobConditionType, result recount.Result) (task recount.Task) {
	c.Helper()
	job, configMap, child := new(batchv1.Job), new(corev1.ConfigMap), key(childMeta(c.get(name)).Name)
	must(c.T, c.client.Get(c.Context(), child, job))
	must(c.T, c.client.Get(c.Context(), child, configMap))
	must(c.T, json.Unmarshal([]byte(configMap.Data[taskKey]), &task))
	if len(job.Status.Conditions) > 0 {
		c.Fatal("the Job has run already")
	}
	c.pods++
	job.UID = types.UID(fmt.Sprint(c.pods))
	must(c.T, c.client.Update(c.Context(), job))
	job.Status.Conditions = []batchv1.JobCondition{{Type: end, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(c.clock)}}
	must(c.T, c.client.Status().Update(c.Context(), job))
	must(c.T, c.client.Create(c.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "sales", Name: fmt.Sprint("pod-", c.pods), Labels: map[string]string{batchv1.ControllerUidLabel: string(job.UID)}},
		Status: corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
			Name: fleet.Container, State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Message: string(plan.Encode(result))}},
		}}},
	}))
	return task
}

func (c *cluster) expectMetrics(want string) {
	c.Helper()
	registry := prometheus.NewRegistry()
	must(c.T, registry.Register(statusGauges(c.client)))
	families, err := registry.Gather()
	must(c.T, err)
	var got []string
	for _, family := range families {
		if name := strings.TrimPrefix(family.GetName(), "tidemark_recount_"); !strings.HasPrefix(name, "last") {
			got = append(got, fmt.Sprint(name, "=", family.GetMetric()[0].GetGauge().GetValue()))
		}
	}
	if strings.Join(got, " ") != want {
		c.Errorf("the metrics are %s, want %s", got, want)
	}
}

func found(digest string) recount.Result {
	return recount.Result{Summary: &v1alpha1.RecountSummary{Corrected: 1, Digest: digest, Difference: v1alpha1.Change{Amount: "-2.50"}, AbsoluteDifference: "7.50"}}
}

const running = "Reconciling Running"

func TestApprovalRunsTheRecountAgainAndSettlesOverlappingOnes(t *testing.T) {
	c := newCluster(t)
	c.add("monday")
	c.expect("monday", "Reconciling WaitingForPipeline")
	c.addPipeline(`recount: {tolerance: {amount: "5"}}`)
	c.add("tuesday")
	for _, name := range []string{"monday", "tuesday"} {
		c.expect(name, running)
		c.finish(name, batchv1.JobComplete, found("first"))
		c.expect(name, "Ready,AwaitingApproval AwaitingApproval")
		c.expect(name, "Ready,AwaitingApproval AwaitingApproval")
	}
	c.expectMetrics("absolute_difference=7.5 awaiting_approval=2 difference=-2.5 failed=0")

	c.approve("tuesday", "first")
	c.expect("tuesday", running)
	c.finish("tuesday", batchv1.JobComplete, found("second"))
	c.expect("tuesday", "Ready,AwaitingApproval ApprovalOutdated")
	c.approve("tuesday", "second")
	c.expect("tuesday", running)
	if task := c.finish("tuesday", batchv1.JobComplete, found("")); task.Request.Approve != "second" || task.Config.Revenue.Recount.Tolerance.Amount != "5" {
		t.Errorf("the task is %+v", task)
	}
	c.expect("tuesday", "Ready Corrected")

	if woken := c.waitingBeside(t.Context(), c.get("tuesday")); len(woken) != 1 || woken[0].Name != "monday" {
		t.Errorf("the approval wakes %v", woken)
	}
	c.expect("monday", running)
	c.finish("monday", batchv1.JobComplete, found(""))
	c.expect("monday", "Ready Corrected")
	var jobs batchv1.JobList
	if must(t, c.client.List(t.Context(), &jobs)); len(jobs.Items) != 2 {
		t.Errorf("%d Jobs are left", len(jobs.Items))
	}
}

func TestOnlyARefusalIsNotTriedAgain(t *testing.T) {
	c := newCluster(t)
	c.addPipeline("")
	c.add("r")
	c.expect("r", running)
	c.finish("r", batchv1.JobComplete, recount.Result{Reason: recount.NotFinal, Error: "not yet"})
	c.expect("r", "Reconciling NotFinal")
	c.clock = c.clock.Add(pause)
	c.expect("r", running)
	c.finish("r", batchv1.JobFailed, recount.Result{Error: "no connection"})
	c.expect("r", "Stalled JobFailed")
	c.clock = c.clock.Add(pause)
	c.expect("r", running)
	c.finish("r", batchv1.JobComplete, recount.Result{Reason: recount.RawDataMissing, Error: "gone"})
	c.expect("r", "Stalled RawDataMissing")
	c.clock = c.clock.Add(pause)
	c.expect("r", "Stalled RawDataMissing")
	c.expectMetrics("awaiting_approval=0 failed=1")
}

func TestTheScheduleCreatesEachDayOnceAndKeepsWhatWaits(t *testing.T) {
	c := newCluster(t)
	c.addPipeline("recount: {schedule: {keep: 1}}")
	for day, digest := range []string{"waits", "", "", ""} {
		for range 2 {
			result, err := c.schedule(t.Context(), reconcile.Request{NamespacedName: key("shop")})
			if must(t, err); c.clock.Add(result.RequeueAfter).Format("02T15:04") != fmt.Sprintf("%dT02:00", 11+day) {
				t.Fatalf("it looks again after %s", result.RequeueAfter)
			}
		}
		name := fmt.Sprintf("shop-2026-02-%02d", 8+day)
		c.expect(name, running)
		c.finish(name, batchv1.JobComplete, found(digest))
		c.expect(name, map[string]string{"": "Ready Corrected", "waits": "Ready,AwaitingApproval AwaitingApproval"}[digest])
		c.clock = c.clock.Add(24 * time.Hour)
	}
	var all v1alpha1.RevenueRecountList
	if must(t, c.client.List(t.Context(), &all)); len(all.Items) != 2 || all.Items[0].Name != "shop-2026-02-08" || all.Items[1].Name != "shop-2026-02-11" {
		t.Errorf("%d recounts are left: %+v", len(all.Items), all.Items)
	}
}

func TestTheScheduleGoesOnFromWhatWasCovered(t *testing.T) {
	c := newCluster(t)
	c.addPipeline("recount: {schedule: {days: 1, keep: 1}}")
	tick := func(name, from string) {
		t.Helper()
		for range 2 {
			_, err := c.schedule(t.Context(), reconcile.Request{NamespacedName: key("shop")})
			must(t, err)
		}
		if got := c.get(name).Spec.From.Time; !got.Equal(at(from)) {
			t.Fatalf("%s begins at %s, want %s", name, got, from)
		}
	}
	cover := func(name, to string) {
		c.expect(name, running)
		result := found("")
		result.Summary.To.Time = at(to)
		c.finish(name, batchv1.JobComplete, result)
		c.expect(name, "Ready Corrected")
	}
	nextDay := func() { c.clock = c.clock.Add(24 * time.Hour) }
	tick("shop-2026-02-08", "2026-02-08T00:00:00Z")
	cover("shop-2026-02-08", "2026-02-08T05:00:00Z")
	nextDay()
	tick("shop-2026-02-09", "2026-02-08T05:00:00Z")
	nextDay()
	// This one stops short only after the next has been created.
	tick("shop-2026-02-10", "2026-02-10T00:00:00Z")
	cover("shop-2026-02-09", "2026-02-09T07:00:00Z")
	cover("shop-2026-02-10", "2026-02-11T00:00:00Z")
	tick("shop-2026-02-10", "2026-02-10T00:00:00Z")
	nextDay()
	tick("shop-2026-02-11", "2026-02-09T07:00:00Z")
	cover("shop-2026-02-11", "2026-02-12T00:00:00Z")
	nextDay()
	tick("shop-2026-02-12", "2026-02-12T00:00:00Z")
}
