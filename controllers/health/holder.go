package health

import (
	"tidemark.dev/tidemark/controllers/fleet"
	"tidemark.dev/tidemark/controllers/plan"
)

// Holder says what holds the watermark, as the condition WatermarkCurrent does. Owners gives each task's pod.
func Holder(pods fleet.Fleet, owners []int) string {
	return Input{Pods: pods, Plan: plan.Plan{Record: &plan.Record{Owners: owners}}}.holder()
}
