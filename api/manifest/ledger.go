package manifest

import (
	"slices"

	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"tidemark.dev/tidemark/api/v1alpha1"
)

// HoldsLedger reports whether a YAML file has a LedgerReconciliation among the documents before its first fault.
func HoldsLedger(source []byte) bool {
	all, _ := documents(source)
	return slices.ContainsFunc(all, func(document *unstructured.Unstructured) bool { return document.GetKind() == v1alpha1.LedgerKind })
}

// LoadLedger returns the one LedgerReconciliation in a YAML file, with its defaults applied. For a run on files
// it needs no URLs.
func LoadLedger(source []byte, forFiles bool) (*v1alpha1.LedgerReconciliation, error) {
	document, err := pick(source, v1alpha1.LedgerKind)
	if err != nil {
		return nil, err
	}
	ledger := new(v1alpha1.LedgerReconciliation)
	relax := keepSchema
	if forFiles {
		relax = dropURLs
	}
	if err := decode(document, relax, ledger); err != nil {
		return nil, err
	}
	return ledger, nil
}

// dropURLs makes optional what a ledger's files and an output directory stand in for.
func dropURLs(schema *structural.Structural) {
	spec := schema.Properties["spec"]
	spec.ValueValidation.Required = nil
	for _, name := range []string{"left", "right"} {
		side := spec.Properties[name]
		side.ValueValidation.Required, side.XValidations, side.Default.Object = nil, nil, map[string]any{}
		spec.Properties[name] = side
	}
}
