package swipes

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTheTruthSurvivesItsFiles(t *testing.T) {
	g, dir := NewGenerator(Messy(100)), t.TempDir()
	if _, err := g.WriteFiles(dir, 3000, time.Hour); err != nil {
		t.Fatal(err)
	}
	got, err := ReadTruth(dir)
	if err != nil || !reflect.DeepEqual(got, g.Truth) {
		t.Errorf("read %+v, %v\nwrote %+v", got, err, g.Truth)
	}
	if len(got.Declined) == 0 || len(got.Overdue) == 0 || got.Invalid == 0 || got.Records == got.Swipes+got.Invalid {
		t.Errorf("some kind of record is missing from %+v", got)
	}
}

func TestCheckRefusesEveryWrongOutput(t *testing.T) {
	truth := Truth{
		Swipes: 3, Digest: hash("home") + hash("abroad") + hash("old"), Invalid: 1,
		Declined: map[string]bool{"abroad": true}, Overdue: map[string]bool{"old": true},
	}
	for outcomes, want := range map[string]string{
		"home=APPROVE abroad=DECLINE old=too-late =invalid":              "1 approved, 1 declined, 1 too late, 1 invalid",
		"home=APPROVE abroad=DECLINE old=APPROVE =invalid":               "2 approved, 1 declined, 0 too late, 1 invalid",
		"home=APPROVE abroad=APPROVE old=too-late =invalid":              "wrong outcome",
		"home=DECLINE abroad=DECLINE old=too-late =invalid":              "wrong outcome",
		"home=too-late abroad=DECLINE old=too-late =invalid":             "wrong outcome",
		"home=conflicts abroad=DECLINE old=too-late =invalid":            "wrong outcome",
		"home=APPROVE home=APPROVE abroad=DECLINE old=too-late =invalid": "second outcome",
		"home=APPROVE abroad=DECLINE old=APPROVE old=too-late =invalid":  "second outcome",
		"home=APPROVE old=too-late =invalid":                             "2 swipes have an outcome, want 3",
		"other=APPROVE abroad=DECLINE old=too-late =invalid":             "not those that were sent",
		"home=APPROVE abroad=DECLINE old=too-late":                       "0 invalid records, want 1",
	} {
		rows := map[string][][]byte{}
		for word := range strings.FieldsSeq(outcomes) {
			id, outcome, _ := strings.Cut(word, "=")
			output := Outputs[max(0, slices.Index(Outputs, outcome))]
			rows[output] = append(rows[output], fmt.Appendf(nil, `{"transaction_id":%q,"decision":%q}`, id, outcome))
		}
		if got := fmt.Sprint(truth.Check(func(output string) ([][]byte, error) { return rows[output], nil })); !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", outcomes, got, want)
		}
	}
}
