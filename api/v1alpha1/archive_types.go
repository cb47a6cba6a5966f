package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Archive is a copy of the source's raw records, beside the checkpoints. It holds whatever personal data they do.
type Archive struct {
	// Retention is how long after its Kafka timestamp a record is kept.
	// +kubebuilder:default="2160h"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$') && duration(self) >= duration('1m') && duration(self) <= duration('876000h')",message="must be whole milliseconds from 1m to 876000h, with the units h, m, s or ms (write 1d as 24h)"
	// +optional
	Retention metav1.Duration `json:"retention,omitzero"`
	// Interval is the longest time between two objects of a partition that has new records.
	// +kubebuilder:default="5m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^(0|([0-9]+([.][0-9]{1,3})?[hms]|[0-9]+ms)+)$') && duration(self) >= duration('100ms') && duration(self) <= duration('1h')",message="must be whole milliseconds from 100ms to 1h, with the units h, m, s or ms (write 1d as 24h)"
	// +optional
	Interval metav1.Duration `json:"interval,omitzero"`
}
