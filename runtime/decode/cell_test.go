package decode

import (
	"encoding/csv"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"
)

// outcome names a Blocked error, and gives any other as its text.
func outcome(result string, err error) string {
	if errors.As(err, new(*Blocked)) {
		return "blocked"
	} else if err != nil {
		return err.Error()
	}
	return result
}

func TestCellAmounts(t *testing.T) {
	const blocked = "blocked"
	// The readings in a file with commas, with semicolons, and with the mark declared as a point and as a comma.
	for text, want := range map[string][4]string{
		"1234":         {"1234.00", "1234.00", "1234.00", "1234.00"},
		"-2.55":        {"-2.55", "-2.55", "-2.55", blocked},
		"-2,55":        {"-2.55", "-2.55", blocked, "-2.55"},
		"1.234":        {"1.234", blocked, "1.234", "1234.00"},
		"1,234":        {blocked, blocked, "1234.00", "1.234"},
		"0,125":        {"0.125", "0.125", blocked, "0.125"},
		"1234.567":     {"1234.567", "1234.567", "1234.567", blocked},
		"1,234.50":     {"1234.50", "1234.50", "1234.50", blocked},
		"1.234,50":     {"1234.50", "1234.50", blocked, "1234.50"},
		"1.234.567":    {"1234567.00", "1234567.00", blocked, "1234567.00"},
		"12,34,567.5":  {"1234567.50", "1234567.50", "1234567.50", blocked},
		"1\u00a0234,5": {"1234.50", "1234.50", blocked, "1234.50"},
		"1'234":        {"1234.00", "1234.00", "1234.00", "1234.00"},
		"(5.25)":       {"-5.25", "-5.25", "-5.25", blocked},
		"5-":           {"-5.00", "-5.00", "-5.00", "-5.00"},
		"−5":           {"-5.00", "-5.00", "-5.00", "-5.00"},
		"1.999E+01":    {"19.99", "19.99", "19.99", blocked},
		"1,5E+03":      {"1500.00", "1500.00", blocked, "1500.00"},
	} {
		for i, cell := range []Cell{CommaDelimited, 0, DecimalPoint, DecimalComma | CommaDelimited} {
			amount, err := Value{Kind: String, Cell: AnyCell | cell, Bytes: []byte(text)}.Amount()
			if got := outcome(amount.String(), err); got != want[i] {
				t.Errorf("%q with flags %b: got %s, want %s", text, cell, got, want[i])
			}
		}
	}
	for _, text := range []string{"$5", "1,23,4", "12 34", "-", "()", "--5", "-(5)", ".", ",", "n/a"} {
		if amount, err := (Value{Kind: String, Cell: AnyCell, Bytes: []byte(text)}).Amount(); err == nil || errors.As(err, new(*Blocked)) {
			t.Errorf("%q: got %s, %v", text, amount, err)
		}
	}
}

func TestAnIDThatASpreadsheetShortenedIsBlocked(t *testing.T) {
	for text, want := range map[string]string{"1.23457E+15": "blocked", "12e3": "12e3", "+44": "+44", "a": "a"} {
		id, err := Value{Kind: String, Cell: AnyCell, Bytes: []byte(text)}.Text()
		if got := outcome(string(id), err); got != want {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func readTime(text string, cell Cell, zone *time.Location) string {
	millis, err := Value{Kind: String, Cell: cell, Bytes: []byte(text)}.TimeIn(zone)
	return outcome(time.UnixMilli(millis).UTC().Format("2006-01-02 15:04:05.999"), err)
}

func TestCellTimes(t *testing.T) {
	for _, c := range []struct {
		text string
		cell Cell
		want string
	}{
		{"2026-09-04 10:05", 0, "2026-09-04 10:05:00"},
		{"2026-09-04T10:05+02:00", 0, "2026-09-04 08:05:00"},
		{"2026/9/4 8:05:07.5", 0, "2026-09-04 08:05:07.5"},
		{"2026-09-04 12:05:00 AM", 0, "2026-09-04 00:05:00"},
		{"9/24/2026 12:05 PM", 0, "2026-09-24 12:05:00"},
		{"24/09/2026 3:05 pm", 0, "2026-09-24 15:05:00"},
		{"04.09.2026 10:05", 0, "2026-09-04 10:05:00"},
		{"04/09/2026 10:05", 0, "blocked"},
		{"24/09/26 10:05", 0, "blocked"},
		{"04/09/2026 10:05", DayFirst, "2026-09-04 10:05:00"},
		{"04/09/26 10:05", MonthFirst, "2026-04-09 10:05:00"},
		{"24/09/2026 10:05", MonthFirst, errImpossible.Error()},
		{"2026-09-04 13:05 PM", 0, errImpossible.Error()},
		{"4-SEP-2026 10:05", 0, "2026-09-04 10:05:00"},
		{"1790244900", 0, "2026-09-24 10:15:00"},
		{"1.79024E+12", 0, "blocked"},
		{"2026-09-04", 0, errTime.Error()},
	} {
		if got := readTime(c.text, AnyCell|c.cell, time.UTC); got != c.want {
			t.Errorf("%q with flags %b: got %s, want %s", c.text, c.cell, got, c.want)
		}
	}
}

func TestTimesInAZone(t *testing.T) {
	for _, c := range [][3]string{
		{"Europe/London", "2026-07-01 12:00:00.25", "2026-07-01 11:00:00.25"},
		{"Europe/London", "2026-07-01 12:00:00Z", "2026-07-01 12:00:00"},
		{"Europe/London", "2026-03-29 00:59:59", "2026-03-29 00:59:59"},
		{"Europe/London", "2026-03-29 01:00:00", errSkippedTime.Error()},
		{"Europe/London", "2026-03-29 02:00:00", "2026-03-29 01:00:00"},
		{"Europe/London", "2026-10-25 00:59:59", "2026-10-24 23:59:59"},
		{"Europe/London", "2026-10-25 01:00:00", errRepeatedTime.Error()},
		{"Europe/London", "2026-10-25 01:59:59.999", errRepeatedTime.Error()},
		{"Europe/London", "2026-10-25 02:00:00", "2026-10-25 02:00:00"},
		{"America/Los_Angeles", "2026-11-01 01:30:00", errRepeatedTime.Error()},
		{"Australia/Lord_Howe", "2026-10-04 02:15:00", errSkippedTime.Error()},
		{"Pacific/Apia", "2011-12-30 12:00:00", errSkippedTime.Error()},
		{"Asia/Tokyo", "1970-01-01 08:00:00", errYear.Error()},
	} {
		zone, err := time.LoadLocation(c[0])
		if err != nil {
			t.Fatal(err)
		}
		if got := readTime(c[1], 0, zone); got != c[2] {
			t.Errorf("%s in %s: got %s, want %s", c[1], c[0], got, c[2])
		}
	}
}

func TestRows(t *testing.T) {
	decoder, err := JSONFormat([]string{"event_id", "order.total", "absent"})
	if err != nil {
		t.Fatal(err)
	}
	table := &Table{Delimiter: ';', Header: []string{"Event ID", "note", "order.total"}, Cell: AnyCell}
	for row, want := range map[string]string{
		`007;x;1,5`:              `007|1,5|`,
		` "a;""b""" ;; 2 ;;`:     `a;"b"|2|`,
		`5" disk;caf` + "\xe9;1": `5" disk|1|`,
		"caf\xe9;x;1":            "blocked",
		`a;x`:                    errFewCells.Error(),
		`a;x;1;5`:                errManyCells.Error(),
		`"a"b;x;1`:               errAfterQuote.Error(),
		`a;x;"1`:                 errOpenQuote.Error(),
	} {
		record := &Record{Table: table}
		record.Value = []byte(row)
		values, err := decoder.Fields(record)
		var cells []string
		for _, v := range values {
			cells = append(cells, string(v.Bytes))
		}
		if got := outcome(strings.Join(cells, "|"), err); got != want {
			t.Errorf("%s: got %s, want %s", row, got, want)
		}
	}
}

// FuzzSplit compares the Splitter with encoding/csv on the rows that both read alike by design.
func FuzzSplit(f *testing.F) {
	f.Add(`a,"b,""c""",,"` + "\n" + `"`)
	f.Fuzz(func(t *testing.T, row string) {
		cells, err := new(Splitter).Split([]byte(row), ',')
		want, refused := csv.NewReader(strings.NewReader(row)).ReadAll()
		if refused != nil || len(want) != 1 || strings.ContainsAny(row, " \r") || strings.Trim(row, "\n") != row {
			return
		}
		if err != nil || !slices.EqualFunc(cells, want[0], func(a []byte, b string) bool { return string(a) == b }) {
			t.Errorf("got %q, %v; want %q", cells, err, want[0])
		}
	})
}

// FuzzCell checks that a cell which is read with nothing declared is read the same with something declared.
func FuzzCell(f *testing.F) {
	for _, seed := range []string{"1.234,5", "(1,234.5)", "24/09/2026 3:05 pm", "2026-09-04 10:05:00Z"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		amount := func(cell Cell) string {
			a, err := Value{Kind: String, Cell: AnyCell | cell, Bytes: []byte(text)}.Amount()
			return outcome(a.String(), err)
		}
		if open := amount(0); open != "blocked" && open != amount(DecimalPoint) && open != amount(DecimalComma) {
			t.Errorf("the amount %s fits neither mark", open)
		}
		at := func(cell Cell) string { return readTime(text, AnyCell|cell, time.UTC) }
		if open := at(0); open != "blocked" && open != at(DayFirst) && open != at(MonthFirst) {
			t.Errorf("the time %s fits neither order", open)
		}
	})
}
