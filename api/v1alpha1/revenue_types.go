// Package v1alpha1 holds the tidemark.dev/v1alpha1 API.
package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// RevenuePipeline turns purchase events into revenue per window.
type RevenuePipeline struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitzero"`

	Spec RevenuePipelineSpec `json:"spec"`
}

// RevenuePipelineSpec is the desired state of a RevenuePipeline.
type RevenuePipelineSpec struct {
	PipelineSpec  `json:",inline"`
	Fields        RevenueFields `json:"fields,omitzero"`
	Window        Window        `json:"window,omitzero"`
	Deduplication Deduplication `json:"deduplication,omitzero"`
	// EmitFrom is the start of the first window to publish. Earlier events only warm up deduplication and count as filtered.
	EmitFrom *metav1.Time `json:"emitFrom,omitempty"`
	// KeepRawInvalid puts the raw record in the invalid output. It may hold personal data.
	KeepRawInvalid bool `json:"keepRawInvalid,omitempty"`
}

// RevenueFields are paths into an event, such as properties.total.
type RevenueFields struct {
	// EventID defaults to event_id.
	EventID string `json:"eventID,omitempty"`
	// EventTime defaults to event_time.
	EventTime string `json:"eventTime,omitempty"`
	// Amount defaults to amount.
	Amount string `json:"amount,omitempty"`
	// UserID defaults to user_id. It only feeds the fingerprint, and an event may lack it.
	UserID string `json:"userID,omitempty"`
	// ArrivalTime defaults to the Kafka record's timestamp.
	ArrivalTime string `json:"arrivalTime,omitempty"`
	// Dimensions maps a name in the results to a path. At most 16.
	Dimensions map[string]string `json:"dimensions,omitempty"`
}

// Window says how events are grouped in time.
type Window struct {
	// Size defaults to 1h.
	Size metav1.Duration `json:"size,omitzero"`
	// AllowedLateness defaults to 24h.
	AllowedLateness metav1.Duration `json:"allowedLateness,omitzero"`
}

// Deduplication says how retries are recognised.
type Deduplication struct {
	// Retention defaults to window.size plus window.allowedLateness.
	Retention *metav1.Duration `json:"retention,omitempty"`
	// Fingerprint lists the paths that two copies of an event must agree on. Default: time, amount, user and dimensions.
	Fingerprint []string `json:"fingerprint,omitempty"`
}
