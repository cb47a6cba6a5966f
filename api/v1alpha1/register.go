// Package v1alpha1 holds the tidemark.dev/v1alpha1 API. Its markers are the only place where defaults and
// validation are written: the API server and the command line both apply the CRDs generated from them.
//
// +kubebuilder:object:generate=true
// +groupName=tidemark.dev
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

//go:generate go tool controller-gen object crd paths=. output:crd:dir=../../config/crd
//go:generate go tool controller-gen crd paths=. output:crd:dir=../../charts/tidemark/files

// GroupVersion names this API.
var GroupVersion = schema.GroupVersion{Group: "tidemark.dev", Version: "v1alpha1"}

// AddToScheme registers this API's kinds.
func AddToScheme(scheme *runtime.Scheme) error {
	for _, kind := range PipelineKinds {
		scheme.AddKnownTypes(GroupVersion, kind.New(), kind.NewList())
	}
	scheme.AddKnownTypes(GroupVersion, &Savepoint{}, &SavepointList{})
	scheme.AddKnownTypes(GroupVersion, &LedgerReconciliation{}, &LedgerReconciliationList{})
	scheme.AddKnownTypes(GroupVersion, &RevenueRecount{}, &RevenueRecountList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
