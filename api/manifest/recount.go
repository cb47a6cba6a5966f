package manifest

import (
	"fmt"
	"time"

	"tidemark.dev/tidemark/api/v1alpha1"
)

// RecountZone returns the time zone of a policy's schedule, or nil if there is no schedule.
func RecountZone(policy v1alpha1.RecountPolicy) (*time.Location, error) {
	if policy.Schedule == nil {
		return nil, nil
	}
	zone, err := time.LoadLocation(policy.Schedule.TimeZone)
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("spec.recount.schedule.timeZone: %q is not a zone such as Europe/London or UTC", policy.Schedule.TimeZone)
	}
	return zone, nil
}
