//go:build servers

package insight

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/inspect"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/money"
	"tidemark.dev/tidemark/runtime/preview"
	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/servers"
	"tidemark.dev/tidemark/test/workload"
)

func holds(text string, phrases ...string) error {
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			return fmt.Errorf("want %q in\n%s", phrase, text)
		}
	}
	return nil
}

// One pipeline lacks its topic, runs, and is then held up by an open transaction, so that every panel has something to show.
func TestAPipelineAsItsOwnerSeesIt(t *testing.T) {
	t.Parallel()
	env := newAPIServer()
	apiServer := sync.OnceValues(env.Start)
	go func() { _, _ = apiServer() }() // The later call gets the error.
	t.Cleanup(func() {
		_, err := apiServer()
		must(t, errors.Join(err, env.Stop()))
	})
	r, err := rig.Start(servers.KafkaOptions{})
	must(t, err)
	t.Cleanup(func() { must(t, r.Close()) })

	p := r.NewPipeline(t, rig.Options{Edit: func(s *v1alpha1.RevenuePipelineSpec) { s.Sinks = s.Sinks[:1] }})
	operatorAddr, err := servers.FreeAddr("")
	must(t, err)
	metrics := startPrometheus(t, p, operatorAddr)
	p.Start()
	p.Await("the missing topic to show", func() error { return metrics.has(`tidemark_worker_problems{reason="TopicMissing"}`) })
	must(t, r.Kafka.CreateTopic(t.Context(), p.Topic(), rig.Partitions, nil))
	feed := p.NewFeed(workload.Options{})
	feed.Send(5000)
	feed.Drain()
	generation := p.AwaitReady().Generation
	p.Edit(func(s *v1alpha1.RevenuePipelineSpec) { s.Metrics.ArrivalDelayBy = "platform" })
	if p.AwaitReady().Generation != generation {
		t.Error("an edit of spec.metrics began a generation")
	}
	checkSamples(t, p, feed)
	checkCounts(t, p, metrics)

	producer := p.Producer(kgo.TransactionalID("stuck"), kgo.TransactionTimeout(10*time.Minute))
	must(t, producer.BeginTransaction())
	p.Produce(producer, &kgo.Record{Topic: p.Topic(), Partition: 2, Value: []byte("{}")})
	feed.Send(500)
	for _, panel := range panels(t) {
		for _, target := range panel.Targets {
			p.Await("the panel "+panel.Title, func() error {
				err := metrics.has(target.Expr)
				if err != nil {
					feed.Send(20) // A rate needs counters that move between scrapes.
				}
				return err
			})
		}
	}
	config, err := apiServer()
	must(t, err)
	kube, kubeconfig := enrol(t, config, p)
	checkPlugin(t, p, kube, kubeconfig)
	checkAlerts(t, p, metrics, kubeconfig, operatorAddr)

	for _, w := range p.Workers {
		lines := slices.Collect(strings.Lines(w.Log()))
		if len(lines) > 20 || slices.ContainsFunc(lines, func(line string) bool { return !json.Valid([]byte(line)) }) {
			t.Errorf("the log of %s is not short and all JSON:\n%s", w.Name, w.Log())
		}
	}
}

// checkCounts compares the metrics with the status of a pipeline that has read all of its input.
func checkCounts(t *testing.T, p *rig.Pipeline, metrics *prometheus) {
	totals := p.AwaitReady().Totals
	c := totals.Counters
	if c.Duplicates == 0 || c.Invalid == 0 || totals.Verdicts.Late.Count == 0 {
		t.Fatalf("a verdict goes untested: %+v", totals)
	}
	for query, want := range map[string]any{
		"sum(tidemark_records_total) ==": c.Records, "sum(tidemark_state_entries) ==": c.Counted + c.TooLate,
		`tidemark_events_total{verdict="late"} ==`: totals.Verdicts.Late.Count, `tidemark_amount{verdict="late"} ==`: totals.Verdicts.Late.Amount,
		// These count a record again if a slow machine makes a reader or a shard start over.
		"sum(tidemark_invalid_records_total) >=":       c.Invalid,
		"sum(tidemark_arrival_delay_seconds_count) >=": c.Records - c.Invalid,
		"sum(tidemark_duplicate_age_seconds_count) >=": c.Duplicates,
	} {
		p.Await(query, func() error { return metrics.has(fmt.Sprint(query, " ", want)) })
	}
	p.Await("checkpoints", func() error {
		return metrics.has("min(tidemark_checkpoint_size_bytes_sum * tidemark_checkpoint_duration_seconds_sum) > 0")
	})
}

// checkSamples runs preview and advise as from a laptop, with a manifest whose brokers are not to be had there.
func checkSamples(t *testing.T, p *rig.Pipeline, feed *rig.Feed) {
	path := filepath.Join(t.TempDir(), "pipeline.yaml")
	must(t, os.WriteFile(path, fmt.Appendf(nil, `{apiVersion: tidemark.dev/v1alpha1, kind: RevenuePipeline, metadata: {name: trial},
spec: {kafka: {brokers: ["127.0.0.1:1"]}, source: {topics: [%s]}, fields: {dimensions: {country: country}}}}`, p.Topic()), 0o600))
	args := []string{"-f", path, "--brokers", p.Kafka.Addrs()[0], "--records", "0", "--since", "0"}
	var report preview.Report
	must(t, json.Unmarshal([]byte(run(t, p.Binary, append([]string{"preview", "-o", "json"}, args...)...)), &report))
	totals := p.AwaitReady().Totals
	if report.Counters != totals.Counters {
		t.Errorf("preview judges %+v, and the pipeline %+v", report.Counters, totals.Counters)
	}
	sums := map[time.Time]money.Amount{}
	for _, result := range report.Results {
		var row struct {
			Start   time.Time `json:"window_start"`
			Revenue money.Amount
		}
		must(t, json.Unmarshal(result, &row))
		sums[row.Start] = sums[row.Start].Add(row.Revenue)
	}
	if len(totals.Windows) < 5 || slices.ContainsFunc(totals.Windows, func(w control.Window) bool { return sums[w.Start].String() != w.Amount }) {
		t.Errorf("preview sums %v, and the status %v", sums, totals.Windows)
	}
	must(t, holds(run(t, p.Binary, append([]string{"advise"}, args...)...), fmt.Sprintf("of 5,%03d records", feed.Taken()-5000), "Retry age of", "allowedLateness:"))

	groups, err := p.Admin.ListGroups(t.Context())
	must(t, err)
	topics, err := p.Admin.ListTopics(t.Context())
	must(t, err)
	if names := fmt.Sprint(groups.Groups(), topics.Names()); strings.Contains(names, "trial") {
		t.Errorf("the trial left a group or a topic: %s", names)
	}
}

func checkPlugin(t *testing.T, p *rig.Pipeline, kube client.Client, kubeconfig string) {
	dir := t.TempDir()
	for _, name := range []string{"kubectl-tidemark", "kubectl_complete-tidemark"} {
		must(t, os.Symlink(p.Binary, filepath.Join(dir, name)))
	}
	env := []string{"PATH=" + dir, "HOME=" + dir, "KUBECONFIG=" + kubeconfig}
	kubectl := func(args ...string) string {
		t.Helper()
		command := exec.CommandContext(t.Context(), filepath.Join(clusterTools, "kubectl"), args...)
		command.Env = env
		output, err := command.CombinedOutput()
		if _, exited := errors.AsType[*exec.ExitError](err); !exited {
			must(t, err)
		}
		return string(output)
	}
	name, namespace := p.Config.Name, p.Config.Namespace
	must(t, holds(kubectl("tidemark", "status"), "namespace default has no pipeline"))
	must(t, holds(kubectl("__complete", "tidemark", "status", "-n", namespace, ""), name))
	must(t, holds(kubectl("tidemark", "savepoint", name, "--context", "here", "--name", "first", "--ttl", "36h", "--timeout", "100ms"), "first is not yet complete", "check that the operator runs"))

	// The test takes the operator's part.
	savepoint := new(v1alpha1.Savepoint)
	must(t, kube.Get(t.Context(), client.ObjectKey{Namespace: namespace, Name: "first"}, savepoint))
	if savepoint.Spec.Pipeline.Name != name || savepoint.Spec.TTL.Duration != 36*time.Hour {
		t.Errorf("the Savepoint asks for %+v", savepoint.Spec)
	}
	savepoint.Status = v1alpha1.SavepointStatus{URL: "s3://bucket/first", Size: new(resource.MustParse("2M")), CompletedAt: new(metav1.Now())}
	must(t, kube.Status().Update(t.Context(), savepoint))

	var text string
	p.Await("the status to name the cause", func() error {
		text = kubectl("tidemark", "status", "-n", namespace)
		return holds(text, fmt.Sprintf("It is held by partition %s/2: a transaction is open", p.Topic()), "shard-1", "ON_TIME", "█", "s3://bucket/first")
	})
	t.Log("\n" + text)
	var status inspect.Status
	must(t, json.Unmarshal([]byte(kubectl("tidemark", "status", "revenue/"+name, "--context", "here", "-o", "json")), &status))
	if len(status.Partitions) != rig.Partitions || !status.Partitions[2].Holds || len(status.Tasks) != 3 || status.Totals == nil {
		t.Errorf("the status is %+v", status)
	}
}

// checkAlerts starts the operator, to which the pods seem to have no address, and looks for what the alerts read.
func checkAlerts(t *testing.T, p *rig.Pipeline, metrics *prometheus, kubeconfig, addr string) {
	servers.NewProcess(t, servers.Command{Name: "operator", Path: p.Binary, Env: []string{"KUBECONFIG=" + kubeconfig}, Args: []string{
		"operator", "--worker-defaults", os.DevNull, "--metrics", addr, "--health", "0",
	}})
	for _, group := range rules(t).Groups {
		for _, a := range group.Rules {
			query := metricName.FindString(a.Expr) + `{namespace="$namespace", kind="RevenuePipeline", pipeline="$pipeline"}`
			switch {
			case group.Name == "tidemark-jobs":
				continue // There is no recount or ledger here.
			case a.Alert == "TidemarkOperatorAbsent":
				query = metricName.FindString(a.Expr)
			case a.Alert == "TidemarkNotReady":
				query = a.Expr
			}
			p.Await("the alert "+a.Alert, func() error { return metrics.has(query) })
		}
	}
}
