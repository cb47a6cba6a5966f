package advise

import (
	"time"

	"tidemark.dev/tidemark/api/v1alpha1"
)

// lagMargin is how far above the usual lag of the watermark a raised threshold lies.
const lagMargin = 15 * time.Minute

// Patch is a JSON merge patch of a RevenuePipeline.
type Patch struct {
	Spec struct {
		Watermark struct {
			OutOfOrderness Duration `json:"outOfOrderness"`
		} `json:"watermark"`
		Window struct {
			AllowedLateness Duration `json:"allowedLateness"`
		} `json:"window"`
		Deduplication *Deduplication `json:"deduplication,omitempty"`
		Thresholds    *Thresholds    `json:"thresholds,omitempty"`
	} `json:"spec"`
}

// Deduplication removes the retention if that is nil.
type Deduplication struct {
	Retention *Duration `json:"retention"`
}

// Thresholds keeps a longer outOfOrderness from looking like a stalled watermark.
type Thresholds struct {
	WatermarkLag Duration `json:"watermarkLag"`
}

func patch(spec *v1alpha1.RevenuePipelineSpec, c Choice) (p Patch) {
	p.Spec.Watermark.OutOfOrderness, p.Spec.Window.AllowedLateness = c.OutOfOrderness, c.AllowedLateness
	if !c.FullRetention {
		p.Spec.Deduplication = &Deduplication{&c.Retention}
	} else if spec.Deduplication.Retention != nil {
		p.Spec.Deduplication = &Deduplication{}
	}
	if lag := time.Duration(c.OnTimeAfter); lag+lagMargin/3 > spec.Thresholds.WatermarkLag.Duration && c.OutOfOrderness > Duration(spec.Watermark.OutOfOrderness.Duration) {
		p.Spec.Thresholds = &Thresholds{Duration((lag + lagMargin).Round(time.Minute))}
	}
	return p
}
