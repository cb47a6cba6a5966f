package revenue

import (
	"encoding/binary"
	"strings"
	"testing"
	"time"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/runtime/engine"
)

func TestAWindowThatOneSinkHasAsFinalIsNotReopenedByMoreLateness(t *testing.T) {
	pipeline, err := manifest.LoadForFiles([]byte("{apiVersion: tidemark.dev/v1alpha1, kind: RevenuePipeline, metadata: {name: shop}, spec: {window: {allowedLateness: 48h}}}"))
	if err != nil {
		t.Fatal(err)
	}
	rules, err := New(&pipeline.Spec)
	if err != nil {
		t.Fatal(err)
	}
	const hour = int64(time.Hour / time.Millisecond)
	start := time.Date(2026, 9, 24, 10, 0, 0, 0, time.UTC).UnixMilli()
	merger, err := rules.OpenMerger(engine.Origin{Generation: 2, ClosedThrough: start, FinalThrough: start + hour}, nil, engine.Disk{})
	if err != nil {
		t.Fatal(err)
	}
	var out engine.Output
	payload := binary.BigEndian.AppendUint64(sum{count: 1}.append([]byte{kindSum}), uint64(start))
	if err := merger.Apply([]engine.Record{{Payload: payload}}, &out); err != nil {
		t.Fatal(err)
	}
	if err := merger.Advance(engine.Progress{Watermark: start + 25*hour}, &out); err != nil {
		t.Fatal(err)
	}
	if len(out.Rows) == 0 || !strings.Contains(string(out.Rows[0].Value), Final) {
		t.Errorf("want the window as FINAL, got %+v", out.Rows)
	}
}
