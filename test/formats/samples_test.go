package formats

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/test/workload"
)

// finals lists the FINAL rows of a run.
func finals(dir string) string {
	var rows []string
	for _, r := range must(workload.ReadOutput(dir)).Results {
		if r.State == "FINAL" {
			rows = append(rows, fmt.Sprint(r.WindowStart.Format("01-02 15:04 "), r.Dimensions, " ", r.Revenue))
		}
	}
	return strings.Join(rows, "; ")
}

func TestSamples(t *testing.T) {
	for name, want := range map[string]struct {
		control.Counters
		finals string
	}{
		"segment": {
			control.Counters{Records: 7, Counted: 3, Duplicates: 1, Invalid: 1, Filtered: 2},
			"09-24 10:00 map[library:analytics-swift] 19.99; 09-24 10:00 map[library:analytics.js] 27.50; 09-24 11:00 map[library:analytics.js] -7.50",
		},
		"revenuecat": {
			control.Counters{Records: 6, Counted: 3, Duplicates: 1, Filtered: 2},
			"09-24 10:00 map[store:APP_STORE] 4.99; 09-24 10:00 map[store:PLAY_STORE] 6.728; 09-24 11:00 map[store:APP_STORE] -4.99",
		},
		"stripe": {
			control.Counters{Records: 7, Counted: 3, Duplicates: 1, Invalid: 1, Filtered: 2},
			"09-24 10:00 map[] 65.99; 09-24 11:00 map[] -5.50",
		},
		"debezium": {
			control.Counters{Records: 6, Counted: 3, Duplicates: 1, Filtered: 2},
			"09-24 10:00 map[country:US] 133.44; 09-24 11:00 map[country:US] -12.50",
		},
	} {
		path, dir := "../../config/samples/sources/"+name, t.TempDir()
		source := must(os.ReadFile(path + ".yaml"))
		if _, err := manifest.Load(source); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		result := must(run(t.Context(), load(source), dir, path+".jsonl"))
		if got := finals(dir); result.Counters != want.Counters || got != want.finals {
			t.Errorf("%s: %+v\n got %s\nwant %s", name, result.Counters, got, want.finals)
		}
	}
}
