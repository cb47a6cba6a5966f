package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// SavepointKind is the kind of a Savepoint.
const SavepointKind = "Savepoint"

// Savepoint is a self-contained copy of a pipeline's state. Creating the resource takes it, once.
// Deleting the resource leaves the files in the store; spec.ttl removes both.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=tidemark
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Pipeline,type=string,JSONPath=`.spec.pipeline.name`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Size,type=string,JSONPath=`.status.size`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=URL,type=string,JSONPath=`.status.url`,priority=1
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 128",message="metadata.name must be at most 128 characters"
type Savepoint struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// Spec names the pipeline.
	Spec SavepointSpec `json:"spec"`
	// Status says where the savepoint is.
	// +kubebuilder:default={}
	// +optional
	Status SavepointStatus `json:"status,omitzero"`
}

// SavepointSpec asks for a savepoint.
type SavepointSpec struct {
	// Pipeline is the pipeline to save, in the same namespace.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot change; create another Savepoint"
	Pipeline PipelineReference `json:"pipeline"`
	// TTL is how long after its completion the savepoint's files and this resource are deleted. Default: never.
	// Set it to 0s to delete them now.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$') && duration(self) <= duration('87600h')",message="must be whole milliseconds from 0s to 87600h, with the units h, m, s or ms (write 1d as 24h)"
	TTL *metav1.Duration `json:"ttl,omitempty"`
}

// PipelineReference names a pipeline.
type PipelineReference struct {
	// Kind is the pipeline's kind.
	// +kubebuilder:default=RevenuePipeline
	// +kubebuilder:validation:Enum=RevenuePipeline;TrendingPipeline;FraudPipeline
	Kind string `json:"kind,omitempty"`
	// Name is the pipeline's name.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=40
	Name string `json:"name"`
}

// SavepointStatus is what the operator last saw of a savepoint.
type SavepointStatus struct {
	// ObservedGeneration is the metadata.generation that this status describes.
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions are Ready, Reconciling and Stalled as kstatus reads them.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// URL is where the savepoint is. It serves as spec.restore.url in any namespace or cluster.
	URL string `json:"url,omitempty"`
	// Size is that of its files.
	Size *resource.Quantity `json:"size,omitempty"`
	// CompletedAt is when the operator saw it complete.
	CompletedAt *metav1.Time `json:"completedAt,omitempty"`
}

// SavepointList is a list of Savepoints.
// +kubebuilder:object:root=true
type SavepointList struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []Savepoint `json:"items"`
}
