package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// FraudPipeline approves or declines each card swipe, by whether the card could have travelled there.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=tidemark,shortName=fraud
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
type FraudPipeline struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// Spec is the desired state.
	Spec FraudPipelineSpec `json:"spec"`
	// Status is what the operator last saw.
	// +kubebuilder:default={}
	// +optional
	Status PipelineStatus `json:"status,omitzero"`
}

// Shared returns the parts that every kind of pipeline has.
func (p *FraudPipeline) Shared() (*PipelineSpec, *PipelineStatus) {
	return &p.Spec.PipelineSpec, &p.Status
}

// FraudPipelineSpec is the desired state of a FraudPipeline.
// +kubebuilder:validation:XValidation:rule="![self.watermark.maxAge, self.allowedLateness].all(d, d.matches('^(0|([0-9.]+(h|ms?|s))+)$')) || duration(self.watermark.maxAge) > duration(self.allowedLateness)",message="must exceed allowedLateness, so that a late swipe is too late rather than invalid",fieldPath=".watermark.maxAge"
// +kubebuilder:validation:XValidation:rule="!has(self.archive)",message="is only for a RevenuePipeline, since only recounts read it",fieldPath=".archive"
// +kubebuilder:validation:XValidation:rule="!has(self.input.amount) && !has(self.input.currency)",message="takes no amount or currency, since only places and times are judged",fieldPath=".input"
// +kubebuilder:validation:XValidation:rule="!has(self.sinks) || self.sinks.all(s, !has(s.redis))",message="redis is only for a TrendingPipeline",fieldPath=".sinks"
// +kubebuilder:validation:XValidation:rule="!has(self.sinks) || self.sinks.all(s, !has(s.postgres) || s.postgres.table != 'revenue')",message="postgres.table must name a table other than revenue, which is its default",fieldPath=".sinks"
// +kubebuilder:validation:XValidation:rule="!has(self.sinks) || self.sinks.all(s, !has(s.postgres) || s.postgres.mode == 'Upsert')",message="postgres.mode must be left out, since a decision is never revised",fieldPath=".sinks"
// +kubebuilder:validation:XValidation:rule="self.state.reset > oldSelf.state.reset || self.fields.eventID == oldSelf.fields.eventID",message="cannot change for existing state; raise spec.state.reset in the same edit to start with new state",fieldPath=".fields.eventID"
// +kubebuilder:validation:XValidation:rule="self.state.reset > oldSelf.state.reset || self.fields.cardID == oldSelf.fields.cardID",message="cannot change for existing state; raise spec.state.reset in the same edit to start with new state",fieldPath=".fields.cardID"
type FraudPipelineSpec struct {
	PipelineSpec `json:",inline"`
	// Fields are paths into a swipe, such as terminal.location.lat.
	// +kubebuilder:default={}
	// +optional
	Fields FraudFields `json:"fields,omitzero"`
	// ImpossibleTravel says which swipes to decline. An edit applies to those that have no decision yet.
	// +kubebuilder:default={}
	// +optional
	ImpossibleTravel ImpossibleTravel `json:"impossibleTravel,omitzero"`
	// AllowedLateness is how far a swipe may be behind the watermark and still get a decision. An older one goes to
	// the too-late output. Transaction IDs are remembered for as long.
	// +kubebuilder:default="24h"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$') && duration(self) <= duration('8760h')",message="must be whole milliseconds from 0s to 8760h, with the units h, m, s or ms (write 1d as 24h)"
	// +optional
	AllowedLateness metav1.Duration `json:"allowedLateness"`
	// CorrelationHeaders names the Kafka headers that a swipe passes on to its decision or side output. Case is
	// ignored, and * stands for any text. A header that would take them past 16 KiB is left out.
	// +kubebuilder:default={"*correlation*","*request*id*","*reply*","trace*","*trace*id","b3","x-b3-*"}
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MinLength=1
	// +kubebuilder:validation:items:MaxLength=256
	// +listType=set
	CorrelationHeaders []string `json:"correlationHeaders,omitempty"`
	// KeepRawInvalid puts the raw record in the invalid output. It may hold personal data.
	KeepRawInvalid bool `json:"keepRawInvalid,omitempty"`
}

// FraudFields are paths into a swipe, such as terminal.location.lat.
type FraudFields struct {
	// EventID is the transaction's ID, which a retry repeats. It is fixed for the life of the state.
	// +kubebuilder:default=transaction_id
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	EventID string `json:"eventID,omitempty"`
	// CardID stands for the card. Outputs repeat it, so use a token, not the card's number. It is fixed for the life
	// of the state.
	// +kubebuilder:default=card_id
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	CardID string `json:"cardID,omitempty"`
	// EventTime is when the card was swiped, as an RFC 3339 or epoch time.
	// +kubebuilder:default=timestamp
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	EventTime string `json:"eventTime,omitempty"`
	// ArrivalTime defaults to the Kafka record's timestamp.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	ArrivalTime string `json:"arrivalTime,omitempty"`
	// Latitude is in degrees north, from -90 to 90.
	// +kubebuilder:default=lat
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Latitude string `json:"latitude,omitempty"`
	// Longitude is in degrees east, from -180 to 180.
	// +kubebuilder:default=lon
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Longitude string `json:"longitude,omitempty"`
}

// ImpossibleTravel says which swipes to decline.
type ImpossibleTravel struct {
	// MaxSpeedMPH is the fastest that a card can travel, along a great circle. A lower speed keeps places for longer.
	// +kubebuilder:default=600
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=100000
	MaxSpeedMPH int32 `json:"maxSpeedMPH,omitempty"`
	// MinDistanceMiles is the shortest hop that counts as travel. A shorter one is location noise, however quick.
	// +kubebuilder:default=50
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=12000
	// +optional
	MinDistanceMiles int32 `json:"minDistanceMiles"`
}

// FraudPipelineList is a list of FraudPipelines.
// +kubebuilder:object:root=true
type FraudPipelineList struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []FraudPipeline `json:"items"`
}
