// Package preview tries a manifest on a sample. Each record goes through the pipeline's own parser, shard and
// merger, in memory, and the report says how it was read and judged.
package preview

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/display"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/event"
	"tidemark.dev/tidemark/runtime/registry"
	"tidemark.dev/tidemark/runtime/sample"
	"tidemark.dev/tidemark/runtime/sink"
)

// rawCharacters is how much of a record that was not read as an event is kept.
const rawCharacters = 160

// Report is what became of a sample.
type Report struct {
	Counters control.Counters `json:"counters"`
	// Records holds the first few of each verdict and reason.
	Records []Record `json:"records"`
	Reasons []Reason `json:"reasons,omitempty"`
	Fields  []Field  `json:"fields"`
	Paths   []Path   `json:"paths,omitempty"`
	// Results are the rows that the sample alone would give.
	Results  []json.RawMessage `json:"results"`
	Warnings []string          `json:"warnings,omitempty"`

	columns []sink.Column
}

// Record says how a record was read and judged.
type Record struct {
	// Position is TOPIC/PARTITION@OFFSET or FILE:LINE.
	Position string  `json:"position"`
	Verdict  Verdict `json:"verdict"`
	// Reason and Raw are set if the record gave no event, and the rest if it did.
	Reason  string    `json:"reason,omitempty"`
	Raw     string    `json:"raw,omitempty"`
	ID      string    `json:"id,omitempty"`
	Time    time.Time `json:"time,omitzero"`
	Arrival time.Time `json:"arrival,omitzero"`
	Values  []Value   `json:"values,omitempty"`
}

// Value is a field as the pipeline reads it.
type Value struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Reason counts the records that are invalid for one reason.
type Reason struct {
	Reason  string `json:"reason"`
	Records int64  `json:"records"`
}

type item struct {
	Record
	payload []byte
	// has says for each field whether the record has it, and is nil for one that the filter drops.
	has []bool
}

type previewer struct {
	sample.Job
	parser  engine.Parser
	reader  *event.Reader
	whole   decode.Decoder
	probes  probes
	paths   survey
	amounts amounts
}

// Run keeps in its report the first records, up to show, of each verdict and reason.
func Run(ctx context.Context, job sample.Job, show int) (_ *Report, err error) {
	p := &previewer{Job: job}
	if p.parser, p.reader, err = job.NewParser(); err != nil {
		return nil, err
	}
	if p.probes, err = newProbes(job, p.reader.Fields()); err != nil {
		return nil, err
	}
	if p.whole, err = job.Format(nil); err != nil {
		return nil, err
	}
	judge, err := newJudge(job)
	if err != nil {
		return nil, err
	}
	defer judge.close()
	report := &Report{columns: job.Workload.Outputs()[0].Columns, Results: []json.RawMessage{}, Records: []Record{}}
	seen := map[[2]string]int64{}
	err = sample.Replay(ctx, job.Sample, job.Workload.Timing(), job.Limit, p.read, func(it *item, at sample.Moment) (err error) {
		it.Verdict, err = judge.judge(it.payload, at.Watermark)
		p.probes.count(it.has)
		kind := [2]string{string(it.Verdict), it.Reason}
		if seen[kind]++; seen[kind] <= int64(show) {
			report.Records = append(report.Records, it.Record)
		}
		return err
	})
	if err == nil {
		err = judge.finish()
	}
	if err != nil {
		return nil, err
	}
	if report.Counters = judge.totals.Counters; report.Counters.Records == 0 {
		return nil, sample.ErrEmpty
	}
	for kind, n := range seen {
		if kind[0] == string(Invalid) {
			report.Reasons = append(report.Reasons, Reason{kind[1], n})
		}
	}
	slices.SortFunc(report.Reasons, func(a, b Reason) int {
		return cmp.Or(cmp.Compare(b.Records, a.Records), cmp.Compare(a.Reason, b.Reason))
	})
	report.Results = append(report.Results, judge.results...)
	report.Fields, report.Paths = p.probes.fields, p.paths.report()
	report.warn(job.Config.Pipeline().Input, p.amounts, judge.totals.NeverSeen())
	return report, nil
}

func (p *previewer) read(record *decode.Record) (it item, proposal engine.Proposal, err error) {
	if it.payload, proposal, err = p.parser.Parse(nil, record, p.Now.UnixMilli()); err != nil {
		return it, proposal, err
	}
	it.Position = fmt.Sprintf("%s/%d@%d", record.Topic, record.Partition, record.Offset)
	if p.Files {
		it.Position = fmt.Sprintf("%s:%d", record.Topic, record.Offset)
	}
	e, readable := p.reader.Last(), *record
	if record.Value != nil && record.Table == nil {
		if text, err := registry.AsJSON(p.whole, record); err == nil {
			readable.Value = text
		}
	}
	switch {
	case e.Verdict == event.Valid:
		it.ID, it.Time, it.Arrival, it.Values = string(e.ID), engine.Time(e.Time), engine.Time(proposal.Arrival), p.values(e)
	case record.Value == nil:
		it.Reason = "it is a tombstone"
	default:
		it.Reason, it.Raw = cmp.Or(e.Reason, "input.filter is false"), display.Cut(string(readable.Value), rawCharacters)
	}
	if e.Verdict != event.Filtered {
		it.has = p.probes.look(record, p.Now.UnixMilli())
	}
	p.paths.add(&readable)
	return it, proposal, nil
}

// values returns the workload's own fields of a valid event.
func (p *previewer) values(e *event.Event) (values []Value) {
	for i, field := range p.reader.Fields() {
		name, own := strings.CutPrefix(field.Name, "fields.")
		if !own || name == "eventID" || name == "eventTime" || name == "arrivalTime" {
			continue
		}
		value := Value{Name: strings.TrimPrefix(name, "dimensions."), Text: text(e.Values[i])}
		if field.Name == sample.AmountField {
			amount, _ := p.reader.Amount(e.Values[i]) // The event is valid.
			value.Text = amount.String()
			p.amounts.add(amount)
		}
		values = append(values, value)
	}
	return values
}

func text(v decode.Value) string {
	if v.Absent() {
		return "(missing)"
	} else if text, err := v.Text(); err == nil {
		return string(text)
	}
	return string(v.Bytes)
}
