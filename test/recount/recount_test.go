//go:build servers

// Package recount runs tidemark recount against real workers, Kafka, PostgreSQL and S3.
package recount

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/servers"
	"tidemark.dev/tidemark/test/workload"
)

var shared rig.Rig

func TestMain(m *testing.M) {
	var err error
	if shared, err = rig.Start(servers.KafkaOptions{}); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := shared.Close(); err != nil {
		log.Fatal(err)
	}
}

// books are a pipeline whose windows have all gone FINAL, some without their overdue events.
type books struct {
	*testing.T
	*rig.Pipeline
	feed      *rig.Feed
	savepoint string
}

func closeBooks(t *testing.T, edit func(*v1alpha1.RevenuePipelineSpec)) books {
	t.Parallel()
	b := books{T: t, Pipeline: shared.NewPipeline(t, rig.Options{Edit: edit})}
	rig.Must(t, shared.Kafka.CreateTopic(t.Context(), b.Topic(), rig.Partitions, nil))
	b.feed = b.NewFeed(workload.Options{Records: 30_000, Seed: 3})
	b.Start()
	b.feed.Send(10_000)
	b.feed.Drain()
	b.savepoint = b.Savepoint("early")
	b.feed.Send(10_000)
	b.Kill()
	b.Start()
	if b.feed.Finish().TooLate == 0 {
		t.Fatal("no event was too late")
	}
	return b
}

// command returns tidemark recount for the pipeline.
func (b books) command(ctx context.Context, args ...string) *exec.Cmd {
	dir := b.TempDir()
	manifest, err := json.Marshal(v1alpha1.RevenuePipeline{
		TypeMeta:   metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "RevenuePipeline"},
		ObjectMeta: metav1.ObjectMeta{Namespace: b.Config.Namespace, Name: b.Config.Name}, Spec: *b.Spec(),
	})
	rig.Must(b.T, err)
	for name, content := range map[string]string{"spec.json": string(manifest), "postgres/url": b.Database} {
		rig.Must(b.T, os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700))
		rig.Must(b.T, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	command := exec.CommandContext(ctx, b.Binary, append([]string{"recount", "-f", filepath.Join(dir, "spec.json"), "--secrets-dir", dir}, args...)...)
	command.Env = []string{
		"AWS_ACCESS_KEY_ID=" + servers.S3AccessKey, "AWS_SECRET_ACCESS_KEY=" + servers.S3SecretKey, "AWS_REGION=" + servers.S3Region, "AWS_EC2_METADATA_DISABLED=true",
	}
	return command
}

func (b books) says(phrase string, args ...string) error {
	output, err := b.command(b.Context(), args...).CombinedOutput()
	return rig.Expect(strings.Contains(string(output), phrase), "want %q, got %v:\n%s", phrase, err, output)
}

// expectTruth checks that every sink's highest revisions are the truth, and that each has every correction once.
func (b books) expectTruth() {
	b.Helper()
	for _, sink := range b.Spec().Sinks {
		rows, err := b.Rows(sink, "results")
		rig.Must(b.T, err)
		latest, corrections := map[string]workload.Result{}, map[string]int{}
		for _, row := range rows {
			var r struct {
				workload.Result
				Recount bool
			}
			rig.Must(b.T, json.Unmarshal(row, &r))
			key := workload.Key(r.WindowStart, r.Dimensions["country"])
			if r.Revision > latest[key].Revision {
				latest[key] = r.Result
			}
			if r.Recount {
				corrections[key]++
			}
		}
		for key, cents := range b.feed.Truth.Cents {
			if want := fmt.Sprintf("%d.%02d", cents/100, cents%100); latest[key].Revenue.String() != want {
				b.Errorf("%s is %+v, want %s", key, latest[key], want)
			}
		}
		if len(corrections) == 0 || slices.Max(slices.Collect(maps.Values(corrections))) > 1 {
			b.Errorf("the corrections are %v", corrections)
		}
	}
}

func (b books) trimSource() {
	var ends kadm.Offsets
	for n, end := range b.Ends()[b.Topic()] {
		ends.AddOffset(b.Topic(), int32(n), end, -1)
	}
	deleted, err := b.Admin.DeleteRecords(b.Context(), ends)
	rig.Must(b.T, err)
	rig.Must(b.T, deleted.Error())
}

func TestARecountThatIsKilledAnywhereCorrectsEverySinkOnceAndForGood(t *testing.T) {
	b := closeBooks(t, nil)
	began := time.Now()
	rig.Must(t, b.says("wait for approval"))
	step, kills := time.Since(began)/6, 0
	for limit := step; ; limit, kills = limit+step, kills+1 {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		output, err := b.command(ctx, "--approve").CombinedOutput()
		killed := ctx.Err() != nil
		if cancel(); !killed {
			rig.Must(t, rig.Expect(err == nil, "%v: %s", err, output))
			break
		}
	}
	t.Logf("killed %d times", kills)
	b.expectTruth()

	b.Restore(b.savepoint)
	b.feed.Drain()
	b.AwaitCheckpoints()
	// Each sink in turn is the one that is read back.
	for range b.Spec().Sinks {
		rig.Must(t, b.says("Published 0 corrections", "--approve"))
		b.Edit(func(s *v1alpha1.RevenuePipelineSpec) { s.Sinks = append(s.Sinks[1:], s.Sinks[0]) })
		b.AwaitReady()
	}
	b.expectTruth()

	b.trimSource()
	rig.Must(t, b.says("of partition 0 of topic "+b.Topic()+" are neither in Kafka nor in the archive", "--approve"))
}

func TestTheArchiveOutlivesKafka(t *testing.T) {
	b := closeBooks(t, func(s *v1alpha1.RevenuePipelineSpec) {
		s.Sinks = s.Sinks[:1]
		s.Archive = &v1alpha1.Archive{Interval: metav1.Duration{Duration: 200 * time.Millisecond}, Retention: metav1.Duration{Duration: 876000 * time.Hour}}
	})
	b.Await("the archive to reach the source's end", func() error {
		for n, end := range b.Ends()[b.Topic()] {
			keys, err := b.State().List(t.Context(), "archive/records/")
			if !slices.ContainsFunc(keys, func(key string) bool {
				return strings.Contains(key, fmt.Sprintf("/%d.0/", n)) && strings.Contains(filepath.Base(key), fmt.Sprintf("-%d-", end))
			}) {
				return fmt.Errorf("partition %d is not archived through offset %d (%w)", n, end, err)
			}
		}
		return nil
	})
	b.trimSource()
	rig.Must(t, b.says(fmt.Sprintf("Recounted %d records", b.feed.Truth.Records), "--approve"))
	b.expectTruth()
}
