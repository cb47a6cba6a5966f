//go:build e2e

package e2e

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"strings"
	"testing"
	"time"

	jsonpatch "github.com/evanphx/json-patch/v5"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/controllers/objects"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/test/servers"
)

const (
	name      = "purchases"
	resource  = "revenuepipeline/" + name
	stepLimit = 4 * time.Minute
)

// pipeline is testdata/revenue.yaml in a namespace of its own, edited as a user edits a file in Git.
type pipeline struct {
	t         *testing.T
	namespace string
	manifest  []byte
}

// newPipeline makes the namespace and its Secrets. It applies nothing yet.
func newPipeline(t *testing.T, namespace, database string) *pipeline {
	t.Helper()
	p := &pipeline{t: t, namespace: namespace}
	var err error
	p.manifest, err = os.ReadFile("testdata/revenue.yaml")
	must(t, err)
	p.kubectl(restricted(namespace), "apply", "-f", "-")
	p.setSecret("tidemark-worker", "AWS_ACCESS_KEY_ID: %s, AWS_SECRET_ACCESS_KEY: %s", servers.S3AccessKey, servers.S3SecretKey)
	p.setSecret("database", "url: %q", database)
	t.Cleanup(func() {
		if t.Failed() {
			p.describe()
		}
		p.kubectl("", "delete", "namespace", namespace, "--wait=false", "--ignore-not-found")
	})
	return p
}

func (p *pipeline) kubectl(input string, args ...string) string {
	p.t.Helper()
	output, err := run(input, "kubectl", append([]string{"--namespace", p.namespace}, args...)...)
	must(p.t, err)
	return output
}

func (p *pipeline) setSecret(name, data string, args ...any) {
	p.t.Helper()
	p.kubectl(fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: %s}\nstringData: {%s}", name, fmt.Sprintf(data, args...)), "apply", "-f", "-")
}

// edit merges fields, in YAML flow style, into the manifest's spec.
func (p *pipeline) edit(fields string, args ...any) *pipeline {
	p.t.Helper()
	patch, err := yaml.YAMLToJSON([]byte("spec: {" + fmt.Sprintf(fields, args...) + "}"))
	must(p.t, err)
	manifest, err := yaml.YAMLToJSON(p.manifest)
	must(p.t, err)
	p.manifest, err = jsonpatch.MergePatch(manifest, patch)
	must(p.t, err)
	return p
}

func (p *pipeline) apply() *pipeline {
	p.t.Helper()
	p.kubectl(string(p.manifest), "apply", "-f", "-")
	return p
}

func (p *pipeline) get() *v1alpha1.RevenuePipeline {
	p.t.Helper()
	object := new(v1alpha1.RevenuePipeline)
	must(p.t, kube.Get(p.t.Context(), client.ObjectKey{Namespace: p.namespace, Name: name}, object))
	return object
}

// await waits until Ready has a reason, for the present spec, and its message holds the given phrases.
func (p *pipeline) await(reason string, phrases ...string) *v1alpha1.RevenuePipeline {
	p.t.Helper()
	return p.awaitCondition(v1alpha1.ConditionReady, reason, phrases...)
}

func (p *pipeline) awaitCondition(kind, reason string, phrases ...string) (object *v1alpha1.RevenuePipeline) {
	p.t.Helper()
	eventually(p.t, stepLimit, func() error {
		object = p.get()
		condition := meta.FindStatusCondition(object.Status.Conditions, kind)
		if condition == nil || condition.Reason != reason || object.Status.ObservedGeneration != object.Generation {
			return fmt.Errorf("%s is %+v, want the reason %s", kind, condition, reason)
		}
		for _, phrase := range phrases {
			if !strings.Contains(condition.Message, phrase) {
				return fmt.Errorf("%q does not say %q", condition.Message, phrase)
			}
		}
		if len(phrases) > 0 {
			p.t.Logf("%s: %s", reason, condition.Message)
		}
		return nil
	})
	return object
}

func (p *pipeline) pods() []corev1.Pod {
	p.t.Helper()
	var list corev1.PodList
	must(p.t, kube.List(p.t.Context(), &list, client.InNamespace(p.namespace), client.HasLabels{objects.PipelineLabel}))
	return list.Items
}

func (p *pipeline) awaitPods(count int) {
	p.t.Helper()
	eventually(p.t, stepLimit, func() error {
		if pods := p.pods(); len(pods) != count {
			return fmt.Errorf("%d pods, want %d", len(pods), count)
		}
		return nil
	})
}

// undisturbed returns a check that the present pods, up to a count, have been neither replaced nor restarted.
func (p *pipeline) undisturbed(count int) (check func()) {
	lives := func() map[types.UID]int32 {
		restarts := map[types.UID]int32{}
		for _, pod := range p.pods()[:count] {
			restarts[pod.UID] = pod.Status.ContainerStatuses[0].RestartCount
		}
		return restarts
	}
	before := lives()
	return func() {
		p.t.Helper()
		if after := lives(); !maps.Equal(before, after) {
			p.t.Errorf("pods and their restarts were %v, and are %v", before, after)
		}
	}
}

// workerStatus asks a worker through the API server, which works from outside the cluster too.
func workerStatus(ctx context.Context, namespace, pod string) (status control.Status, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	body, err := clientset.CoreV1().Pods(namespace).ProxyGet("http", pod, fmt.Sprint(control.StatusPort), control.StatusPath, nil).DoRaw(ctx)
	if err == nil {
		err = json.Unmarshal(body, &status)
	}
	return status, err
}

// totals are fresher than the resource's status.
func (p *pipeline) totals() (*control.Totals, error) {
	for _, pod := range p.pods() {
		if status, err := workerStatus(p.t.Context(), p.namespace, pod.Name); err == nil && status.Totals != nil {
			return status.Totals, nil
		}
	}
	return nil, errors.New("no worker leads")
}

func (p *pipeline) awaitRecords(records int64, limit time.Duration) {
	p.t.Helper()
	eventually(p.t, limit, func() error {
		totals, err := p.totals()
		if err == nil && totals.Counters.Records < records {
			err = fmt.Errorf("the counters are %+v, want %d records", totals.Counters, records)
		}
		return err
	})
}

// describe logs what someone who looks into a failure needs.
func (p *pipeline) describe() {
	for _, args := range [][]string{
		{"get", resource, "-o", "jsonpath={.status}"},
		{"get", "pods,pvc,savepoints", "-o", "wide"},
		{"events", "--for", resource},
		{"logs", "-l", objects.PipelineLabel, "--prefix", "--tail=60", "--ignore-errors"},
		{"logs", "--namespace", operatorNamespace, "deployment/tidemark-operator", "--tail=5"},
	} {
		output, _ := run("", "kubectl", append([]string{"--namespace", p.namespace, "--request-timeout=10s"}, args...)...)
		p.t.Logf("kubectl %s\n%s", strings.Join(args, " "), output)
	}
}
