package fraud_test

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"tidemark.dev/tidemark/runtime/engine/enginetest"
	"tidemark.dev/tidemark/runtime/fraud"
)

var load = enginetest.Loader("FraudPipeline")

var cities = map[string]string{
	"NewYork": "40.7128,-74.006", "Newark": "40.7357,-74.1724", "Boston": "42.3601,-71.0589", "London": "51.5074,-0.1278", "Sydney": "-33.8688,151.2093",
}

// TestScenarios runs the specification in testdata/scenarios. Package enginetest describes the language, in
// which an event is: event TRANSACTION CARD TIME PLACE. A PLACE is one of cities, or LAT,LON as JSON has them.
func TestScenarios(t *testing.T) {
	enginetest.Run(t, "testdata/scenarios", enginetest.Dialect{Load: load, Event: scenarioEvent, Describe: scenarioRow})
}

func scenarioEvent(words []string) ([]byte, time.Time, error) {
	if len(words) != 4 {
		return nil, time.Time{}, errors.New("an event needs a transaction, a card, a time and a place")
	}
	at, err := enginetest.ParseTime(words[2])
	lat, lon, _ := strings.Cut(cmp.Or(cities[words[3]], words[3]), ",")
	return fmt.Appendf(nil, `{"transaction_id":%q,"card_id":%q,"timestamp":%q,"lat":%s,"lon":%s}`, words[0], words[1], at.Format(time.RFC3339Nano), lat, lon), at, err
}

type location struct{ Lat, Lon float64 }

func (l location) String() string {
	text := fmt.Sprint(l.Lat, ",", l.Lon)
	for name, place := range cities {
		if place == text {
			return name
		}
	}
	return text
}

// row has the fields of every output.
type row struct {
	Transaction      string    `json:"transaction_id"`
	Card             string    `json:"card_id"`
	Time             time.Time `json:"event_time"`
	Location         location
	Decision, Reason string
	Evidence         *struct {
		Miles     float64         `json:"distance_miles"`
		Seconds   float64         `json:"elapsed_seconds"`
		Speed     json.RawMessage `json:"speed_mph"`
		OtherTime time.Time       `json:"other_time"`
		Other     location        `json:"other_location"`
		Location  location
	}
}

func scenarioRow(output int, value []byte) (string, error) {
	var r row
	err := json.Unmarshal(value, &r)
	swipe := fmt.Sprint(r.Transaction, " ", r.Card, " ", enginetest.FormatTime(r.Time))
	switch e := r.Evidence; {
	case output == fraud.Invalid:
		return r.Reason, err
	case output != fraud.Results:
		return fmt.Sprint(swipe, " ", r.Location), err
	case e == nil:
		return swipe + " " + r.Decision, err
	default:
		return fmt.Sprintf("%s %s: %s is %.1f miles and %gs from %s at %s, mph=%s",
			swipe, r.Decision, e.Location, e.Miles, e.Seconds, e.Other, enginetest.FormatTime(e.OtherTime), e.Speed), err
	}
}
