// Package manifest reads a pipeline from YAML with the defaults and rules of its CRD, as the API server would.
package manifest

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/config/crd"
)

// MaxBytes is the size of the largest file that is read.
const MaxBytes = 3 << 20

// LoadAny returns the one pipeline among the documents of a YAML file, with its defaults applied.
func LoadAny(source []byte) (v1alpha1.Pipeline, error) {
	return load(source, false, v1alpha1.PipelineKinds)
}

// LoadAnyForFiles is LoadAny for a run on files, which needs no kafka, source, sinks or checkpoints.url.
func LoadAnyForFiles(source []byte) (v1alpha1.Pipeline, error) {
	return load(source, true, v1alpha1.PipelineKinds)
}

// Load is LoadAny for a RevenuePipeline alone.
func Load(source []byte) (*v1alpha1.RevenuePipeline, error) { return loadRevenue(source, false) }

// LoadForFiles is LoadAnyForFiles for a RevenuePipeline alone.
func LoadForFiles(source []byte) (*v1alpha1.RevenuePipeline, error) { return loadRevenue(source, true) }

func loadRevenue(source []byte, forFiles bool) (*v1alpha1.RevenuePipeline, error) {
	pipeline, err := load(source, forFiles, []v1alpha1.PipelineKind{v1alpha1.RevenueKind})
	revenue, _ := pipeline.(*v1alpha1.RevenuePipeline)
	return revenue, err
}

func load(source []byte, forFiles bool, kinds []v1alpha1.PipelineKind) (v1alpha1.Pipeline, error) {
	var names []string
	for _, kind := range kinds {
		names = append(names, kind.Name)
	}
	object, err := pick(source, names...)
	if err != nil {
		return nil, err
	}
	kind := kinds[slices.Index(names, (&unstructured.Unstructured{Object: object}).GetKind())]
	schema, err := parseSchema(crd.Pipeline(kind.Name))
	if err != nil {
		return nil, err
	}
	if forFiles {
		dropConnections(schema)
	}
	if err := admit(object, schema); err != nil {
		return nil, err
	}
	admitted, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	pipeline := kind.New()
	if err := json.Unmarshal(admitted, pipeline); err != nil {
		return nil, err
	}
	if revenue, ok := pipeline.(*v1alpha1.RevenuePipeline); ok {
		if _, err := RecountZone(revenue.Spec.Recount); err != nil {
			return nil, err
		}
	}
	spec, _ := pipeline.Shared()
	return pipeline, Check(&spec.Operations)
}

// pick returns the only document of some kinds.
func pick(source []byte, kinds ...string) (map[string]any, error) {
	if len(source) > MaxBytes {
		return nil, fmt.Errorf("the manifest is larger than %d MiB", MaxBytes>>20)
	}
	var found []*unstructured.Unstructured
	var others []string
	documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(source)))
	for number := 1; ; number++ {
		document, err := nextDocument(documents)
		if errors.Is(err, io.EOF) {
			break
		}
		switch {
		case err != nil && number == 1:
			return nil, err
		case err != nil:
			return nil, fmt.Errorf("document %d: %w", number, err)
		case slices.Contains(kinds, document.GetKind()):
			found = append(found, document)
		case document.GetKind() != "":
			others = append(others, document.GetKind())
		}
	}
	switch kind := strings.Join(kinds, " or "); {
	case len(found) > 1:
		return nil, fmt.Errorf("the manifest holds %d %ss; give a file with one", len(found), strings.Join(kinds, "s or "))
	case len(found) == 0 && len(others) == 0:
		return nil, fmt.Errorf("kind: is missing; it must be %s", kind)
	case len(found) == 0:
		slices.Sort(others)
		return nil, fmt.Errorf("kind: must be %s, but the manifest holds only %s", kind, strings.Join(slices.Compact(others), ", "))
	case found[0].GetAPIVersion() != v1alpha1.GroupVersion.String():
		return nil, fmt.Errorf("apiVersion: must be %s, not %q", v1alpha1.GroupVersion, found[0].GetAPIVersion())
	case found[0].GetName() == "":
		return nil, errors.New("metadata.name: is required, as a string")
	}
	delete(found[0].Object, "status")
	return found[0].Object, nil
}

func nextDocument(documents *utilyaml.YAMLReader) (*unstructured.Unstructured, error) {
	text, err := documents.Read()
	if err != nil {
		return nil, err
	}
	encoded, err := yaml.YAMLToJSONStrict(text)
	if err != nil {
		return nil, fmt.Errorf("not valid YAML: %s", strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " "))
	}
	document := new(unstructured.Unstructured)
	if json.Unmarshal(encoded, &document.Object) != nil {
		return nil, errors.New("not a manifest: expected a mapping with apiVersion, kind, metadata and spec")
	}
	return document, nil
}
