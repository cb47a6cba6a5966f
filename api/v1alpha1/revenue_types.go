package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RevenuePipeline turns purchase events into revenue per window.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=tidemark,shortName=revenue
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name=Ready,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name=Reason,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name=Replicas,type=integer,JSONPath=`.status.replicas`
// +kubebuilder:printcolumn:name=Watermark Lag,type=string,JSONPath=`.status.watermarkLag`
// +kubebuilder:printcolumn:name=State,type=string,JSONPath=`.status.stateSize`
// +kubebuilder:printcolumn:name=Age,type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name=Records,type=integer,JSONPath=`.status.counters.records`,priority=1
// +kubebuilder:printcolumn:name=Invalid,type=integer,JSONPath=`.status.counters.invalid`,priority=1
// +kubebuilder:printcolumn:name=Message,type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,38}[a-z0-9])?$')",message="metadata.name must be at most 40 lower-case letters, digits and hyphens"
type RevenuePipeline struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// Spec is the desired state.
	Spec RevenuePipelineSpec `json:"spec"`
	// Status is what the operator last saw.
	// +kubebuilder:default={}
	// +optional
	Status PipelineStatus `json:"status,omitzero"`
}

// Shared returns the parts that every kind of pipeline has.
func (p *RevenuePipeline) Shared() (*PipelineSpec, *PipelineStatus) {
	return &p.Spec.PipelineSpec, &p.Status
}

// RevenuePipelineSpec is the desired state of a RevenuePipeline.
// +kubebuilder:validation:XValidation:rule="![self.watermark.maxAge, self.window.size, self.window.allowedLateness].all(d, d.matches('^(0|([0-9.]+(h|ms?|s))+)$')) || duration(self.watermark.maxAge) > duration(self.window.size) + duration(self.window.allowedLateness)",message="must exceed window.size plus window.allowedLateness, so that late money is too late rather than invalid",fieldPath=".watermark.maxAge"
// +kubebuilder:validation:XValidation:rule="self.state.reset > oldSelf.state.reset || duration(self.window.size) == duration(oldSelf.window.size)",message="cannot change for existing state; raise spec.state.reset in the same edit to start with new state",fieldPath=".window.size"
// +kubebuilder:validation:XValidation:rule="self.state.reset > oldSelf.state.reset || self.fields.eventID == oldSelf.fields.eventID",message="cannot change for existing state; raise spec.state.reset in the same edit to start with new state",fieldPath=".fields.eventID"
// +kubebuilder:validation:XValidation:rule="self.state.reset > oldSelf.state.reset || (has(self.fields.dimensions) ? self.fields.dimensions : {}) == (has(oldSelf.fields.dimensions) ? oldSelf.fields.dimensions : {})",message="cannot change for existing state; raise spec.state.reset in the same edit to start with new state",fieldPath=".fields.dimensions"
// +kubebuilder:validation:XValidation:rule="self.state.reset > oldSelf.state.reset || (has(self.deduplication.fingerprint) ? self.deduplication.fingerprint : []) == (has(oldSelf.deduplication.fingerprint) ? oldSelf.deduplication.fingerprint : [])",message="cannot change for existing state; raise spec.state.reset in the same edit to start with new state",fieldPath=".deduplication.fingerprint"
// +kubebuilder:validation:XValidation:rule="self.state.reset > oldSelf.state.reset || has(self.deduplication.fingerprint) || (self.fields.eventTime == oldSelf.fields.eventTime && self.fields.amount == oldSelf.fields.amount && self.fields.userID == oldSelf.fields.userID)",message="eventTime, amount and userID make the default fingerprint and cannot change for existing state; raise spec.state.reset in the same edit to start with new state",fieldPath=".fields"
// +kubebuilder:validation:XValidation:rule="self.state.reset > oldSelf.state.reset || (has(self.emitFrom) ? has(oldSelf.emitFrom) && self.emitFrom == oldSelf.emitFrom : !has(oldSelf.emitFrom))",message="cannot change for existing state; raise spec.state.reset in the same edit to start with new state",fieldPath=".emitFrom"
// +kubebuilder:validation:XValidation:rule="!has(self.sinks) || self.sinks.all(s, !has(s.redis))",message="redis is only for a TrendingPipeline",fieldPath=".sinks"
type RevenuePipelineSpec struct {
	PipelineSpec `json:",inline"`
	// Fields are paths into an event, such as properties.total, items[0].price or tags["a.b"].
	// +kubebuilder:default={}
	// +optional
	Fields RevenueFields `json:"fields,omitzero"`
	// Window says how events are grouped in time.
	// +kubebuilder:default={}
	// +optional
	Window Window `json:"window,omitzero"`
	// Deduplication says how retries are recognised.
	// +kubebuilder:default={}
	// +optional
	Deduplication Deduplication `json:"deduplication,omitzero"`
	// EmitFrom is the start of the first window to publish. Earlier events only warm up deduplication and count as filtered.
	// It is fixed for the life of the state.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}([.][0-9]{1,9})?(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])$`
	EmitFrom *metav1.Time `json:"emitFrom,omitempty"`
	// Recount says how FINAL windows are recounted. An edit restarts nothing.
	// +kubebuilder:default={}
	// +optional
	Recount RecountPolicy `json:"recount,omitzero"`
	// KeepRawInvalid puts the raw record in the invalid output. It may hold personal data.
	KeepRawInvalid bool `json:"keepRawInvalid,omitempty"`
}

// RevenueFields are paths into an event, such as properties.total.
type RevenueFields struct {
	// EventID identifies a purchase across retries. It is fixed for the life of the state.
	// +kubebuilder:default=event_id
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	EventID string `json:"eventID,omitempty"`
	// EventTime picks the window. It is an RFC 3339 or epoch time.
	// +kubebuilder:default=event_time
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	EventTime string `json:"eventTime,omitempty"`
	// Amount is a number or a decimal string, negative for a refund.
	// +kubebuilder:default=amount
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Amount string `json:"amount,omitempty"`
	// UserID only feeds the fingerprint, and an event may lack it.
	// +kubebuilder:default=user_id
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	UserID string `json:"userID,omitempty"`
	// ArrivalTime defaults to the Kafka record's timestamp.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	ArrivalTime string `json:"arrivalTime,omitempty"`
	// Dimensions maps a name in the results to a path. They are fixed for the life of the state.
	// +kubebuilder:validation:MaxProperties=16
	// +kubebuilder:validation:XValidation:rule="self.all(name, name.matches('^[A-Za-z_][-A-Za-z0-9_]{0,62}$'))",message="names must be at most 63 letters, digits, underscores and hyphens, and start with a letter or underscore"
	// +kubebuilder:validation:XValidation:rule="self.all(name, size(self[name]) >= 1 && size(self[name]) <= 256)",message="paths must be 1 to 256 characters"
	Dimensions map[string]string `json:"dimensions,omitempty"`
}

// Window says how events are grouped in time.
type Window struct {
	// Size is the length of a window. Windows are aligned to UTC. It is fixed for the life of the state.
	// +kubebuilder:default="1h"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$') && duration(self) >= duration('1s') && duration(self) <= duration('8760h')",message="must be whole milliseconds from 1s to 8760h, with the units h, m, s or ms (write 1d as 24h)"
	// +optional
	Size metav1.Duration `json:"size,omitzero"`
	// AllowedLateness is how long after its end a window takes corrections. Then it is FINAL.
	// +kubebuilder:default="24h"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$') && duration(self) <= duration('8760h')",message="must be whole milliseconds from 0s to 8760h, with the units h, m, s or ms (write 1d as 24h)"
	// +optional
	AllowedLateness metav1.Duration `json:"allowedLateness"`
	// MaxGroups is how many combinations of dimensions a window has rows for. Later ones are summed in one more row,
	// whose every dimension is "(other)", so the window's total stays exact.
	// +kubebuilder:default=100000
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=10000000
	MaxGroups int32 `json:"maxGroups,omitempty"`
}

// Deduplication says how retries are recognised.
type Deduplication struct {
	// Retention is how long an ID is remembered. Default: window.size plus window.allowedLateness, with which no
	// retry is counted twice. A shorter one saves state, and the condition RetriesCovered states its risk.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$') && duration(self) >= duration('1s') && duration(self) <= duration('87600h')",message="must be whole milliseconds from 1s to 87600h, with the units h, m, s or ms (write 1d as 24h)"
	Retention *metav1.Duration `json:"retention,omitempty"`
	// Fingerprint lists the paths that two copies of an event must agree on. Default: time, amount, user and dimensions.
	// It is fixed for the life of the state.
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=256
	Fingerprint []string `json:"fingerprint,omitempty"`
}

// RevenuePipelineList is a list of RevenuePipelines.
// +kubebuilder:object:root=true
type RevenuePipelineList struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []RevenuePipeline `json:"items"`
}
