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
	lines := append(s.heading(title, fmt.Sprintf("an hour is FINAL %.0f hours after its end", lateness.Hours())),
		s.screen.Paint(screen.Dim, fmt.Sprintf("%-5s  %-9s %12s  %-*s %12s", "hour", "state", "revenue", barWidth, "█ by the hour's end  ░ late", "corrections")))
	for i := range traffic {
		lines = append(lines, s.row(s.opening.Add(time.Duration(i)*time.Hour)))
	}
	c := s.got.counters
	return append(lines, s.footing(s.figure(c.Counted, "counted"), s.figure(c.Duplicates, "duplicates"), s.figure(c.Conflicts, "conflicts"),
		s.figure(c.TooLate, "too late"), s.figure(c.Invalid, "invalid"))...)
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
