package redissink

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"time"
)

// list is a row of the results, as it is read and as the script takes it.
type list struct {
	Start     time.Time `json:"window_start"`
	End       time.Time `json:"window_end"`
	EndMillis integer   `json:"window_end_ms"`
	Revision  integer   `json:"revision"`
	State     string    `json:"result_state"`
	Partial   bool      `json:"partial"`
	Top       []struct {
		Key   string  `json:"key"`
		Count integer `json:"count"`
	} `json:"top"`
}

// integer reaches the script as text, because Lua may write a large number with an exponent.
type integer int64

func (n integer) MarshalText() ([]byte, error) { return strconv.AppendInt(nil, int64(n), 10), nil }

func readList(row []byte) (*list, error) {
	l := new(list)
	if err := json.Unmarshal(row, l); err != nil {
		return nil, fmt.Errorf("read a list: %w", err)
	}
	l.EndMillis = integer(l.End.UnixMilli())
	return l, nil
}

// MarshalBinary makes the list an argument of a command. No list is an empty one.
func (l *list) MarshalBinary() ([]byte, error) {
	if l == nil {
		return nil, nil
	}
	return json.Marshal(l)
}

func newer(a, b *list) *list {
	if a != nil && cmp.Or(a.End.Compare(b.End), cmp.Compare(a.Revision, b.Revision)) >= 0 {
		return a
	}
	return b
}
