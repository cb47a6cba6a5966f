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
)

// MaxBytes is the size of the largest file that is read.
const MaxBytes = 3 << 20

// pick returns the only document of some kinds.
func pick(source []byte, kinds ...string) (*unstructured.Unstructured, error) {
	all, err := documents(source)
	if err != nil {
		return nil, err
	}
	found, err := ofKinds(all, kinds)
	if err != nil {
		return nil, err
	} else if len(found) > 1 {
		return nil, fmt.Errorf("the manifest holds %d %ss; give a file with one", len(found), strings.Join(kinds, "s or "))
	}
	return found[0], nil
}

// ofKinds returns the documents of some kinds, of which there must be one.
func ofKinds(all []*unstructured.Unstructured, kinds []string) (found []*unstructured.Unstructured, _ error) {
	var others []string
	for _, document := range all {
		switch {
		case !slices.Contains(kinds, document.GetKind()):
			others = append(others, document.GetKind())
		case document.GetAPIVersion() != v1alpha1.GroupVersion.String():
			return nil, fmt.Errorf("apiVersion: must be %s, not %q", v1alpha1.GroupVersion, document.GetAPIVersion())
		case document.GetName() == "":
			return nil, errors.New("metadata.name: is required, as a string")
		default:
			found = append(found, document)
		}
	}
	switch kind := strings.Join(kinds, " or "); {
	case len(all) == 0:
		return nil, fmt.Errorf("kind: is missing; it must be %s", kind)
	case len(found) == 0:
		slices.Sort(others)
		return nil, fmt.Errorf("kind: must be %s, but the manifest holds only %s", kind, strings.Join(slices.Compact(others), ", "))
	}
	return found, nil
}

// documents returns those that have a kind, without their status. With an error, it returns those before it.
func documents(source []byte) (all []*unstructured.Unstructured, _ error) {
	if len(source) > MaxBytes {
		return nil, fmt.Errorf("the manifest is larger than %d MiB", MaxBytes>>20)
	}
	reader := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(source)))
	for number := 1; ; number++ {
		switch document, err := nextDocument(reader); {
		case errors.Is(err, io.EOF):
			return all, nil
		case err != nil && number == 1:
			return all, err
		case err != nil:
			return all, fmt.Errorf("document %d: %w", number, err)
		case document.GetKind() != "":
			delete(document.Object, "status")
			all = append(all, document)
		}
	}
}

func nextDocument(reader *utilyaml.YAMLReader) (*unstructured.Unstructured, error) {
	text, err := reader.Read()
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
