package health

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Progress sets the conditions of a resource that is on its way.
func Progress(conditions *[]metav1.Condition, generation int64, now time.Time, reason, message string) {
	summarize(conditions, generation, now, verdict{reconciling, reason, message})
}

// Set sets one more condition.
func Set(conditions *[]metav1.Condition, generation int64, now time.Time, condition metav1.Condition) {
	set(conditions, generation, now, condition)
}
