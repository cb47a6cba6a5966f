package ledgers

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"
	"github.com/prometheus/client_golang/prometheus"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/yaml"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/argocdtest"
	"tidemark.dev/tidemark/controllers/fleet"
	"tidemark.dev/tidemark/controllers/objects"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// cluster holds the sample, created at noon on 2026-01-31.
type cluster struct {
	client.WithWatch
	t      *testing.T
	now    time.Time
	ledger *v1alpha1.LedgerReconciliation
}

func newCluster(t *testing.T) *cluster {
	c := &cluster{t: t, now: time.Date(2026, 1, 31, 12, 0, 0, 0, time.UTC)}
	sample, err := os.ReadFile("../../config/samples/ledgers.yaml")
	must(t, err)
	c.ledger, err = manifest.LoadLedger(sample, false)
	must(t, err)
	c.ledger.Namespace, c.ledger.UID, c.ledger.CreationTimestamp = "bank", "uid", metav1.NewTime(c.now)
	types := runtime.NewScheme()
	must(t, errors.Join(v1alpha1.AddToScheme(types), batchv1.AddToScheme(types), corev1.AddToScheme(types)))
	c.WithWatch = fake.NewClientBuilder().WithScheme(types).WithStatusSubresource(c.ledger).WithObjects(c.ledger).Build()
	return c
}

// TestScripts runs the transcripts in testdata. After each command a new operator makes a pass, and the output is
// its events, the Jobs, Ready, and when it wants to look again.
//
//	edit          merges the input into the spec
//	wait TIME     lets time pass
//	pods          ends the Job, or leaves it running if "running"; each line of input is a pod
//	delete-job    deletes it
//	metrics       prints those that are not 0
func TestScripts(t *testing.T) {
	datadriven.Walk(t, "testdata", func(t *testing.T, path string) {
		c := newCluster(t)
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			switch d.Cmd {
			case "edit":
				must(t, yaml.UnmarshalStrict([]byte(d.Input), &c.ledger.Spec))
				must(t, c.Update(t.Context(), c.ledger))
			case "wait":
				passed, err := time.ParseDuration(d.CmdArgs[0].Key)
				must(t, err)
				c.now = c.now.Add(passed)
			case "pods":
				c.report(strings.Split(d.Input, "\n"), d.HasArg("running"))
			case "delete-job":
				must(t, c.Delete(t.Context(), c.activeJob()))
			case "metrics":
				return c.metrics()
			default:
				t.Fatalf("unknown command %s", d.Cmd)
			}
			return c.pass()
		})
	})
}

func (c *cluster) pass() string {
	ctx, recorder := c.t.Context(), events.NewFakeRecorder(100)
	r := reconciler{client: c, live: c, events: recorder, defaults: objects.Defaults{Image: "tidemark"}, now: func() time.Time { return c.now }}
	key := client.ObjectKeyFromObject(c.ledger)
	result, err := r.Reconcile(ctx, reconcile.Request{NamespacedName: key})
	must(c.t, err)
	c.ledger = new(v1alpha1.LedgerReconciliation)
	must(c.t, c.Get(ctx, key, c.ledger))
	var out strings.Builder
	for len(recorder.Events) > 0 {
		fmt.Fprintln(&out, "event", <-recorder.Events)
	}
	var jobs batchv1.JobList
	must(c.t, c.List(ctx, &jobs))
	for _, job := range jobs.Items {
		args := job.Spec.Template.Spec.Containers[0].Args
		fmt.Fprintf(&out, "job %s, %d pods, run %s\n", job.Name, *job.Spec.Completions, args[slices.Index(args, "--run")+1])
	}
	ready := meta.FindStatusCondition(c.ledger.Status.Conditions, v1alpha1.ConditionReady)
	fmt.Fprintf(&out, "ready %s, %s: %s\nArgo CD shows %s, again in %s\n", ready.Status, ready.Reason, ready.Message,
		argocdtest.Health(c.t, v1alpha1.LedgerKind, c.ledger), result.RequeueAfter)
	return out.String()
}

func (c *cluster) activeJob() *batchv1.Job {
	job := new(batchv1.Job)
	must(c.t, c.Get(c.t.Context(), client.ObjectKey{Namespace: c.ledger.Namespace, Name: c.ledger.Status.Active.Job}, job))
	return job
}

// report plays the kubelet and the Job controller. A line is a result as JSON, or the name of a mishap.
func (c *cluster) report(lines []string, running bool) {
	ctx, job := c.t.Context(), c.activeJob()
	must(c.t, c.DeleteAllOf(ctx, &corev1.Pod{}, client.InNamespace(job.Namespace)))
	verdict := batchv1.JobComplete
	for i, line := range lines {
		end := &corev1.ContainerStateTerminated{ExitCode: 137}
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("pod-", i), Namespace: job.Namespace, Labels: map[string]string{batchv1.ControllerUidLabel: string(job.UID)}},
			Status:     corev1.PodStatus{Phase: corev1.PodFailed, ContainerStatuses: []corev1.ContainerStatus{{Name: fleet.Container, State: corev1.ContainerState{Terminated: end}}}},
		}
		switch line {
		case "killed":
		case "out-of-memory":
			end.Reason = "OOMKilled"
		case "panic":
			end.ExitCode, end.Message = 2, "panic: oops"
		case "pre-empted":
			end.ExitCode, pod.Status.Conditions = 1, []corev1.PodCondition{{Type: corev1.DisruptionTarget, Status: corev1.ConditionTrue}}
		case "unschedulable":
			pod.Status = corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Message: "no nodes"}}}
		case "succeeded-and-gone":
			continue
		default:
			if !json.Valid([]byte(line)) {
				c.t.Fatalf("unknown pod %s", line)
			}
			if end.ExitCode, end.Message = 1, line; !strings.Contains(line, `"error"`) {
				end.ExitCode, pod.Status.Phase = 0, corev1.PodSucceeded
			}
		}
		if pod.Status.Phase == corev1.PodSucceeded {
			job.Status.Succeeded++
		} else {
			verdict = batchv1.JobFailed
		}
		must(c.t, c.Create(ctx, pod))
	}
	if !running {
		job.Status.Conditions = []batchv1.JobCondition{{Type: verdict, Status: corev1.ConditionTrue}}
	}
	must(c.t, c.Status().Update(ctx, job))
}

func (c *cluster) metrics() string {
	registry := prometheus.NewPedanticRegistry()
	must(c.t, registry.Register(statusGauges(c, func() time.Time { return c.now })))
	families, err := registry.Gather()
	must(c.t, err)
	var out strings.Builder
	for _, family := range families {
		for _, m := range family.GetMetric() {
			var labels []string
			for _, label := range m.GetLabel() {
				labels = append(labels, label.GetValue())
			}
			if value := m.GetGauge().GetValue(); value != 0 {
				fmt.Fprintf(&out, "%s%v %.0f\n", family.GetName(), labels, value)
			}
		}
	}
	return out.String()
}

func TestAPodOnALostNodeDoesNotHoldUpItsStage(t *testing.T) {
	now := time.Now()
	pods := []corev1.Pod{{ObjectMeta: metav1.ObjectMeta{DeletionTimestamp: &metav1.Time{Time: now}}}}
	if early, late := judge(new(batchv1.Job), pods, now), judge(new(batchv1.Job), pods, now.Add(2*lostAfter)); early.state != running || late.state != interrupted {
		t.Errorf("%+v, and then %+v", early, late)
	}
}

func TestAJobMountsItsSecretsAndPassesTheSpecAsText(t *testing.T) {
	c := newCluster(t)
	c.ledger.Spec.Left.Fields.Amount = "$(AWS_SECRET_ACCESS_KEY)"
	c.ledger.Spec.Output.S3 = &v1alpha1.S3Credentials{AccessKeyID: v1alpha1.SecretKey{Name: "lake", Key: "id"}, SecretAccessKey: v1alpha1.SecretKey{Name: "lake", Key: "secret"}}
	c.ledger.Spec.Reruns = []v1alpha1.LedgerRerun{{Date: "2026-01-01"}}
	must(t, c.Update(t.Context(), c.ledger))
	c.pass()
	pod := c.activeJob().Spec.Template.Spec
	if args := strings.Join(pod.Containers[0].Args, " "); !strings.Contains(args, `"$$(AWS_SECRET_ACCESS_KEY)"`) || !strings.Contains(args, "--memory-limit 0") {
		t.Errorf("the arguments are %s", args)
	}
	if len(pod.Volumes) != 2 || pod.Volumes[1].Secret.SecretName != "lake" || *pod.AutomountServiceAccountToken {
		t.Errorf("the pod is %+v", pod)
	}
}

func TestARefusedJobStallsUntilItIsTaken(t *testing.T) {
	c := newCluster(t)
	c.now = c.now.Add(12 * time.Hour)
	open := c.WithWatch
	c.WithWatch = interceptor.NewClient(open, interceptor.Funcs{Create: func(context.Context, client.WithWatch, client.Object, ...client.CreateOption) error {
		return apierrors.NewForbidden(batchv1.Resource("jobs"), "a", errors.New("exceeded quota"))
	}})
	if first, second := c.pass(), c.pass(); !strings.Contains(first, "event Warning JobRefused") || !strings.HasPrefix(second, "ready False, JobRefused") {
		t.Errorf("%s\nand then\n%s", first, second)
	}
	c.WithWatch = open
	if c.pass(); !strings.Contains(c.pass(), "ready True") {
		t.Error(c.pass())
	}
}
