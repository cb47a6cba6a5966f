package manifest

import (
	"strings"
	"testing"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/validation"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"tidemark.dev/tidemark/config/crd"
)

func TestTheAPIServerAcceptsTheCRDs(t *testing.T) {
	for _, kind := range kinds() {
		t.Run(kind, func(t *testing.T) { checkCRD(t, kind) })
	}
}

func checkCRD(t *testing.T, kind string) {
	var external apiextensionsv1.CustomResourceDefinition
	if err := yaml.UnmarshalStrict(crd.Of(kind), &external); err != nil {
		t.Fatal(err)
	}
	apiextensionsv1.SetObjectDefaults_CustomResourceDefinition(&external)
	var internal apiextensions.CustomResourceDefinition
	if err := apiextensionsv1.Convert_v1_CustomResourceDefinition_To_apiextensions_CustomResourceDefinition(&external, &internal, nil); err != nil {
		t.Fatal(err)
	}
	for _, err := range validation.ValidateCustomResourceDefinition(t.Context(), &internal) {
		t.Errorf("%s: %s", err.Field, err.Detail)
	}
}

// editor returns a function that judges an edit of a kind's fields as the API server would.
func editor(t *testing.T, kind string) func(from, to string) error {
	schema, err := parseSchema(crd.Of(kind))
	if err != nil {
		t.Fatal(err)
	}
	validator := cel.NewValidator(schema, true, celconfig.PerCallLimit)
	return func(from, to string) error {
		var versions [2]map[string]any
		for i, fields := range []string{from, to} {
			document, err := pick(with(t, "{"+fields+"}"), "RevenuePipeline")
			if err != nil {
				t.Fatal(err)
			}
			versions[i] = document.Object
			defaulting.Default(versions[i], schema)
		}
		errs, _ := validator.Validate(t.Context(), nil, schema, versions[1], versions[0], celconfig.RuntimeCELCostBudget)
		return explain(schema, errs)
	}
}

func TestEditsThatNeedNewState(t *testing.T) {
	edit := editor(t, "RevenuePipeline")
	const fingerprint = "deduplication: {fingerprint: [a]}"
	for _, c := range []struct{ from, to, refused string }{
		{"", "shards: 8", "spec.shards"},
		{"", "window: {size: 2h}", "spec.window.size"},
		{"", "window: {size: 60m, allowedLateness: 1h}", ""},
		{"", "checkpoints: {url: 's3://other'}", "spec.checkpoints.url"},
		{"", "fields: {eventID: id}", "spec.fields.eventID"},
		{"", "fields: {dimensions: {a: b}}", "spec.fields.dimensions"},
		{"fields: {dimensions: {a: b}}", "", "spec.fields.dimensions"},
		{"fields: {dimensions: {a: b}}", "fields: {dimensions: {a: c}}", "spec.fields.dimensions"},
		{"", "emitFrom: '2026-01-01T00:00:00Z'", "spec.emitFrom"},
		{"", "exchange: {topic: x}", "spec.exchange.topic"},
		{"", "exchange: {topic: x}, restore: {savepoint: s}", ""},
		{"", "input: {timeZone: UTC}", "spec.input.timeZone"},
		{"input: {id: {position: true}}", "input: {id: {hashOf: [a]}}", "spec.input.id"},
		{"input: {amount: {scale: 2}}", "", "spec.input.amount"},
		{"", "input: {registry: {url: 'https://a'}}", "spec.input.registry"},
		{"input: {registry: {url: 'https://a'}}", "input: {registry: {url: 'https://b'}, filter: 'true', currency: {code: USD}}", ""},
		{"input: {derived: {a: '1'}}", "input: {derived: {a: '2'}}", "spec.input.derived"},
		{"input: {derived: {a: '1'}}", "input: {derived: {a: '1', b: '2'}}", ""},
		{"", fingerprint, "spec.deduplication.fingerprint"},
		{"", "fields: {amount: total}", "spec.fields"},
		{fingerprint, fingerprint + ", fields: {amount: total}", ""},
		{"", "fields: {arrivalTime: at}, replicas: 3, image: new, source: {topics: [a]}", ""},
	} {
		err := edit(c.from, c.to)
		if (c.refused == "") != (err == nil) || err != nil && !strings.HasPrefix(err.Error(), c.refused+":") {
			t.Errorf("{%s} to {%s}: got %v, want a refusal of %q", c.from, c.to, err, c.refused)
		}
		if err := edit(c.from, "state: {reset: 1}, "+c.to); err != nil {
			t.Errorf("{%s} to {%s} with a reset: %v", c.from, c.to, err)
		}
	}
	if err := edit("state: {reset: 1}", ""); err == nil || !strings.Contains(err.Error(), "must never fall") {
		t.Errorf("a falling reset: %v", err)
	}
}
