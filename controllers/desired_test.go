package controllers

import (
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/config/crd"
	"tidemark.dev/tidemark/controllers/objects"
	"tidemark.dev/tidemark/controllers/plan"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func specPatch(t *testing.T, fields string) []byte {
	t.Helper()
	patch, err := yaml.YAMLToJSON([]byte("spec: {" + fields + "}"))
	must(t, err)
	return patch
}

// sample is the minimal sample with fields, in YAML flow style, merged into its spec.
func sample(t *testing.T, fields string) *unstructured.Unstructured {
	t.Helper()
	source, err := os.ReadFile("../config/samples/minimal.yaml")
	must(t, err)
	source, err = yaml.YAMLToJSON(source)
	must(t, err)
	source, err = jsonpatch.MergePatch(source, specPatch(t, fields))
	must(t, err)
	object := new(unstructured.Unstructured)
	must(t, object.UnmarshalJSON(source))
	return object
}

func releaseOf(t *testing.T, fields string) (*plan.Release, error) {
	t.Helper()
	pipeline, err := manifest.Load(plan.Encode(sample(t, fields)))
	must(t, err)
	builder := objects.Pipeline{Kind: pipeline.Kind, Object: pipeline}
	return desiredRelease(builder, &pipeline.Spec.PipelineSpec, describeRevenue(&pipeline.Spec), objects.Defaults{Image: "default"})
}

// This is the table of docs/operations.md. Which of the rules need new state is tested with the schema.
func TestEveryFieldIsClassified(t *testing.T) {
	classes := map[string][]string{
		"at once": {
			"replicas: 2", "suspend: true", "restore: {savepoint: s}", "savepoints: {keep: 1}", "upgrade: {surge: false}",
			"thresholds: {stateSize: 1Gi}", "maxUnavailable: 2", "deletionPolicy: Delete", "emitInterval: 1s", "metrics: {arrivalDelayBy: os}",
			"recount: {memoryMiB: 64}", "archive: {}", "checkpoints: {interval: 1s}", "exchange: {maxMiB: 1}", "source: {acknowledgeLoss: [a]}",
		},
		"pods": {"image: new", "resources: {limits: {memory: 1Gi}}", "storage: {size: 1Gi}", "serviceAccountName: a", "podTemplate: {spec: {nodeName: a}}"},
		"rules": {
			"kafka: {brokers: [b]}", "source: {topics: [t]}", "exchange: {replicationFactor: 1}", "sinks: [{kafka: {topic: t}}]",
			"watermark: {idleTimeout: 5s}", "window: {allowedLateness: 1h}", "deduplication: {retention: 1h}", "fields: {arrivalTime: at}",
			"input: {timeZone: UTC}", "keepRawInvalid: true", "shards: 2", "state: {reset: 1}", "emitFrom: '2026-01-01T00:00:00Z'", "checkpoints: {url: 's3://b'}",
		},
	}
	var definition apiextensionsv1.CustomResourceDefinition
	must(t, yaml.Unmarshal(crd.Of("RevenuePipeline"), &definition))
	unclassified := definition.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties
	before, err := releaseOf(t, "")
	must(t, err)
	for class, edits := range classes {
		for _, fields := range edits {
			after, err := releaseOf(t, fields)
			must(t, err)
			pods, rules := before.Template.Digest != after.Template.Digest, plan.Digest(before.Rules) != plan.Digest(after.Rules)
			if pods != (class == "pods") || rules != (class == "rules") || pods != (before.Template.Inputs != after.Template.Inputs) {
				t.Errorf("%s changes pods: %t, rules: %t; want %s", fields, pods, rules, class)
			}
			name, _, _ := strings.Cut(fields, ":")
			delete(unclassified, name)
		}
	}
	if len(unclassified) > 0 {
		t.Errorf("not classified: %v", slices.Sorted(maps.Keys(unclassified)))
	}
}

func TestEverySecretIsMounted(t *testing.T) {
	release, err := releaseOf(t, `kafka: {tls: {ca: {name: a, key: k}}},
		checkpoints: {s3: {accessKeyID: {name: b, key: k}, secretAccessKey: {name: b, key: l}}},
		sinks: [{postgres: {connection: {name: c, key: k}}}, {kafka: {topic: t, cluster: {brokers: [b], tls: {ca: {name: d, key: k}}}}}]`)
	must(t, err)
	if got := strings.Join(release.Rules.Secrets, ""); got != "abcd" {
		t.Errorf("got %s", got)
	}
}

func TestThePodTemplateIsMergedAndSetsTheMemoryBudget(t *testing.T) {
	release, err := releaseOf(t, `checkpoints: {url: 'file:///shared/state'}, podTemplate: {
		metadata: {labels: {team: a, tidemark.dev/pipeline: another}},
		spec: {volumes: [{name: nfs, persistentVolumeClaim: {claimName: nfs}}],
			containers: [{name: worker, resources: {limits: {memory: 1Ki}}, volumeMounts: [{name: nfs, mountPath: /shared}]}]}}`)
	must(t, err)
	pod := release.Template.Pod
	worker := pod.Spec.Containers[0]
	if !strings.HasSuffix(strings.Join(worker.Args, " "), "--memory-limit 1024") || len(worker.VolumeMounts) != 2 || worker.Image != "default" ||
		pod.Labels["team"] != "a" || pod.Labels[objects.PipelineLabel] != "purchases" {
		t.Errorf("got %s", plan.Encode(pod))
	}
}

func TestSpecsThatCannotRun(t *testing.T) {
	for fields, want := range map[string]string{
		"fields: {dimensions: {a: 'b..c'}}":                                   "spec.fields.dimensions.a",
		"checkpoints: {url: 'file:///var/lib/tidemark/state'}":                "would be lost with the pod",
		"sinks: [{files: {url: 'file:///out'}}]":                              "would be lost with the pod",
		"podTemplate: {spec: {containers: [{name: main, workingDir: /tmp}]}}": "is named worker",
	} {
		if _, err := releaseOf(t, fields); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", fields, err, want)
		}
	}
}

func TestAShortRetentionStatesItsRisk(t *testing.T) {
	pipeline, err := manifest.Load(plan.Encode(sample(t, "deduplication: {retention: 2h}")))
	must(t, err)
	if got := describeRevenue(&pipeline.Spec).conditions[0]; got.Status != "False" || !strings.Contains(got.Message, "between 2h0m0s and 25h0m0s") {
		t.Errorf("got %+v", got)
	}
}

func TestARestoresTokenNeverChanges(t *testing.T) {
	savepoint := v1alpha1.Savepoint{Status: v1alpha1.SavepointStatus{URL: "s3://b/s", CompletedAt: new(metav1.Now())}}
	savepoint.Name = "s"
	for want, restore := range map[string]v1alpha1.Restore{
		"restore-260b9a0e229ba48a": {Savepoint: "s"},
		"restore-119b7f98960dc433": {URL: "s3://b/s"},
		"restore-f14f63675c702c3a": {URL: "s3://b/s", Attempt: 1},
	} {
		if got, err := desiredRestore(&restore, nil, []v1alpha1.Savepoint{savepoint}); err != nil || got.Token != want {
			t.Errorf("%+v gives %+v (%v), want %s", restore, got, err, want)
		}
	}
}
