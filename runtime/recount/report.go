package recount

import (
	"bytes"
	"context"
	"encoding/csv"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unicode"
)

// inert keeps a spreadsheet from taking text for a formula, also one that splits cells at semicolons or tabs.
func inert(text string) string {
	var safe strings.Builder
	start := true
	for _, c := range text {
		if start && strings.ContainsRune("=+-@＝＋－＠", c) {
			safe.WriteByte('\'')
		}
		safe.WriteRune(c)
		start = strings.ContainsRune(";\t\r\n", c) || start && (c == '"' || unicode.IsSpace(c) || !unicode.IsPrint(c))
	}
	return safe.String()
}

// dimensionCells returns the values in a JSON object that the rules made.
func (r *recount) dimensionCells(object string) (cells []string, err error) {
	var values map[string]string
	err = json.Unmarshal([]byte(object), &values)
	for _, name := range r.rules.Dimensions() {
		cells = append(cells, inert(values[name]))
	}
	return cells, err
}

func (s Sum) cells() []string { return []string{s.Amount.String(), strconv.FormatInt(s.Count, 10)} }

// report stores the two CSV files.
func (r *recount) report(ctx context.Context, name string, outcome *Outcome, events *eventsReport) error {
	header := slices.Concat([]string{"window_start", "window_end"}, r.rules.Dimensions(), []string{"status"})
	for _, figure := range []string{"stream", "recount", "difference", "published"} {
		header = append(header, figure+"_amount", figure+"_events")
	}
	for cause := range causes {
		header = append(header, cause.String()+"_amount", cause.String()+"_events")
	}
	lines := [][]string{header}
	for _, row := range outcome.Differences {
		dimensions, err := r.dimensionCells(row.Dimensions)
		if err != nil {
			return err
		}
		line := slices.Concat([]string{stamp(row.Start), stamp(row.Start + r.timing.Window)}, dimensions, []string{row.Status()},
			row.Stream.cells(), row.Recount.cells(), row.Difference().cells(), row.Published.cells())
		for _, caused := range row.Causes {
			line = append(line, caused.cells()...)
		}
		lines = append(lines, line)
	}
	var differences bytes.Buffer
	events.writer.Flush()
	_, err := events.file.Seek(0, io.SeekStart)
	if err = errors.Join(err, events.writer.Error(), csv.NewWriter(&differences).WriteAll(lines)); err != nil {
		return fmt.Errorf("write the report: %w", err)
	}
	key, eventsKey := "reports/"+name+"/differences.csv", "reports/"+name+"/events.csv"
	outcome.Summary.Report, outcome.Summary.EventsReport = r.URL(key), r.URL(eventsKey)
	if err := errors.Join(r.Store.Put(ctx, key, &differences), r.Store.Put(ctx, eventsKey, events.file)); err != nil {
		return fmt.Errorf("write %s: %w", r.URL(key), err)
	}
	return nil
}

// Status puts Waiting into words. If this run has replaced an earlier correction, it gives that figure.
func (r *Row) Status() string {
	if r.Waiting() {
		return "awaiting approval"
	} else if r.replaced != nil && *r.replaced != r.Stream {
		return "corrected from " + r.replaced.Amount.String()
	}
	return "corrected"
}

// eventsReport lists the copies that are behind a difference or a dispute. There can be many, so they go to disk.
type eventsReport struct {
	*recount
	mu     sync.Mutex
	file   *os.File
	writer *csv.Writer
}

func (r *recount) newEventsReport() (*eventsReport, error) {
	file, err := os.CreateTemp(r.SpillDir, "tidemark-events-")
	if err != nil {
		return nil, err
	}
	report := &eventsReport{recount: r, file: file, writer: csv.NewWriter(file)}
	header := slices.Concat([]string{"event_id", "event_time", "window_start"}, r.rules.Dimensions(),
		[]string{"amount", "stream", "recount", "disputed", "source", "partition", "offset"})
	if err := errors.Join(os.Remove(file.Name()), report.writer.Write(header)); err != nil {
		report.close()
		return nil, err
	}
	return report, nil
}

func (e *eventsReport) add(c Copy) error {
	dimensions, err := e.dimensionCells(c.Dimensions)
	if err != nil {
		return err
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.writer.Write(slices.Concat([]string{inert(c.ID), stamp(c.Time), stamp(c.Start)}, dimensions, []string{
		c.Amount.String(), c.Stream, c.Recount, strconv.FormatBool(c.Disputed), inert(c.Topic), strconv.Itoa(c.Partition), strconv.FormatInt(c.Offset, 10),
	}))
}

func (e *eventsReport) close() { _ = e.file.Close() } // It has been copied, or is not wanted.
