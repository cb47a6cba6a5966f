//go:build e2e

package e2e

import (
	"bytes"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/ledger"
	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/runtime/store/bucket"
	"tidemark.dev/tidemark/test/servers"
	"tidemark.dev/tidemark/test/workload/ledgers"
)

var ledgerKills = flag.Int("ledger-kills", 1, "kill this many pods of a reconciliation; more than 1 also makes its day larger")

const ledgerResource = "ledgerreconciliation/end-of-day"

// bank is the sample reconciliation and its bucket.
type bank struct {
	*pipeline
	root store.Ranged
}

func TestLedgerWaitsSurvivesKillsAndReruns(t *testing.T) {
	t.Parallel()
	// One day is due, and the next is hours away.
	due := time.Now().UTC().Add(-12 * time.Hour)
	ctx, date := t.Context(), due.AddDate(0, 0, -1).Format(time.DateOnly)
	b := newBank(t)
	// The limit on CPU makes the stages last long enough to be killed in.
	transactions, cpu := 100_000, "200m"
	if *ledgerKills > 1 {
		transactions, cpu = 1_000_000, "80m"
	}
	b.edit(`schedule: "0 %d * * *", startDate: %q, inputTimeout: 48h, retries: 0, resources: {limits: {cpu: %s, memory: 512Mi}}`, due.Hour(), date, cpu).apply()
	var left, right bytes.Buffer
	truth, err := ledgers.Generate(ledgers.Options{Transactions: transactions}, &left, &right)
	must(t, err)
	must(t, b.root.Put(ctx, "core/"+date+"/part-0.jsonl", &left))
	b.awaitMessage("s3://bank/gateway/" + date + "/, is missing")
	must(t, b.root.Put(ctx, "gateway/"+date+"/part-0.csv", &right))

	stored := b.killDuring(date, *ledgerKills)
	run := b.get().Status.History[0]
	t.Logf("stages: %+v", run.Stages)
	if run.Outcome == nil || run.Outcome.Flagged != int64(len(truth.Flags)) || run.Outcome.Left.In.Amount != ledgers.Decimal(truth.Cents[0]) {
		t.Fatalf("the run ended as %+v, with %+v", run, run.Outcome)
	}
	b.compareWithCalmRun(date, truth, stored)

	b.edit(`reruns: [{date: %q}, {date: "2001-01-01"}]`, date).apply()
	b.awaitMessage("2001-01-01 failed in Plan")
	if history := b.get().Status.History; len(history) != 3 || !history[1].Outcome.Unchanged {
		t.Errorf("the history is %+v", history)
	}
	table, events := b.kubectl("", "get", ledgerResource), b.kubectl("", "events", "--for", ledgerResource)
	if t.Log(table, events); !strings.Contains(table, "InputMissing") || !strings.Contains(events, "Reconciled") {
		t.Error("the table lacks the failure, or the events the success")
	}
	b.awaitMetric(`tidemark_ledger_failed_days{name="end-of-day",namespace="bank"} 1`)
}

func newBank(t *testing.T) *bank {
	b := &bank{pipeline: &pipeline{t: t, namespace: "bank"}}
	var err error
	b.manifest, err = os.ReadFile("../../config/samples/ledgers.yaml")
	must(t, err)
	b.kubectl(restricted(b.namespace), "apply", "-f", "-")
	b.setSecret("tidemark-worker", "AWS_ACCESS_KEY_ID: %s, AWS_SECRET_ACCESS_KEY: %s", servers.S3AccessKey, servers.S3SecretKey)
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(b.kubectl("", "get", "ledgers,jobs", "-o", "jsonpath={.items[*].status}"))
			b.describe()
		}
		b.kubectl("", "delete", "namespace", b.namespace, "--wait=false")
	})
	must(t, s3.CreateBucket(t.Context(), "bank"))
	// A parallel test cannot use t.Setenv.
	for _, setting := range s3.Env() {
		key, value, _ := strings.Cut(setting, "=")
		must(t, os.Setenv(key, value))
	}
	root, closer, err := bucket.OpenRanged(t.Context(), v1alpha1.ObjectStore{URL: "s3://bank"}, "")
	must(t, err)
	t.Cleanup(func() { must(t, closer.Close()) })
	b.root = root
	return b
}

func (b *bank) get() *v1alpha1.LedgerReconciliation {
	object := new(v1alpha1.LedgerReconciliation)
	must(b.t, kube.Get(b.t.Context(), client.ObjectKey{Namespace: b.namespace, Name: "end-of-day"}, object))
	return object
}

func (b *bank) awaitMessage(phrase string) {
	b.t.Helper()
	eventually(b.t, stepLimit, func() error {
		if conditions := fmt.Sprint(b.get().Status.Conditions); !strings.Contains(conditions, phrase) {
			return fmt.Errorf("%s does not say %q", conditions, phrase)
		}
		return nil
	})
}

func (b *bank) awaitMetric(line string) {
	b.t.Helper()
	eventually(b.t, stepLimit, func() error {
		var operators corev1.PodList
		must(b.t, kube.List(b.t.Context(), &operators, client.InNamespace(operatorNamespace)))
		for _, pod := range operators.Items {
			if body, _ := clientset.CoreV1().Pods(pod.Namespace).ProxyGet("http", pod.Name, "8080", "/metrics", nil).DoRaw(b.t.Context()); bytes.Contains(body, []byte(line)) {
				return nil
			}
		}
		return fmt.Errorf("no operator serves %s", line)
	})
}

// killDuring kills pods at random points of the scan and the join, in turn at once, by a deletion and by an
// eviction, until the day ends. It returns how many files the pods stored on the way.
func (b *bank) killDuring(date string, kills int) (stored int) {
	ctx, random := b.t.Context(), rand.New(rand.NewPCG(1, 2))
	seen, killed, due := map[string]bool{}, 0, 0
	eventually(b.t, stepLimit+time.Duration(kills)*time.Minute, func() error {
		keys, err := b.root.List(ctx, "reconciliation/")
		must(b.t, err)
		for _, key := range keys {
			if strings.Contains(key, "/date="+date+"/") {
				seen[key] = true
			}
		}
		run := b.get().Status.Active
		if run == nil {
			return nil
		}
		wanted := map[v1alpha1.LedgerStage]int{v1alpha1.LedgerScan: (kills + 1) / 2, v1alpha1.LedgerJoin: kills}[run.Stage]
		for _, pod := range b.pods() {
			if killed < wanted && len(seen) > due && pod.Labels[batchv1.JobNameLabel] == run.Job && pod.Status.Phase == corev1.PodRunning && pod.DeletionTimestamp == nil {
				switch killed % 5 {
				case 0, 2:
					err = kube.Delete(ctx, &pod, client.GracePeriodSeconds(0))
				case 1, 3:
					err = kube.Delete(ctx, &pod)
				default:
					err = kube.SubResource("eviction").Create(ctx, &pod, new(policyv1.Eviction))
				}
				must(b.t, client.IgnoreNotFound(err))
				killed, due = killed+1, len(seen)+random.IntN(2)
			}
		}
		return fmt.Errorf("the day is in %s after %d kills", run.Stage, killed)
	})
	if killed != kills {
		b.t.Errorf("the day ended after %d of %d kills", killed, kills)
	}
	return len(seen)
}

// compareWithCalmRun reconciles the same inputs in this process, undisturbed.
func (b *bank) compareWithCalmRun(date string, truth ledgers.Truth, stored int) {
	t, ctx := b.t, b.t.Context()
	spec, err := manifest.LoadLedger(b.manifest, false)
	must(t, err)
	calm, closeCalm, err := ledger.Open(ctx, spec.Spec.LedgerData, date, "")
	must(t, err)
	defer closeCalm()
	calm.Output = store.NewMemory()
	_, err = calm.Run(ctx)
	must(t, err)
	must(t, truth.Check(ctx, calm.Output, date))
	output, needed := store.Sub(b.root, "reconciliation/"), 0
	for _, table := range ledgers.Tables {
		got, err := ledgers.Rows(ctx, output, table, date)
		must(t, err)
		want, err := ledgers.Rows(ctx, calm.Output, table, date)
		must(t, err)
		live, err := ledgers.Files(ctx, output, table)
		must(t, err)
		all, err := output.List(ctx, table+"/date=")
		must(t, err)
		if needed += len(live); !slices.Equal(got, want) || !slices.Equal(live, all) {
			t.Errorf("%s has %d rows, which differ from the calm run's %d, or only %d of its %d files are live", table, len(got), len(want), len(live), len(all))
		}
	}
	t.Logf("%d kills: %d files stored for %d needed", *ledgerKills, stored, needed)
	if stored-needed > *ledgerKills*needed/10 {
		t.Error("a kill repeated over a tenth of the work")
	}
}
