package health

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Settle sets the conditions of a resource that is not Reconciling: it is Ready unless it has failed.
func Settle(conditions *[]metav1.Condition, generation int64, now time.Time, failed bool, reason, message string) {
	v := verdict{current, reason, message}
	if failed {
		v.state = stalled
	}
	summarize(conditions, generation, now, v)
}

// Progress sets the conditions of a resource that is on its way.
func Progress(conditions *[]metav1.Condition, generation int64, now time.Time, reason, message string) {
	summarize(conditions, generation, now, verdict{reconciling, reason, message})
}
