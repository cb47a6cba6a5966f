package census

import (
	"bytes"
	"fmt"
	"math"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/revenue"
)

const now = 1_790_244_900_000

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newParser(t testing.TB) engine.Parser {
	pipeline, err := manifest.LoadForFiles([]byte("{apiVersion: tidemark.dev/v1alpha1, kind: RevenuePipeline, metadata: {name: p}, spec: {}}"))
	must(t, err)
	rules, err := revenue.New(&pipeline.Spec)
	must(t, err)
	parser, err := rules.NewParser(decode.JSONFormat)
	must(t, err)
	return parser
}

func purchase(delay int64, rest string) *decode.Record {
	r := new(decode.Record)
	r.Timestamp, r.Value = now, fmt.Appendf(nil, `{"event_id":"a","event_time":%d,%s}`, now-delay, rest)
	return r
}

func field(path string) *v1alpha1.PipelineSpec {
	return &v1alpha1.PipelineSpec{Metrics: v1alpha1.Metrics{ArrivalDelayBy: path}}
}

func distribution(delays ...int64) Distribution {
	var h Histogram
	for _, delay := range delays {
		h.Add(delay, 1)
	}
	return h.Read()
}

func TestBucketsIncludeTheirBounds(t *testing.T) {
	for i, bound := range Bounds {
		if d := distribution(bound, bound+1); d.Counts[i] != 1 || d.Counts[i+1] != 1 || d.Millis != 2*bound+1 {
			t.Errorf("%d and one more give %+v", bound, d)
		}
	}
	if d := distribution(-5, math.MaxInt64); d.Counts[0] != 1 || d.Counts[len(Bounds)] != 1 {
		t.Errorf("the extremes give %+v", d)
	}
}

func TestCountingChangesNoPayload(t *testing.T) {
	var c Census
	must(t, c.SplitBy(field("app.version")))
	plain, counting := newParser(t), c.Parser(newParser(t), decode.JSONFormat)
	for _, record := range []*decode.Record{
		purchase(second, `"amount":1,"app":{"version":"1.0"}`),
		purchase(hour, `"amount":1,"app":{"version":2}`),
		purchase(-minute, `"amount":1`),
		// The pipeline would refuse this record if it were asked for the version.
		purchase(minute, `"amount":1,"app":{"version":"a","version":"b"}`),
		purchase(day, `"app":{"version":"1.0"}`),
		{},
	} {
		want, wantProposal, err := plain.Parse(nil, record, now)
		must(t, err)
		got, proposal, err := counting.Parse(nil, record, now)
		if must(t, err); !bytes.Equal(got, want) || proposal != wantProposal {
			t.Errorf("%s gives %q, want %q", record.Value, got, want)
		}
	}
	_, by := c.ArrivalDelayBy()
	diff := cmp.Diff(distribution(second, hour, 0, minute), c.ArrivalDelay.Read()) +
		cmp.Diff(map[string]Distribution{"1.0": distribution(second), "2": distribution(hour), Missing: distribution(0, minute)}, by) +
		cmp.Diff(map[string]int64{"amount (fields.amount) is missing": 1}, c.Invalid())
	if diff != "" {
		t.Error(diff)
	}

	must(t, c.SplitBy(field("app.version")))
	if _, by := c.ArrivalDelayBy(); len(by) != 3 {
		t.Errorf("the same path again left %v", by)
	}
	if err := c.SplitBy(field("a..b")); err == nil || c.split.Load() != nil {
		t.Errorf("a bad path gave %v", err)
	}
}

func TestSamplesStandForAllEvents(t *testing.T) {
	var c Census
	must(t, c.SplitBy(field("os")))
	parser, records := c.Parser(newParser(t), decode.JSONFormat), [4]*decode.Record{purchase(hour, `"amount":1,"os":"slow"`)}
	for i := range records[1:] {
		records[i+1] = purchase(0, `"amount":1,"os":"fast"`)
	}
	const events = 100_000
	for i := range uint64(events) {
		_, _, err := parser.Parse(nil, records[i*0x9e3779b97f4a7c15>>62], now+int64(i/10))
		must(t, err)
	}
	_, by := c.ArrivalDelayBy()
	slow, fast := by["slow"].Millis/hour, by["fast"].Counts[0]
	if slow < events*0.22 || slow > events*0.28 || slow+fast < events*0.999 || slow+fast > events {
		t.Errorf("a quarter of %d events are slow, but it counted %d slow and %d fast", events, slow, fast)
	}
}

func TestLabelsAreBoundedAndGiveWayToNewOnes(t *testing.T) {
	var l labelled[int]
	for i := range 1000 {
		*l.at(fmt.Sprint(i, strings.Repeat("é", 1000)), now)++
	}
	counts := read(&l, func(n *int) int { return *n })
	if len(counts) != maxLabels+1 || counts[Other] != 1000-maxLabels {
		t.Errorf("%d labels, with %d others", len(counts), counts[Other])
	}
	for label := range counts {
		if !utf8.ValidString(label) || len(label) > maxLabelBytes+utf8.UTFMax {
			t.Errorf("the label %q is not fit for Prometheus", label)
		}
	}
	*l.at("too soon", now+staleAfter-1)++
	*l.at("new", now+staleAfter)++
	if diff := cmp.Diff(map[string]int{"new": 1, Other: 1001 - maxLabels}, read(&l, func(n *int) int { return *n })); diff != "" {
		t.Error(diff)
	}
}

func BenchmarkParse(b *testing.B) {
	var counting, splitting Census
	must(b, splitting.SplitBy(field("os")))
	for name, parser := range map[string]engine.Parser{
		"plain": newParser(b), "counting": counting.Parser(newParser(b), decode.JSONFormat), "splitting": splitting.Parser(newParser(b), decode.JSONFormat),
	} {
		b.Run(name, func(b *testing.B) {
			record, payload := purchase(1500, `"amount":12.34,"user_id":"u1","os":"ios"`), make([]byte, 0, 100)
			// The clock is that of a million events a second.
			for i := int64(0); b.Loop(); i++ {
				if _, _, err := parser.Parse(payload, record, now+i/1000); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
