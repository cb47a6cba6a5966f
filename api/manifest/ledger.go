package manifest

import (
	"bufio"
	"bytes"

	"k8s.io/apimachinery/pkg/util/json"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/config/crd"
)

// HoldsLedger reports whether a YAML file has a LedgerReconciliation among its documents.
func HoldsLedger(source []byte) bool {
	for documents := utilyaml.NewYAMLReader(bufio.NewReader(bytes.NewReader(source))); ; {
		if document, err := nextDocument(documents); err != nil {
			return false
		} else if document.GetKind() == v1alpha1.LedgerKind {
			return true
		}
	}
}

// LoadLedger returns the one LedgerReconciliation in a YAML file, with its defaults applied. For a run on files
// it needs no URLs.
func LoadLedger(source []byte, forFiles bool) (*v1alpha1.LedgerReconciliation, error) {
	object, err := pick(source, v1alpha1.LedgerKind)
	if err != nil {
		return nil, err
	}
	schema, err := parseSchema(crd.LedgerReconciliation)
	if err != nil {
		return nil, err
	}
	if spec := schema.Properties["spec"]; forFiles {
		spec.ValueValidation.Required = nil
		for _, name := range []string{"left", "right"} {
			side := spec.Properties[name]
			side.ValueValidation.Required, side.XValidations, side.Default.Object = nil, nil, map[string]any{}
			spec.Properties[name] = side
		}
	}
	if err := admit(object, schema); err != nil {
		return nil, err
	}
	admitted, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	ledger := new(v1alpha1.LedgerReconciliation)
	return ledger, json.Unmarshal(admitted, ledger)
}
