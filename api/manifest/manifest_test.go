package manifest

import (
	"encoding/json"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"
)

const head = "apiVersion: tidemark.dev/v1alpha1\nkind: RevenuePipeline\nmetadata: {name: p}\n"

func sample(t testing.TB, name string) []byte {
	t.Helper()
	source, err := os.ReadFile("../../config/samples/" + name + ".yaml")
	if err != nil {
		t.Fatal(err)
	}
	return source
}

// with returns the minimal sample with some fields of its spec replaced.
func with(t *testing.T, fields string) []byte {
	t.Helper()
	var object struct{ Spec map[string]json.RawMessage }
	if err := yaml.Unmarshal(sample(t, "minimal"), &object); err != nil {
		t.Fatal(err)
	}
	if err := yaml.Unmarshal([]byte(fields), &object.Spec); err != nil {
		t.Fatal(err)
	}
	spec, err := json.Marshal(object.Spec)
	if err != nil {
		t.Fatal(err)
	}
	return append([]byte(head+"spec: "), spec...)
}

func TestSamplesLoad(t *testing.T) {
	for _, name := range []string{"minimal", "production", "takeover"} {
		if _, err := Load(append(append(sample(t, "savepoint"), "---\n---\n"...), sample(t, name)...)); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestFilesNeedNoConnections(t *testing.T) {
	source := []byte(head + "spec: {}")
	if _, err := Load(source); err == nil {
		t.Error("Load accepted a pipeline without connections")
	}
	pipeline, err := LoadForFiles(source)
	if err != nil {
		t.Fatal(err)
	}
	spec := pipeline.Spec
	if *spec.Replicas != 1 || spec.Shards != 24 || spec.Fields.EventID != "event_id" || spec.Exchange.MaxMiB != 4096 ||
		spec.Window.AllowedLateness.Duration != 24*time.Hour || spec.Checkpoints.Interval.Duration != 10*time.Second {
		t.Errorf("defaults are missing from %+v", spec)
	}
}

func TestZeroDurationsSurviveARoundTrip(t *testing.T) {
	first, err := Load(with(t, "{window: {allowedLateness: 0s}, watermark: {outOfOrderness: 0s}}"))
	if err != nil {
		t.Fatal(err)
	}
	encoded, err := json.Marshal(first)
	if err != nil {
		t.Fatal(err)
	}
	second, err := Load(encoded)
	if err != nil {
		t.Fatal(err)
	}
	if second.Spec.Window.AllowedLateness.Duration != 0 || second.Spec.Watermark.OutOfOrderness.Duration != 0 {
		t.Errorf("zero became a default in %s", encoded)
	}
	if diff := cmp.Diff(first, second); diff != "" {
		t.Error(diff)
	}
}

func TestBadFieldsAreNamed(t *testing.T) {
	const key = "{name: s, key: k}"
	sasl := func(fields string) string { return "kafka: {brokers: [b], tls: {}, sasl: {" + fields + "}}" }
	for fields, want := range map[string]string{
		"window: {size: 1d}":                       "spec.window.size: must be whole milliseconds from 1s to 8760h, with the units h, m, s or ms (write 1d as 24h)",
		"window: {size: 60}":                       "spec.window.size: must be whole milliseconds",
		"window: {size: 0s}":                       "spec.window.size: must be whole milliseconds",
		"window: {size: 999999999h}":               "spec.window.size: type conversion error",
		"window: {allowedLateness: -1h}":           "spec.window.allowedLateness: must be whole milliseconds",
		"emitInterval: 1.0005s":                    "spec.emitInterval: must be whole milliseconds",
		"watermark: {maxAge: 25h}":                 "spec.watermark.maxAge: must exceed window.size plus window.allowedLateness",
		"window: {alowedLateness: 1h}":             "spec.window.alowedLateness: unknown field; did you mean allowedLateness?",
		"fields: {eventId: id}":                    "spec.fields.eventId: unknown field; did you mean eventID?",
		"allowedLateness: 1h":                      "spec.allowedLateness: unknown field; did you mean spec.window.allowedLateness?",
		"window: {colour: red}":                    "spec.window.colour: unknown field; the fields here are allowedLateness, maxGroups, size",
		"sinks: [{kafka: {topik: t}}]":             "spec.sinks[0].kafka.topik: unknown field; did you mean topic?",
		"sinks: [{}]":                              "spec.sinks[0]: needs exactly one of kafka, postgres, files and redis",
		"sinks: [{kafka: {topic: purchases}}]":     "spec.sinks: must not write to a source topic",
		"exchange: {topic: purchases}":             "spec.exchange.topic: must not be a source topic",
		"source: {}":                               "spec.source.topics: is required",
		"source: {topics: [a, a]}":                 "spec.source.topics[1]: repeats an earlier item",
		"source: {topics: [a], startAt: {}}":       "spec.source.startAt: needs exactly one of time and offsets",
		"emitFrom: 2026-01-01t00:00:00z":           "spec.emitFrom: should match",
		"shards: 257":                              "spec.shards: should be less than or equal to 256",
		"replicas: 25":                             "spec.replicas: must not exceed spec.shards",
		"fields: {dimensions: {'a b': c}}":         "spec.fields.dimensions: names must be",
		"checkpoints: {url: /tmp}":                 "spec.checkpoints.url: must be s3://",
		"checkpoints: {url: 's3://a:hunter2@b'}":   "spec.checkpoints.url: must not hold credentials",
		"restore: {url: 'azblob://b?sig=hunter2'}": "spec.restore.url: must not hold credentials",
		"restore: {}":                              "spec.restore: needs exactly one of savepoint and url",
		"storage: {size: '1e1.5'}":                 "spec.storage.size: should match",
		"savepoints: {schedule: '61 * * * *'}":     "spec.savepoints.schedule: end of range (61)",
		"savepoints: {schedule: '0 0 30 2 *'}":     "spec.savepoints.schedule: no date matches it",
		"podTemplate: {spec: {nodeSelecter: {}}}":  `spec.podTemplate: unknown field "spec.nodeSelecter"`,

		"kafka: {brokers: [b], sasl: {mechanism: AWS_MSK_IAM}}":                                       "spec.kafka.sasl: would send credentials in the clear",
		sasl("mechanism: PLAIN, username: " + key):                                                    "spec.kafka.sasl: PLAIN and SCRAM need username and password",
		sasl("mechanism: PLAIN, username: " + key + ", password: hunter2"):                            "spec.kafka.sasl.password: must be of type object",
		sasl("mechanism: OAUTHBEARER"):                                                                "spec.kafka.sasl: OAUTHBEARER needs",
		sasl("mechanism: OAUTHBEARER, tokenURL: 'http://a', username: " + key + ", password: " + key): "spec.kafka.sasl.tokenURL: would send credentials in the clear",
		"sinks: [{postgres: {connection: {name: s, key: ..}}}]":                                       "spec.sinks[0].postgres.connection.key: should match",
	} {
		_, err := Load(with(t, fields))
		if err == nil || !strings.HasPrefix(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s\n got %v\nwant %s", fields, err, want)
		}
	}
}

func TestBadFilesAreExplained(t *testing.T) {
	for source, want := range map[string]string{
		"":                                    "kind: is missing",
		"just text":                           "not a manifest",
		"a: [":                                "not valid YAML: line 1",
		"kind: Deployment":                    "kind: must be RevenuePipeline, but the manifest holds only Deployment",
		"kind: RevenuePipeline":               "apiVersion: must be tidemark.dev/v1alpha1",
		head:                                  "spec: is required",
		head + "---\n" + head:                 "the manifest holds 2 RevenuePipelines",
		head + "spec: {shards: 1, shards: 2}": `key "shards" already set`,
		strings.Repeat(" ", MaxBytes+1):       "larger than 3 MiB",

		strings.Replace(head, "name: p", "name: a.b", 1) + "spec: {}": "metadata.name must be at most 40",
	} {
		if _, err := LoadForFiles([]byte(source)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80q\n got %v\nwant %s", source, err, want)
		}
	}
}

func BenchmarkLoad(b *testing.B) {
	source := sample(b, "minimal")
	for b.Loop() {
		if _, err := Load(source); err != nil {
			b.Fatal(err)
		}
	}
}
