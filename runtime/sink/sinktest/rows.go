package sinktest

import (
	"encoding/json"
	"fmt"
	"time"

	"tidemark.dev/tidemark/runtime/sink"
)

// Pipeline is the value of every row's pipeline column.
const Pipeline = "shop"

// The indexes of Outputs.
const (
	Results = iota
	TooLate
)

// Outputs are what the suite writes. They have every column type, and names that are SQL keywords.
var Outputs = []sink.Output{
	Results: {
		Name: "results", Revised: true, Key: []string{"pipeline", "window_start", "dimensions"},
		Columns: []sink.Column{
			{Name: "pipeline", Type: sink.Text},
			{Name: "window_start", Type: sink.Timestamp},
			{Name: "dimensions", Type: sink.Object},
			{Name: "revenue", Type: sink.Decimal},
			{Name: "revision", Type: sink.Integer},
			{Name: "result_state", Type: sink.Text},
			{Name: "partial", Type: sink.Boolean},
			{Name: sink.Recount, Type: sink.Boolean},
		},
	},
	TooLate: {
		Name: "too-late", Key: []string{"pipeline", "record_key"},
		Columns: []sink.Column{
			{Name: "pipeline", Type: sink.Text},
			{Name: "record_key", Type: sink.Text},
			{Name: "offset", Type: sink.Integer},
			{Name: "raw", Type: sink.Text},
		},
	},
}

// Result is a row of the results.
type Result struct {
	Pipeline    string            `json:"pipeline"`
	WindowStart time.Time         `json:"window_start"`
	Dimensions  map[string]string `json:"dimensions"`
	Revenue     string            `json:"revenue"`
	Revision    int64             `json:"revision"`
	State       string            `json:"result_state"`
	Partial     bool              `json:"partial"`
	Recount     bool              `json:"recount,omitempty"`
}

// NewResult returns a revision of one country's window. Its revenue follows from the revision.
func NewResult(country string, revision int64, state string) Result {
	return Result{
		Pipeline: Pipeline, WindowStart: time.Date(2026, 3, 1, 10, 0, 0, 0, time.UTC), Dimensions: map[string]string{"country": country},
		Revenue: fmt.Sprintf("%d.25", revision), Revision: revision, State: state,
	}
}

// Row encodes the result.
func (r Result) Row() sink.Row { return sink.Row{Output: Results, Key: r.key(), Value: encode(r)} }

func (r Result) key() []byte { return encode([]any{r.Pipeline, r.WindowStart.UTC(), r.Dimensions}) }

// Record is a row of the side output.
type Record struct {
	Pipeline string `json:"pipeline"`
	Key      string `json:"record_key"`
	Offset   int64  `json:"offset"`
	Raw      string `json:"raw,omitempty"`
}

// NewRecord returns the record of a source offset.
func NewRecord(offset int64) Record {
	return Record{Pipeline: Pipeline, Key: fmt.Sprintf("purchases/0/%d", offset), Offset: offset}
}

// Row encodes the record.
func (r Record) Row() sink.Row {
	return sink.Row{Output: TooLate, Key: []byte(r.Pipeline + "/" + r.Key), Value: encode(r)}
}

func encode(value any) []byte {
	encoded, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return encoded
}

// books are the rows that were written, or that a reader sees.
type books struct {
	Results []Result
	Records []Record
}

// sample returns one row of each output that no other n gives.
func sample(n int64) books {
	return books{[]Result{NewResult(fmt.Sprint("c", n), 1, "EARLY")}, []Record{NewRecord(n)}}
}

func (b *books) add(more books) {
	b.Results = append(b.Results, more.Results...)
	b.Records = append(b.Records, more.Records...)
}

func (b books) rows(offset int64) []sink.Row {
	var rows []sink.Row
	for _, result := range b.Results {
		rows = append(rows, result.Row())
	}
	for _, record := range b.Records {
		rows = append(rows, record.Row())
	}
	for i := range rows {
		rows[i].Offset = offset
	}
	return rows
}
