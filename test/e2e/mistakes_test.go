//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	awss3 "github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/plan"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/test/servers"
	"tidemark.dev/tidemark/test/workload"
)

// small keeps the pipelines that run side by side cheap.
const small = "replicas: 1, shards: 2, storage: {emptyDir: true}, upgrade: {healthyFor: 1s}, emitInterval: 1s"

// smallPipeline reads a topic of its own, and writes to a database of its own.
func smallPipeline(t *testing.T, namespace string) (p *pipeline, database string) {
	t.Helper()
	t.Parallel()
	database = postgres.NewDatabase(t)
	startLoad(t, namespace, workload.Options{Records: 20_000, Span: time.Hour}, 1000, 40)
	return newPipeline(t, namespace, database).edit(small+", "+tableSink+", source: {topics: [%s]}", namespace), database
}

func TestTheManifestRunsUnchangedOnceItsTopicExists(t *testing.T) {
	t.Parallel()
	p := newPipeline(t, "unchanged", "")
	p.apply().await("TopicMissing", "purchases")
	startLoad(t, "purchases", workload.Options{Records: 5000}, 5000, 20)
	p.await("Running")
	results := kafka.Client(t, kgo.ConsumeTopics("hourly-revenue"), kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	eventually(t, stepLimit, func() error {
		ctx, cancel := context.WithTimeout(t.Context(), 5*time.Second)
		defer cancel()
		records := results.PollFetches(ctx).Records()
		if len(records) == 0 || !strings.Contains(string(records[0].Value), `"revenue"`) {
			return fmt.Errorf("no result among %d records", len(records))
		}
		return nil
	})
	if drift := p.kubectl(string(p.manifest), "diff", "-f", "-"); drift != "" {
		t.Errorf("the resource has drifted from its manifest:\n%s", drift)
	}

	for fields, want := range map[string]string{
		"window: {size: 2h}":            "spec.window.size: Invalid value: cannot change for existing state",
		"window: {allowedLateness: 1d}": "write 1d as 24h",
		"window: {alowedLateness: 1h}":  `unknown field "spec.window.alowedLateness"`,
	} {
		bad := *p
		output, err := run(string(bad.edit("%s", fields).manifest), "kubectl", "--namespace", p.namespace, "apply", "-f", "-")
		if err == nil || !strings.Contains(strings.ReplaceAll(output, `"object": `, ""), want) {
			t.Errorf("%s: kubectl printed %q, want %q", fields, output, want)
		}
	}
}

func TestABadImageAndAnUnreachableBrokerAreNamedAndFixed(t *testing.T) {
	p, _ := smallPipeline(t, "unreachable")
	nobody, err := servers.FreeAddr(*host)
	must(t, err)
	p.edit("image: 'localhost/tidemark:missing', kafka: {brokers: [%q]}", nobody).apply().await("WorkerUnavailable", "localhost/tidemark:missing")
	p.edit("image: null").apply()
	eventually(t, stepLimit, func() error {
		if table := p.kubectl("", "get", resource, "-o", "wide"); !strings.Contains(table, nobody) {
			return fmt.Errorf("the broker is not named in\n%s", table)
		}
		return nil
	})
	p.edit("kafka: {brokers: [%q]}", kafka.Addrs()[0]).apply().await("Running")
}

func TestWrongFieldPathsAreNamed(t *testing.T) {
	p, _ := smallPipeline(t, "paths")
	p.edit("fields: {amount: 'total['}").apply().await("InvalidSpec", "spec.fields.amount")
	p.edit("fields: {amount: total}, state: {reset: 1}").apply().await("AllRecordsInvalid", "total")
	p.edit("fields: {amount: amount, dimensions: {country: county}}, state: {reset: 2}").apply().await("Running")
	p.awaitCondition(v1alpha1.ConditionRecordsValid, "FieldNeverSeen", "country")
}

func TestAChangedSecretReachesTheWorkers(t *testing.T) {
	p, database := smallPipeline(t, "password")
	p.setSecret("database", "url: %q", strings.Replace(database, servers.PostgresPassword, "wrong-password", 1))
	status := p.apply().await("AccessDenied", "password").Status
	if strings.Contains(fmt.Sprint(status), "wrong-password") {
		t.Errorf("the password is in %v", status)
	}
	check := p.undisturbed(1)
	p.setSecret("database", "url: %q", database)
	p.await("Running")
	eventually(t, stepLimit, func() error {
		output, err := readTables(t.Context(), database)
		if err == nil && len(output.Results) == 0 {
			err = errors.New("the table is empty")
		}
		return err
	})
	check()
}

func TestThePolicyDeleteRemovesTheState(t *testing.T) {
	p, _ := smallPipeline(t, "purged")
	p.edit("deletionPolicy: Delete").apply().await("Running")
	stored := func() int {
		list, err := s3.Client().ListObjectsV2(t.Context(), &awss3.ListObjectsV2Input{Bucket: new("tidemark"), Prefix: new("checkpoints/purged/")})
		must(t, err)
		return len(list.Contents)
	}
	if stored() == 0 {
		t.Fatal("a running pipeline has no state")
	}
	// This is how Argo CD deletes. It takes away the workers first.
	p.kubectl("", "delete", resource, "--cascade=foreground", "--timeout=100s")
	if left := stored(); left > 0 {
		t.Errorf("%d objects are left", left)
	}
	p.awaitPods(0)
}

func TestATerminatingNamespaceIsNotHeldUp(t *testing.T) {
	p, _ := smallPipeline(t, "terminating")
	p.edit("deletionPolicy: Delete").apply().await("Running")
	p.kubectl("", "delete", "namespace", p.namespace, "--timeout=90s")
}

// A worker on this host, with the pipeline's Config under another UID, is the same manifest applied in another cluster.
func TestTwoLivePipelinesNeverShareState(t *testing.T) {
	p, _ := smallPipeline(t, "contested")
	generation := p.edit("checkpoints: {interval: 3s}, kafka: {brokers: [%q]}", kafka.Addrs()[0]).apply().await("Running").Status.StateGeneration
	var config control.Config
	must(t, json.Unmarshal([]byte(p.kubectl("", "get", "configmap", name+"-revenue", "-o", `jsonpath={.data.config\.json}`)), &config))
	config.UID, config.Serial = "in-another-cluster", time.Now().UnixMilli()
	file := filepath.Join(t.TempDir(), control.ConfigKey)
	must(t, os.WriteFile(file, plan.Encode(config), 0o600))
	address, err := servers.FreeAddr("")
	must(t, err)
	rival := servers.NewProcess(t, servers.Command{Name: "rival", Path: *binary, Env: s3.Env(), Args: []string{
		"worker", "--config-file", file, "--name", name + "-revenue-0", "--data-dir", t.TempDir(), "--listen", address,
	}})
	// It outwaits the silence after which it would take over.
	eventually(t, time.Minute, func() error {
		response, err := http.Get("http://" + address + control.StatusPath)
		if err != nil {
			return err
		}
		defer response.Body.Close()
		var status control.Status
		must(t, json.NewDecoder(response.Body).Decode(&status))
		if len(status.Problems) == 0 || status.Problems[0].Reason != "StateInUse" || time.Since(status.Problems[0].Since) < 20*time.Second {
			return fmt.Errorf("the rival reports %+v\n%s", status, rival.Output())
		}
		return nil
	})
	if after := p.await("Running").Status.StateGeneration; after != generation {
		t.Errorf("the generation went from %d to %d", generation, after)
	}
}
