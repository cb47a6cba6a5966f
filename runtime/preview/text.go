package preview

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"tidemark.dev/tidemark/runtime/display"
	"tidemark.dev/tidemark/runtime/sink"
)

// shownResults is how many of the last rows the text has.
const shownResults = 24

// bookkeeping are the columns of a result that say nothing about a sample.
var bookkeeping = []string{"pipeline", "window_end", "revision", "result_state", "partial", "recount"}

// Text returns the report for a terminal. It lists the records' paths if asked, or if the manifest's seem wrong.
func (r *Report) Text(withPaths bool) string {
	var page display.Page
	c := r.Counters
	page.Line("Records: %s read, %s counted, %s duplicates, %s conflicts, %s too late, %s invalid, %s filtered", display.Count(c.Records),
		display.Count(c.Counted), display.Count(c.Duplicates), display.Count(c.Conflicts), display.Count(c.TooLate), display.Count(c.Invalid), display.Count(c.Filtered))
	r.events(&page)
	r.rejects(&page)
	lost := r.fields(&page)
	if (withPaths || lost || c.Counted == 0 || 10*c.Invalid > c.Records-c.Filtered) && len(r.Paths) > 0 {
		r.paths(&page)
	}
	r.results(&page)
	for _, warning := range r.Warnings {
		page.Section("Warning: %s", warning)
	}
	return page.String()
}

func (r *Report) events(page *display.Page) {
	var rows [][]string
	for _, record := range r.Records {
		if record.Reason != "" {
			continue
		}
		header := []string{"RECORD", "VERDICT", "ID", "TIME", "DELAY"}
		row := []string{record.Position, string(record.Verdict), display.Cut(record.ID, 36), record.Time.Format(time.RFC3339Nano), "-"}
		if !record.Arrival.IsZero() {
			row[len(row)-1] = display.About(record.Arrival.Sub(record.Time))
		}
		for _, value := range record.Values {
			header, row = append(header, strings.ToUpper(value.Name)), append(row, display.Cut(value.Text, 30))
		}
		if rows == nil {
			rows = append(rows, header)
		}
		rows = append(rows, row)
	}
	if rows != nil {
		page.Section("Events as read, the first of each verdict")
		page.Table(rows...)
	}
}

func (r *Report) rejects(page *display.Page) {
	list := func(reason string) {
		for _, record := range r.Records {
			if record.Reason == reason {
				page.Line("  %s  %s", record.Position, record.Raw)
			}
		}
	}
	for _, reason := range r.Reasons {
		page.Section("Invalid (%s): %s", display.Count(reason.Records), reason.Reason)
		list(reason.Reason)
	}
	var listed []string
	for _, record := range r.Records {
		if record.Verdict == Filtered && record.Reason != "" && !slices.Contains(listed, record.Reason) {
			listed = append(listed, record.Reason)
			page.Section("Filtered: %s", record.Reason)
			list(record.Reason)
		}
	}
}

// fields reports whether a path that matters leads nowhere.
func (r *Report) fields(page *display.Page) (lost bool) {
	kept := r.Counters.Records - r.Counters.Filtered
	if kept == 0 {
		return false
	}
	rows := [][]string{{"SETTING", "PATH", "FOUND IN", ""}}
	for _, field := range r.Fields {
		row := []string{field.Name, field.Path, display.Percent(min(1, float64(field.Found)/float64(kept))), ""}
		if field.Found == 0 && field.Name == "fields.userID" {
			row[3] = "optional"
		} else if field.Found == 0 {
			row[3], lost = "<- no record has this path", true
		}
		rows = append(rows, row)
	}
	page.Section("The manifest's paths, in the records that are not filtered")
	page.Table(rows...)
	return lost
}

func (r *Report) paths(page *display.Page) {
	rows := [][]string{{"PATH", "FOUND IN", "LOOKS LIKE", "VALUES"}}
	for _, path := range r.Paths {
		values := strings.Join(path.Values, " | ")
		if !path.Complete {
			values += " …"
		}
		rows = append(rows, []string{path.Path, display.Percent(path.Share), path.Looks, display.Cut(values, 120)})
	}
	page.Section("Paths that the records have")
	page.Table(rows...)
}

func (r *Report) results(page *display.Page) {
	if len(r.Results) == 0 {
		return
	}
	columns := slices.DeleteFunc(slices.Clone(r.columns), func(c sink.Column) bool { return slices.Contains(bookkeeping, c.Name) })
	rows := [][]string{nil}
	for _, column := range columns {
		rows[0] = append(rows[0], strings.ToUpper(column.Name))
	}
	shown := r.Results[max(0, len(r.Results)-shownResults):]
	for _, result := range shown {
		var cells map[string]json.RawMessage
		_ = json.Unmarshal(result, &cells) // A merger writes JSON objects.
		var row []string
		for _, column := range columns {
			row = append(row, strings.Trim(string(cells[column.Name]), `"`))
		}
		rows = append(rows, row)
	}
	which := ""
	if len(shown) < len(r.Results) {
		which = fmt.Sprintf(", the last %d of %s rows", len(shown), display.Count(int64(len(r.Results))))
	}
	page.Section("Results of this sample alone%s", which)
	page.Table(rows...)
}
