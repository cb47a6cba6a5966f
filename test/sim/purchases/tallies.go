package purchases

import (
	"encoding/json"
	"errors"
	"fmt"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/sink"
)

// tally is a row of the output that counts each window's verdicts.
type tally struct {
	OnTime     int64  `json:"on_time_count"`
	Late       int64  `json:"late_count"`
	TooLate    int64  `json:"too_late_count"`
	Duplicates int64  `json:"duplicate_count"`
	Conflicts  int64  `json:"conflict_count"`
	Invalid    int64  `json:"invalid_count"`
	Filtered   int64  `json:"filtered_count"`
	Revision   int64  `json:"revision"`
	State      string `json:"result_state"`
}

func (m *model) observeTally(tallies map[string]tally, row sink.Row) error {
	var now tally
	if err := json.Unmarshal(row.Value, &now); err != nil {
		return err
	}
	before := tallies[string(row.Key)]
	if now.Revision <= before.Revision {
		return errors.New("the revision has not grown")
	}
	tallies[string(row.Key)] = now
	if before.Revision = now.Revision; before.State == "FINAL" && (before != now || !m.History.MayRepeat()) {
		return fmt.Errorf("a FINAL tally has changed from %+v", before)
	}
	return nil
}

func auditTallies(tallies map[string]tally, counters control.Counters) error {
	sum := control.Counters{Records: counters.Records}
	for _, t := range tallies {
		sum.Counted, sum.TooLate, sum.Duplicates = sum.Counted+t.OnTime+t.Late, sum.TooLate+t.TooLate, sum.Duplicates+t.Duplicates
		sum.Conflicts, sum.Invalid, sum.Filtered = sum.Conflicts+t.Conflicts, sum.Invalid+t.Invalid, sum.Filtered+t.Filtered
	}
	if sum != counters {
		return fmt.Errorf("its tallies add up to %+v, but the counters are %+v", sum, counters)
	}
	return nil
}
