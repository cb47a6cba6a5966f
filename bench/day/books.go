//go:build linux

package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/revenue"
	"tidemark.dev/tidemark/runtime/sink"
)

// books holds the cents of each FINAL result by its key.
type books map[string]int64

func (b books) add(rows []sink.Row) error {
	for _, row := range rows {
		if row.Output != revenue.Results || !bytes.Contains(row.Value, []byte(`"FINAL"`)) {
			continue
		}
		var result struct {
			Revenue string `json:"revenue"`
		}
		err := json.Unmarshal(row.Value, &result)
		if _, twice := b[string(row.Key)]; err != nil || twice {
			return fmt.Errorf("the row %s is unreadable, or FINAL for the second time", row.Value)
		}
		if b[string(row.Key)], err = strconv.ParseInt(strings.Replace(result.Revenue, ".", "", 1), 10, 64); err != nil {
			return err
		}
	}
	return nil
}

// check compares the merger's counters and the FINAL revenue with what was generated.
func (b books) check(got control.Counters, input *purchases) error {
	if want := (control.Counters{Records: input.unique + input.retries, Counted: input.unique, Duplicates: input.retries}); got != want {
		return fmt.Errorf("the counters are %+v, not %+v", got, want)
	}
	var cents int64
	for _, row := range b {
		cents += row
	}
	if cents != input.cents {
		return fmt.Errorf("the FINAL revenue is %d cents, not %d", cents, input.cents)
	}
	return nil
}
