package revenue_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"tidemark.dev/tidemark/runtime/engine/enginetest"
	"tidemark.dev/tidemark/runtime/revenue"
)

// TestScenarios runs the specification in testdata/scenarios. Package enginetest describes the language, in
// which an event is: event ID TIME AMOUNT [FIELD=TEXT]...
func TestScenarios(t *testing.T) {
	enginetest.Run(t, "testdata/scenarios", enginetest.Dialect{Load: enginetest.Loader("RevenuePipeline"), Event: scenarioEvent, Describe: scenarioRow})
}

func scenarioEvent(words []string) ([]byte, time.Time, error) {
	if len(words) < 3 {
		return nil, time.Time{}, errors.New("an event needs an ID, a time and an amount")
	}
	at, err := enginetest.ParseTime(words[1])
	if err != nil {
		return nil, at, err
	}
	fields := map[string]string{"event_id": words[0], "event_time": at.Format(time.RFC3339Nano), "amount": words[2]}
	for _, word := range words[3:] {
		name, text, ok := strings.Cut(word, "=")
		if !ok {
			return nil, at, fmt.Errorf("%q is not FIELD=TEXT", word)
		}
		fields[name] = text
	}
	value, err := json.Marshal(fields)
	return value, at, err
}

func scenarioRow(output int, value []byte) (string, error) {
	var row struct {
		Start      time.Time         `json:"window_start"`
		End        time.Time         `json:"window_end"`
		Dimensions map[string]string `json:"dimensions"`
		Revenue    string            `json:"revenue"`
		Events     int               `json:"event_count"`
		Revision   int64             `json:"revision"`
		State      string            `json:"result_state"`
		ID         string            `json:"event_id"`
		Time       time.Time         `json:"event_time"`
		Amount     string            `json:"amount"`
		Reason     string            `json:"reason"`
	}
	err := json.Unmarshal(value, &row)
	var dimensions string
	for _, name := range slices.Sorted(maps.Keys(row.Dimensions)) {
		dimensions += " " + name + "=" + row.Dimensions[name]
	}
	switch output {
	case revenue.Results:
		// A scenario runs in generation 1, whose revisions count up from 2^32.
		return fmt.Sprintf("[%s, %s)%s %s %s events=%d revision=%d", enginetest.FormatTime(row.Start), enginetest.FormatTime(row.End),
			dimensions, row.Revenue, row.State, row.Events, row.Revision-1<<32), err
	case revenue.Verdicts:
		return "", nil
	case revenue.Invalid:
		return row.Reason, err
	}
	return fmt.Sprintf("%s %s %s%s", row.ID, enginetest.FormatTime(row.Time), row.Amount, dimensions), err
}
