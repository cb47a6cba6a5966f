package main

import (
	"encoding/xml"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/test/measure"
	"tidemark.dev/tidemark/test/rig"
)

func figures() kafkaFigures {
	usage := func(wall, cpu, broker time.Duration) drained {
		return drained{Usage: measure.Usage{Wall: wall * time.Second, CPU: cpu * time.Second, Peak: 1 << 20}, JIT: cpu * time.Second / 4, BrokerCPU: broker * time.Second}
	}
	return kafkaFigures{Records: 1_000_000, SourceBytes: 1, Runs: []kafkaRun{
		{Engine: flink, Whole: usage(14, 25, 5), Startup: usage(4, 5, 1)},
		{Engine: tidemark, Whole: usage(3, 3, 3), Startup: usage(1, 1, 1)},
	}}
}

func TestStartupIsSubtractedFromTheEngineAlone(t *testing.T) {
	if got, want := figures().netTable()[1], []string{"Flink", "10.0", "20.0", "100", "50", "40", "5.0×", "10.0×", "5.0×", "4.0×"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBarsAreToScale(t *testing.T) {
	var svg struct {
		Bars []struct {
			Width int `xml:"width,attr"`
		} `xml:"rect"`
	}
	rig.Must(t, xml.Unmarshal([]byte(draw(figures().panels())), &svg))
	if len(svg.Bars) != 6 || svg.Bars[1].Width != 5*svg.Bars[0].Width || svg.Bars[4].Width != 1 {
		t.Errorf("the bars are %v", svg.Bars)
	}
}

func TestOnlyCompilersCountAsCompiling(t *testing.T) {
	const rest = ") S 1 2 3 0 -1 4194368 500 0 0 0 120 3 77 77 20 0"
	if compiler, other := compilerTime("9 (C2 CompilerThre"+rest), compilerTime("9 (GC Thread#0"+rest); compiler != 1230*time.Millisecond || other != 0 {
		t.Errorf("got %v for a compiler and %v for another thread", compiler, other)
	}
}

func TestPercentile(t *testing.T) {
	for p, want := range map[float64]time.Duration{25: 1, 50: 2, 51: 3, 99: 4} {
		if got := percentile([]time.Duration{1, 2, 3, 4}, p); got != want {
			t.Errorf("percentile %v is %d, want %d", p, got, want)
		}
	}
}

func TestTrimmedSegmentsCountAndCompactedOnesCountOnce(t *testing.T) {
	dir := t.TempDir()
	for name, size := range map[string]int{
		"a-b-0/0.log.deleted": 100, "a-b-0/7.log": 10, "a-b-1/0.log": 1, "a-b-1/0.index": 999,
		"c-0/0.log.deleted": 50, "c-0/0.log": 5, "c-0/9.log.cleaned": 999,
	} {
		path := filepath.Join(dir, name)
		rig.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		rig.Must(t, os.WriteFile(path, make([]byte, size), 0o600))
	}
	if got, err := segmentBytes(dir); err != nil || !maps.Equal(got, map[string]int64{"a-b": 111, "c": 50}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestCgroupParent(t *testing.T) {
	for own, want := range map[string]string{
		"0::/\n4:cpu,memory:/a/b\n": "/sys/fs/cgroup/memory/a/b",
		"0::/a/b.scope\n":           "/sys/fs/cgroup/a",
		"1:cpu:/\n":                 "",
	} {
		if got, _, err := cgroupParent(own); got != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %q, %v", own, got, err)
		}
	}
}

func TestTheDefaultLimitIsTheCharts(t *testing.T) {
	text, err := os.ReadFile("../charts/tidemark/values.yaml")
	rig.Must(t, err)
	var values struct {
		Worker struct {
			Resources struct {
				Limits struct{ Memory resource.Quantity }
			}
		}
	}
	rig.Must(t, yaml.Unmarshal(text, &values))
	if limit := values.Worker.Resources.Limits.Memory; limit.Value() != defaultLimit {
		t.Errorf("the chart's limit is %v", &limit)
	}
}

func TestTheManifestsLoad(t *testing.T) {
	for _, s := range shapes {
		if _, err := manifest.LoadAnyForFiles([]byte(s.manifest)); err != nil {
			t.Errorf("%s: %v", s.name, err)
		}
	}
}

func TestCheckDeclines(t *testing.T) {
	for ids, ok := range map[string]bool{"b a": true, "a": false, "a a": false, "a c": false, "a b c": false} {
		var rows [][]byte
		for id := range strings.FieldsSeq(ids) {
			rows = append(rows, []byte(`{"transaction_id":"`+id+`"}`))
		}
		if err := checkDeclines(map[string]bool{"a": true, "b": true}, rows); (err == nil) != ok {
			t.Errorf("%s: got %v", ids, err)
		}
	}
}

func TestAFailureEndsAScopeAndReleasesWhatItOwns(t *testing.T) {
	var dir string
	ok := attempt(t.Context(), func(s testing.TB) {
		dir = s.TempDir()
		s.Cleanup(func() { s.Fatal("so does this") })
		s.Fatal("this fails on purpose")
		t.Error("the scope went on")
	})
	if _, err := os.Stat(dir); ok || err == nil {
		t.Errorf("it succeeded (%v), or left %s (%v)", ok, dir, err)
	}
}
