package trending_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"tidemark.dev/tidemark/runtime/engine/enginetest"
	"tidemark.dev/tidemark/runtime/trending"
)

var load = enginetest.Loader("TrendingPipeline")

// TestScenarios runs the specification in testdata/scenarios. Package enginetest describes the language, in
// which an event is: event TIME [id=ID] [KEY]...
func TestScenarios(t *testing.T) {
	enginetest.Run(t, "testdata/scenarios", enginetest.Dialect{Load: load, Event: scenarioEvent, Describe: scenarioRow})
}

func scenarioEvent(words []string) ([]byte, time.Time, error) {
	if len(words) == 0 {
		return nil, time.Time{}, errors.New("an event needs a time")
	}
	var post struct {
		ID   string    `json:"id,omitempty"`
		Time time.Time `json:"event_time"`
		Keys []string  `json:"hashtags"`
	}
	var err error
	if post.Time, err = enginetest.ParseTime(words[0]); err != nil {
		return nil, post.Time, err
	}
	for _, word := range words[1:] {
		if id, ok := strings.CutPrefix(word, "id="); ok {
			post.ID = id
		} else {
			post.Keys = append(post.Keys, word)
		}
	}
	value, err := json.Marshal(post)
	return value, post.Time, err
}

func scenarioRow(output int, value []byte) (string, error) {
	var row struct {
		Start time.Time `json:"window_start"`
		End   time.Time `json:"window_end"`
		Top   []struct {
			Key   string
			Count int64
		}
		Revision int64
		State    string    `json:"result_state"`
		ID       string    `json:"event_id"`
		Time     time.Time `json:"event_time"`
		Keys     []string
		Reason   string
	}
	err := json.Unmarshal(value, &row)
	switch output {
	case trending.Invalid:
		return row.Reason, err
	case trending.TooLate:
		return strings.TrimSpace(fmt.Sprint(row.ID, " ", enginetest.FormatTime(row.Time), " ", row.Keys)), err
	}
	// A scenario runs in generation 1, whose revisions count up from 2^32.
	text := fmt.Sprintf("[%s, %s) %s revision=%d:", enginetest.FormatTime(row.Start), enginetest.FormatTime(row.End), row.State, row.Revision-1<<32)
	for _, entry := range row.Top {
		text += fmt.Sprintf(" %s=%d", entry.Key, entry.Count)
	}
	return text, err
}
