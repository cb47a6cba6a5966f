package v1alpha1

// Metrics adds to what workers show to Prometheus. An edit applies at once and changes no result.
type Metrics struct {
	// ArrivalDelayBy is the path of a field, such as context.app.version, by whose values the arrival delay is also
	// given. Each worker keeps 32 values apart. They become labels, so choose no personal data.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=256
	ArrivalDelayBy string `json:"arrivalDelayBy,omitempty"`
}
