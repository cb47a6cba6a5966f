package controllers

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"tidemark.dev/tidemark/api/v1alpha1"
)

func TestASuspendedPipelineRaisesNoAlert(t *testing.T) {
	p := &v1alpha1.RevenuePipeline{ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "p"}}
	p.Status.Conditions = []metav1.Condition{{Type: "Ready", Status: "True", Reason: "R"}, {Type: "WatermarkCurrent", Status: "False", Reason: "W"}}
	savepoint := func(namespace string, hours time.Duration, completed *metav1.Time) v1alpha1.Savepoint {
		return v1alpha1.Savepoint{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, CreationTimestamp: metav1.NewTime(time.Now().Add(-hours * time.Hour))},
			Spec:       v1alpha1.SavepointSpec{Pipeline: v1alpha1.PipelineReference{Kind: "K", Name: "p"}},
			Status:     v1alpha1.SavepointStatus{CompletedAt: completed},
		}
	}
	savepoints := []v1alpha1.Savepoint{savepoint("shop", 2, nil), savepoint("shop", 5, new(metav1.Now())), savepoint("other", 9, nil)}
	for suspend, want := range map[bool][]string{
		false: {"[shop K p Ready True R] 1", "[shop K p WatermarkCurrent False W] 1", "[shop K p] 2"},
		true:  {"[shop K p Ready True R] 1", "[shop K p] 0"},
	} {
		p.Spec.Suspend = suspend
		var got []string
		setGauges("K", p, savepoints, func(desc *prometheus.Desc, value float64, labels ...string) {
			if desc == savepointMetric {
				value = math.Round(value / time.Hour.Seconds())
			}
			got = append(got, fmt.Sprint(labels, value))
		})
		if !slices.Equal(got, want) {
			t.Errorf("suspended %t: got %q, want %q", suspend, got, want)
		}
	}
}
