// Package manifest reads resources from YAML with the defaults and rules of their CRDs, as the API server would.
package manifest

import (
	"fmt"
	"slices"
	"strings"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/config/crd"
)

// Resource is of any kind of this API.
type Resource interface {
	metav1.Object
	runtime.Object
}

// LoadAll returns every resource of this API in a YAML file, with its defaults applied, and passes over those of
// other APIs. check adds the caller's own rules.
func LoadAll(source []byte, check func(Resource) error) ([]Resource, error) {
	all, err := documents(source)
	if err != nil {
		return nil, err
	}
	for _, document := range all {
		if kind := document.GroupVersionKind(); kind.Group == v1alpha1.GroupVersion.Group && !slices.Contains(kinds(), kind.Kind) {
			return nil, fmt.Errorf("kind: must be %s, not %q", strings.Join(kinds(), " or "), kind.Kind)
		}
	}
	found, err := ofKinds(all, kinds())
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := v1alpha1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	var resources []Resource
	for _, document := range found {
		object, err := scheme.New(document.GroupVersionKind())
		if err != nil {
			return nil, err
		}
		resource := object.(Resource)
		if err = decode(document, keepSchema, resource); err == nil {
			err = check(resource)
		}
		if err != nil && len(found) > 1 {
			err = fmt.Errorf("%s %s: %w", document.GetKind(), document.GetName(), err)
		}
		if err != nil {
			return nil, err
		}
		resources = append(resources, resource)
	}
	return resources, nil
}

func kinds() []string {
	return append(names(v1alpha1.PipelineKinds), v1alpha1.SavepointKind, v1alpha1.RecountKind, v1alpha1.LedgerKind)
}

func names(kinds []v1alpha1.PipelineKind) (names []string) {
	for _, kind := range kinds {
		names = append(names, kind.Name)
	}
	return names
}

// LoadAny returns the one pipeline among the documents of a YAML file, with its defaults applied.
func LoadAny(source []byte) (v1alpha1.Pipeline, error) {
	return load(source, keepSchema, v1alpha1.PipelineKinds)
}

// LoadAnyForFiles is LoadAny for a run on files, which needs no kafka, source, sinks or checkpoints.url.
func LoadAnyForFiles(source []byte) (v1alpha1.Pipeline, error) {
	return load(source, dropConnections, v1alpha1.PipelineKinds)
}

// Load is LoadAny for a RevenuePipeline alone.
func Load(source []byte) (*v1alpha1.RevenuePipeline, error) { return loadRevenue(source, keepSchema) }

// LoadForFiles is LoadAnyForFiles for a RevenuePipeline alone.
func LoadForFiles(source []byte) (*v1alpha1.RevenuePipeline, error) {
	return loadRevenue(source, dropConnections)
}

func loadRevenue(source []byte, relax func(*structural.Structural)) (*v1alpha1.RevenuePipeline, error) {
	pipeline, err := load(source, relax, []v1alpha1.PipelineKind{v1alpha1.RevenueKind})
	revenue, _ := pipeline.(*v1alpha1.RevenuePipeline)
	return revenue, err
}

func load(source []byte, relax func(*structural.Structural), kinds []v1alpha1.PipelineKind) (v1alpha1.Pipeline, error) {
	document, err := pick(source, names(kinds)...)
	if err != nil {
		return nil, err
	}
	pipeline := kinds[slices.Index(names(kinds), document.GetKind())].New()
	if err := decode(document, relax, pipeline); err != nil {
		return nil, err
	}
	return pipeline, nil
}

func keepSchema(*structural.Structural) {}

// decode fills a resource from a document, if its CRD, as relax leaves it, admits that.
func decode(document *unstructured.Unstructured, relax func(*structural.Structural), into Resource) error {
	schema, err := parseSchema(crd.Of(document.GetKind()))
	if err != nil {
		return err
	}
	relax(schema)
	if err := admit(document.Object, schema); err != nil {
		return err
	}
	admitted, err := json.Marshal(document.Object)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(admitted, into); err != nil {
		return err
	}
	if revenue, ok := into.(*v1alpha1.RevenuePipeline); ok {
		if _, err := RecountZone(revenue.Spec.Recount); err != nil {
			return err
		}
	}
	if pipeline, ok := into.(v1alpha1.Pipeline); ok {
		spec, _ := pipeline.Shared()
		return Check(&spec.Operations)
	}
	return nil
}
