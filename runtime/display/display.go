// Package display formats figures, tables and bars for a terminal.
package display

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
)

// Page is text in the making.
type Page struct{ strings.Builder }

// Line adds a line. What it holds cannot move the cursor or start another.
func (p *Page) Line(format string, args ...any) {
	p.WriteString(printable(fmt.Sprintf(format, args...)) + "\n")
}

// Section adds a heading after a blank line.
func (p *Page) Section(format string, args ...any) {
	p.WriteString("\n")
	p.Line(format, args...)
}

// Table adds rows, indented and in columns.
func (p *Page) Table(rows ...[]string) {
	var aligned strings.Builder
	w := tabwriter.NewWriter(&aligned, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for _, cell := range row {
			_, _ = fmt.Fprint(w, "\t", printable(cell)) // A Builder never fails.
		}
		_, _ = fmt.Fprintln(w)
	}
	_ = w.Flush()
	for line := range strings.Lines(aligned.String()) {
		p.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
}

// printable defuses the control characters that a record or a message may hold.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return ' '
		} else if !unicode.IsPrint(r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

// Cut shortens a text to so many characters.
func Cut(text string, most int) string {
	if kept := fmt.Sprintf("%.*s", most, text); kept != text {
		return fmt.Sprintf("%.*s…", most-1, text)
	}
	return text
}

// Bar draws a value's size against the greatest, in eighths of a character. Anything but zero shows.
func Bar(value, greatest float64, width int) string {
	if value == 0 {
		return ""
	}
	eighths := max(1, int(math.Round(math.Abs(value/greatest)*float64(8*width))))
	return strings.Repeat("█", eighths/8) + []string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}

// Duration writes a duration exactly, as a spec does: 90s is 1m30s, and a day 24h.
func Duration(d time.Duration) string {
	text := d.String()
	if strings.HasSuffix(text, "m0s") {
		text = strings.TrimSuffix(text, "0s")
	}
	if strings.HasSuffix(text, "h0m") {
		text = strings.TrimSuffix(text, "0m")
	}
	return text
}

// About writes a duration in its two greatest units.
func About(d time.Duration) string {
	switch size := d.Abs(); {
	case size >= time.Hour:
		d = d.Round(time.Minute)
	case size >= 10*time.Second:
		d = d.Round(time.Second)
	case size >= time.Second:
		d = d.Round(100 * time.Millisecond)
	}
	return Duration(d.Round(time.Millisecond))
}

// Time writes an instant in UTC, or a dash for the zero time.
func Time(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.UTC().Format(time.RFC3339)
}

// Bytes writes a size in decimal units.
func Bytes(n float64) string {
	units := []string{"B", "kB", "MB", "GB", "TB", "PB"}
	for n >= 999.5 && len(units) > 1 {
		n, units = n/1000, units[1:]
	}
	return significant(n, 3) + " " + units[0]
}

// Count writes a number with its thousands apart.
func Count(n int64) string {
	text := strconv.FormatInt(n, 10)
	for i := len(text) - 3; i > 0 && text[i-1] != '-'; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// Percent writes a share with enough digits to tell it from none and from all.
func Percent(share float64) string {
	if share > 0.9 && share < 1 {
		rest := 100 - 100*share
		return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(100*share, 'f', 1-int(math.Floor(math.Log10(rest)+1e-6)), 64), "0"), ".") + "%"
	}
	return significant(100*share, 3) + "%"
}

func significant(n float64, digits int) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(n, 'e', digits-1, 64), 64) // It was just written.
	return strconv.FormatFloat(rounded, 'f', -1, 64)
}
