package manifest

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"tidemark.dev/tidemark/api/v1alpha1"
)

const redisSink = "sinks: [{redis: {connection: {name: redis, key: url}, key: tags}}]"

func loadAs(t *testing.T, kind, fields string) (v1alpha1.Pipeline, error) {
	return LoadAny(bytes.Replace(with(t, "{"+fields+"}"), []byte("RevenuePipeline"), []byte(kind), 1))
}

func TestTrendingDefaults(t *testing.T) {
	pipeline, err := loadAs(t, "TrendingPipeline", redisSink)
	if err != nil {
		t.Fatal(err)
	}
	spec := pipeline.(*v1alpha1.TrendingPipeline).Spec
	if spec.Window.Size.Duration != time.Hour || spec.Window.Slide.Duration != time.Minute || spec.Top != 10 || spec.Sinks[0].Redis.MaxSideRows != 10_000 {
		t.Errorf("the spec is %+v", spec)
	}
}

func TestTrendingMistakesAreRefused(t *testing.T) {
	for fields, want := range map[string]string{
		"window: {size: 90s}":            "spec.window.size: must be 1 to 1440 times the slide",
		"window: {size: 30s}":            "spec.window.size: must be 1 to 1440 times the slide",
		"window: {size: 24h1m}":          "spec.window.size: must be 1 to 1440 times the slide",
		"window: {slide: 0s}":            "spec.window.slide: must be from 1s",
		"window: {slide: 1500ms}":        "spec.window.slide: must be from 1s",
		"window: {size: 1d}":             "spec.window.size: must be from 1s",
		"archive: {}":                    "spec.archive: is only for a RevenuePipeline",
		"watermark: {maxAge: 1m}":        "spec.watermark.maxAge: must exceed window.slide",
		"top: 0":                         "spec.top",
		"top: 501":                       "spec.top",
		"keys: {normalization: NFD}":     "spec.keys.normalization",
		"deduplication: {retention: 1h}": "spec.deduplication: needs an ID",
		"input: {currency: {code: USD}}": "spec.input: takes no amount or currency",
		"sinks: [{postgres: {connection: {name: a, key: b}}}]": "must name a table other than revenue",
	} {
		if _, err := loadAs(t, "TrendingPipeline", fields); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", fields, err, want)
		}
	}
	if _, err := LoadAny(with(t, "{"+redisSink+"}")); err == nil || !strings.Contains(err.Error(), "redis is only for a TrendingPipeline") {
		t.Errorf("a RevenuePipeline with a Redis sink gives %v", err)
	}
}

func TestTrendingEditsThatNeedNewState(t *testing.T) {
	expectResets(t, "TrendingPipeline", []string{"window: {size: 2h}", "window: {slide: 30s}", "fields: {key: k}", "fields: {eventID: id}", "keys: {foldCase: true}"},
		"top: 20, window: {size: 60m}, keys: {foldCase: false}, fields: {eventTime: at}")
}

// expectResets checks that each of some edits needs a reset, and that a harmless one does not.
func expectResets(t *testing.T, kind string, edits []string, harmless string) {
	edit := editor(t, kind)
	for _, fields := range edits {
		if err := edit("", fields); err == nil || !strings.Contains(err.Error(), "raise spec.state.reset") {
			t.Errorf("%s: got %v", fields, err)
		}
		if err := edit("", fields+", state: {reset: 1}"); err != nil {
			t.Errorf("%s with a reset: %v", fields, err)
		}
	}
	if err := edit("", harmless); err != nil {
		t.Error(err)
	}
}
