package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TrendingPipeline ranks the most frequent keys, such as hashtags, of a sliding window.
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=tidemark,shortName=trending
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
type TrendingPipeline struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ObjectMeta `json:"metadata,omitzero"`

	// Spec is the desired state.
	Spec TrendingPipelineSpec `json:"spec"`
	// Status is what the operator last saw.
	// +kubebuilder:default={}
	// +optional
	Status PipelineStatus `json:"status,omitzero"`
}

// Shared returns the parts that every kind of pipeline has.
func (p *TrendingPipeline) Shared() (*PipelineSpec, *PipelineStatus) {
	return &p.Spec.PipelineSpec, &p.Status
}

// TrendingPipelineSpec is the desired state of a TrendingPipeline.
// +kubebuilder:validation:XValidation:rule="![self.watermark.maxAge, self.window.slide].all(d, d.matches('^(0|([0-9.]+(h|ms?|s))+)$')) || duration(self.watermark.maxAge) > duration(self.window.slide)",message="must exceed window.slide, so that a late post is too late rather than invalid",fieldPath=".watermark.maxAge"
// +kubebuilder:validation:XValidation:rule="!has(self.archive)",message="is only for a RevenuePipeline, since only recounts read it",fieldPath=".archive"
// +kubebuilder:validation:XValidation:rule="!has(self.input.amount) && !has(self.input.currency)",message="takes no amount or currency, since posts hold no money",fieldPath=".input"
// +kubebuilder:validation:XValidation:rule="!has(self.sinks) || self.sinks.all(s, !has(s.postgres) || s.postgres.table != 'revenue')",message="postgres.table must name a table other than revenue, which is its default",fieldPath=".sinks"
// +kubebuilder:validation:XValidation:rule="!has(self.deduplication) || has(self.fields.eventID) || has(self.input.id)",message="needs an ID: set fields.eventID or input.id",fieldPath=".deduplication"
// +kubebuilder:validation:XValidation:rule="self.state.reset > oldSelf.state.reset || (duration(self.window.size) == duration(oldSelf.window.size) && duration(self.window.slide) == duration(oldSelf.window.slide))",message="cannot change for existing state; raise spec.state.reset in the same edit to start with new state",fieldPath=".window"
// +kubebuilder:validation:XValidation:rule="self.state.reset > oldSelf.state.reset || (has(self.fields.eventID) ? self.fields.eventID : \"\") == (has(oldSelf.fields.eventID) ? oldSelf.fields.eventID : \"\")",message="cannot change for existing state; raise spec.state.reset in the same edit to start with new state",fieldPath=".fields.eventID"
// +kubebuilder:validation:XValidation:rule="self.state.reset > oldSelf.state.reset || self.fields.key == oldSelf.fields.key",message="cannot change for existing state; raise spec.state.reset in the same edit to start with new state",fieldPath=".fields.key"
// +kubebuilder:validation:XValidation:rule="self.state.reset > oldSelf.state.reset || self.keys == oldSelf.keys",message="cannot change for existing state; raise spec.state.reset in the same edit to start with new state",fieldPath=".keys"
type TrendingPipelineSpec struct {
	PipelineSpec `json:",inline"`
	// Fields are paths into a post, such as entities.hashtags.
	// +kubebuilder:default={}
	// +optional
	Fields TrendingFields `json:"fields,omitzero"`
	// Keys says which spellings are the same key. It is fixed for the life of the state.
	// +kubebuilder:default={}
	// +optional
	Keys KeySpelling `json:"keys,omitzero"`
	// Window says which posts a list covers. It is fixed for the life of the state.
	// +kubebuilder:default={}
	// +optional
	Window SlidingWindow `json:"window,omitzero"`
	// Top is the length of a list.
	// +kubebuilder:default=10
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=500
	Top int32 `json:"top,omitempty"`
	// Deduplication tunes how retries are recognised, for posts that have an ID.
	Deduplication *PostDeduplication `json:"deduplication,omitempty"`
	// KeepRawInvalid puts the raw record in the invalid output. It may hold personal data.
	KeepRawInvalid bool `json:"keepRawInvalid,omitempty"`
}

// TrendingFields are paths into a post, such as entities.hashtags.
type TrendingFields struct {
	// Key holds one key or a list of keys. A post without any is filtered. It is fixed for the life of the state.
	// +kubebuilder:default=hashtags
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	Key string `json:"key,omitempty"`
	// EventID turns deduplication on: only the first post with an ID counts. It is fixed for the life of the state.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	EventID string `json:"eventID,omitempty"`
	// EventTime picks the windows. It is an RFC 3339 or epoch time.
	// +kubebuilder:default=event_time
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	EventTime string `json:"eventTime,omitempty"`
	// ArrivalTime defaults to the Kafka record's timestamp.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	ArrivalTime string `json:"arrivalTime,omitempty"`
}

// Normalization is a Unicode normalization form, or None.
// +kubebuilder:validation:Enum=None;NFC;NFKC
type Normalization string

// The normalization forms.
const (
	NormalizationNone Normalization = "None"
	NormalizationNFC  Normalization = "NFC"
	NormalizationNFKC Normalization = "NFKC"
)

// KeySpelling says which spellings are the same key.
type KeySpelling struct {
	// FoldCase makes GoLang and golang one key, which lists spell in lower case.
	// +kubebuilder:default=false
	FoldCase bool `json:"foldCase,omitempty"`
	// Normalization NFC joins the composed and decomposed spellings of a letter. NFKC also joins variants such as
	// full-width letters with the plain ones.
	// +kubebuilder:default=None
	Normalization Normalization `json:"normalization,omitempty"`
}

// SlidingWindow says which posts a list covers.
// +kubebuilder:validation:XValidation:rule="!has(self.size) || !has(self.slide) || ![self.size, self.slide].all(d, d.matches('^([0-9]+[hms])+$')) || duration(self.slide) < duration('1s') || (duration(self.size).getSeconds() % duration(self.slide).getSeconds() == 0 && duration(self.size).getSeconds() <= 1440 * duration(self.slide).getSeconds())",message="must be 1 to 1440 times the slide",fieldPath=".size"
type SlidingWindow struct {
	// Size is the length of a window: from 1 to 1440 slides.
	// +kubebuilder:default="1h"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+[hms])+$') && duration(self) >= duration('1s') && duration(self) <= duration('8760h')",message="must be from 1s to 8760h, in whole numbers of h, m or s (write 1d as 24h)"
	// +optional
	Size metav1.Duration `json:"size,omitzero"`
	// Slide is the time from one window's end to the next. The ends are aligned to UTC.
	// +kubebuilder:default="1m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+[hms])+$') && duration(self) >= duration('1s') && duration(self) <= duration('8760h')",message="must be from 1s to 8760h, in whole numbers of h, m or s (write 1d as 24h)"
	// +optional
	Slide metav1.Duration `json:"slide,omitzero"`
}

// PostDeduplication tunes how retries are recognised.
type PostDeduplication struct {
	// Retention is how long an ID is remembered after the watermark has passed its post. It is at least, and by
	// default, window.slide: then no retry counts twice, and one that comes later is too late. Raise it if a retry
	// has a later event time than its first copy.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$') && duration(self) >= duration('1s') && duration(self) <= duration('87600h')",message="must be whole milliseconds from 1s to 87600h, with the units h, m, s or ms (write 1d as 24h)"
	Retention metav1.Duration `json:"retention"`
}

// RedisSink keeps the newest list in a sorted set, and each side output in a stream, such as KEY:too-late.
type RedisSink struct {
	// Connection holds a URL such as redis://USER:PASSWORD@HOST:6379/0, or rediss://... for TLS.
	Connection SecretKey `json:"connection"`
	// TLS turns TLS on whatever the URL says, with certificates of its own.
	TLS *KafkaTLS `json:"tls,omitempty"`
	// Key names the sorted set. The sink's other keys start with it and a colon.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=200
	Key string `json:"key"`
	// MaxSideRows is how many of a side output's newest rows its stream keeps.
	// +kubebuilder:default=10000
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=1000000
	MaxSideRows int32 `json:"maxSideRows,omitempty"`
}

// TrendingPipelineList is a list of TrendingPipelines.
// +kubebuilder:object:root=true
type TrendingPipelineList struct {
	metav1.TypeMeta `json:",inline"`
	// +optional
	metav1.ListMeta `json:"metadata,omitzero"`

	Items []TrendingPipeline `json:"items"`
}
