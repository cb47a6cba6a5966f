package demo

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"tidemark.dev/tidemark/demo/screen"
	"tidemark.dev/tidemark/runtime/revenue"
)

const (
	title       = "Tidemark: exact hourly revenue from messy purchases"
	clockFormat = "15:04"
	// corrected labels an ON_TIME hour that late purchases have changed.
	corrected = "corrected"
	barWidth  = 34
)

var styles = map[string]screen.Style{
	revenue.Early: screen.Yellow, revenue.OnTime: screen.Cyan, corrected: screen.Purple, revenue.Final: screen.Green,
}

func (s *show) label(start time.Time) string {
	hour := s.got.hours[start]
	if hour.state == revenue.OnTime && hour.cents != s.onTime[start] {
		return corrected
	}
	return hour.state
}

func (s *show) picture() []string {
	paint, watermark := s.screen.Paint, "--:--"
	if totals := s.status.Totals; totals != nil && !totals.Watermark.IsZero() {
		watermark = totals.Watermark.Format(clockFormat)
	}
	lines := []string{
		paint(screen.Bold, title),
		fmt.Sprintf("clock %s   watermark %s   %s", paint(screen.Bold, s.clock.Format(clockFormat)), paint(screen.Bold, watermark),
			paint(screen.Dim, fmt.Sprintf("an hour is FINAL %.0f hours after its end", lateness.Hours()))),
		"",
		paint(screen.Dim, fmt.Sprintf("%-5s  %-9s %12s  %-*s %12s", "hour", "state", "revenue", barWidth, "█ by the hour's end  ░ late", "corrections")),
	}
	for i := range traffic {
		lines = append(lines, s.row(s.opening.Add(time.Duration(i)*time.Hour)))
	}

	c := s.got.counters
	figure := func(n int64, what string) string { return paint(screen.Bold, grouped(n)) + " " + what }
	var workers []string
	for _, w := range s.status.Workers {
		state := paint(screen.Green, fmt.Sprintf("runs %d tasks", w.Tasks))
		if w.Stopped {
			state = paint(screen.Red, "stopped")
		}
		workers = append(workers, w.Name+" "+state)
	}
	return append(lines, "",
		strings.Join([]string{
			figure(c.Counted, "counted"), figure(c.Duplicates, "duplicates"), figure(c.Conflicts, "conflicts"),
			figure(c.TooLate, "too late"), figure(c.Invalid, "invalid"),
		}, "  "),
		strings.Join(workers, "   "),
		paint(screen.Dim, s.news))
}

func (s *show) row(start time.Time) string {
	hour, known := s.got.hours[start]
	if !known {
		return s.screen.Paint(screen.Dim, start.Format(clockFormat))
	}
	// The scale is fixed, so that a bar moves only when its hour does. A record brings in under $45 on average.
	cells := func(cents int64) int {
		return min(max(int(cents*barWidth/int64(slices.Max(traffic[:])*4_500)), 0), barWidth)
	}
	solid, change := cells(hour.cents), ""
	if first, ended := s.onTime[start]; ended && first != hour.cents {
		solid, change = min(solid, cells(first)), dollars(hour.cents-first)
		if hour.cents > first {
			change = "+" + change
		}
	}
	label := s.label(start)
	paint := func(text string) string { return s.screen.Paint(styles[label], text) }
	bar := strings.Repeat("█", solid) + strings.Repeat("░", cells(hour.cents)-solid)
	return strings.TrimRight(fmt.Sprintf("%s  %s %12s  %s %12s", start.Format(clockFormat),
		paint(fmt.Sprintf("%-9s", label)), dollars(hour.cents), paint(fmt.Sprintf("%-*s", barWidth, bar)), change), " ")
}

// verdict closes a demo whose books agree with the recount.
func (s *show) verdict() []string {
	var total int64
	for _, hour := range s.got.hours {
		total += hour.cents
	}
	return []string{"", s.screen.Paint(screen.Green, fmt.Sprintf("Exact: all %d hours (%s) match a recount of the %s records.",
		len(s.got.hours), dollars(total), grouped(s.got.counters.Records)))}
}

// grouped writes a number that is not negative with commas between the thousands.
func grouped(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", grouped(n/1000), n%1000)
}

func dollars(cents int64) string {
	if cents < 0 {
		return "-" + dollars(-cents)
	}
	return fmt.Sprintf("$%s.%02d", grouped(cents/100), cents%100)
}
