package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RecountKind is the kind of a RevenueRecount.
const RecountKind = "RevenueRecount"

// ConditionAwaitingApproval is True while a recount holds back corrections.
const ConditionAwaitingApproval = "AwaitingApproval"

// RevenueRecount computes a pipeline's FINAL windows again from the raw records, and corrects those that differ.
// It runs once for each edit of its spec. Deleting it undoes nothing.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=tidemark,shortName=recount
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name=Pipeline,type=string,JSONPath=`.spec.pipeline.name`
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Difference,type=string,JSONPath=`.status.summary.difference.amount`
// +kubebuilder:printcolumn:name=Corrected,type=integer,JSONPath=`.status.summary.corrected`
// +kubebuilder:printcolumn:name=Waiting,type=integer,JSONPath=`.status.summary.waiting`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,49}[a-z0-9])?$')",message="metadata.name must be at most 51 lower-case letters, digits and hyphens"
type RevenueRecount struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// Spec says what to recount, and what is approved.
	Spec RevenueRecountSpec `json:"spec"`
	// Status is the outcome of the last run.
	// +kubebuilder:default={}
	// +optional
	Status RecountStatus `json:"status,omitzero"`
}

// RevenueRecountSpec asks for a recount.
// +kubebuilder:validation:XValidation:rule="self.from < self.to",message="must be later than spec.from",fieldPath=".to"
type RevenueRecountSpec struct {
	// Pipeline is the RevenuePipeline to recount, in the same namespace.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="cannot change; create another RevenueRecount"
	Pipeline RecountedPipeline `json:"pipeline"`
	// From is the event time at or after which the first window starts.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	From metav1.Time `json:"from"`
	// To is the event time before which the last window starts. Windows that are not yet FINAL are left out.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	To metav1.Time `json:"to"`

	Amendments `json:",inline"`

	// Approve is the status.summary.digest of the corrections to publish. If the difference has changed since, they wait on.
	// +kubebuilder:validation:Pattern=`^sha256:[0-9a-f]{64}$`
	Approve string `json:"approve,omitempty"`
}

// RecountedPipeline names a RevenuePipeline.
type RecountedPipeline struct {
	// Name is the pipeline's name.
	// +kubebuilder:validation:MaxLength=40
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`
}

// RecountStatus is the outcome of a recount's last run.
type RecountStatus struct {
	// ObservedGeneration is the metadata.generation that this status describes.
	// +kubebuilder:default=-1
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`
	// Conditions are Ready, Reconciling and Stalled as kstatus reads them, and AwaitingApproval.
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
	// CompletedAt is when the run for the present spec gave its summary, or refused.
	CompletedAt *metav1.Time `json:"completedAt,omitempty"`
	// Summary is what the last run that succeeded found.
	Summary *RecountSummary `json:"summary,omitempty"`
}

// RevenueRecountList is a list of RevenueRecounts.
// +kubebuilder:object:root=true
type RevenueRecountList struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []RevenueRecount `json:"items"`
}
