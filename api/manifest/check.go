package manifest

import (
	"errors"
	"fmt"
	"time"

	"github.com/robfig/cron/v3"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/json"

	"tidemark.dev/tidemark/api/v1alpha1"
)

// Check applies the rules that a schema cannot express. The operator applies them too.
func Check(spec *v1alpha1.Operations) error {
	if _, err := Schedule(spec.Savepoints); err != nil {
		return err
	}
	if spec.PodTemplate == nil {
		return nil
	}
	unknown, err := json.UnmarshalStrict(spec.PodTemplate.Raw, new(corev1.PodTemplateSpec))
	if err == nil && len(unknown) > 0 {
		err = unknown[0]
	}
	if err != nil {
		return fmt.Errorf("spec.podTemplate: %w", err)
	}
	return nil
}

// Schedule parses a policy's schedule. It returns nil if there is none.
func Schedule(policy v1alpha1.SavepointPolicy) (cron.Schedule, error) {
	if policy.Schedule == v1alpha1.ScheduleNever {
		return nil, nil
	}
	schedule, err := cron.ParseStandard("TZ=UTC " + policy.Schedule)
	if err == nil && schedule.Next(time.Unix(0, 0)).IsZero() {
		err = errors.New("no date matches it")
	}
	if err != nil {
		return nil, fmt.Errorf("spec.savepoints.schedule: %w", err)
	}
	return schedule, nil
}
