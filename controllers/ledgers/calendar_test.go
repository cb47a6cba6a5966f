package ledgers

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"tidemark.dev/tidemark/api/v1alpha1"
)

func TestEachDayIsDueOnceWhateverTheClocksDo(t *testing.T) {
	for _, c := range []struct {
		schedule, zone string
		daysBack       int32
		start          v1alpha1.Date
		want           string
	}{
		{"0 0 * * *", "UTC", 1, "2026-01-31", "2026-01-31 at 02-01 00:00, 2026-02-01 at 02-02 00:00"},
		{"0 0 * * *", "Asia/Tokyo", 1, "2026-01-31", "2026-01-31 at 01-31 15:00, 2026-02-01 at 02-01 15:00"},
		{"0 22 * * 1-5", "America/New_York", 0, "2026-01-30", "2026-01-30 at 01-31 03:00, 2026-02-02 at 02-03 03:00"},
		// The hour is skipped, then repeated, and then midnight itself is skipped.
		{"30 2 * * *", "America/New_York", 0, "2026-03-08", "2026-03-08 at 03-08 07:30, 2026-03-09 at 03-09 06:30"},
		{"30 1 * * *", "America/New_York", 0, "2026-11-01", "2026-11-01 at 11-01 05:30, 2026-11-02 at 11-02 06:30"},
		{"@daily", "America/Santiago", 1, "2026-09-05", "2026-09-05 at 09-06 04:00, 2026-09-06 at 09-07 03:00"},
		// Missed ticks of one day are one run.
		{"@hourly", "UTC", 0, "2026-01-31", "2026-01-31 at 01-31 23:00, 2026-02-01 at 02-01 23:00"},
	} {
		l := &v1alpha1.LedgerReconciliation{Spec: v1alpha1.LedgerReconciliationSpec{Schedule: c.schedule, TimeZone: c.zone, DaysBack: c.daysBack, StartDate: c.start}}
		calendar, err := newCalendar(&l.Spec)
		must(t, err)
		var got []string
		for range 2 {
			tick, _ := calendar.next(calendar.cursor(l), time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC))
			l.Status.LastScheduled = tick.Format(wallLayout)
			got = append(got, fmt.Sprintf("%s at %s", calendar.date(tick), calendar.instant(tick).Format("01-02 15:04")))
		}
		if strings.Join(got, ", ") != c.want {
			t.Errorf("%s in %s: %v, want %s", c.schedule, c.zone, got, c.want)
		}
	}
}
