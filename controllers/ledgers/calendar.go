package ledgers

import (
	"errors"
	"fmt"
	"time"

	"github.com/robfig/cron/v3"

	"tidemark.dev/tidemark/api/v1alpha1"
)

// wallLayout is that of status.lastScheduled.
const wallLayout = "2006-01-02T15:04"

// calendar says when each day is due. Its ticks are readings of the zone's wall clock, held as if in UTC. So no
// tick is lost in the hour that daylight saving skips, and none comes twice in the hour that it repeats.
type calendar struct {
	// schedule is nil if there is none.
	schedule cron.Schedule
	zone     *time.Location
	daysBack int
}

func newCalendar(spec *v1alpha1.LedgerReconciliationSpec) (c calendar, err error) {
	c.daysBack = int(spec.DaysBack)
	if c.zone, err = time.LoadLocation(spec.TimeZone); err != nil || c.zone == time.Local {
		return c, fmt.Errorf("spec.timeZone: %q is not a zone such as Europe/London or UTC", spec.TimeZone)
	}
	if spec.Schedule == v1alpha1.ScheduleNever {
		return c, nil
	}
	if c.schedule, err = cron.ParseStandard("TZ=UTC " + spec.Schedule); err == nil && c.schedule.Next(time.Unix(0, 0)).IsZero() {
		err = errors.New("no date matches it")
	}
	if err != nil {
		return c, fmt.Errorf("spec.schedule: %w", err)
	}
	return c, nil
}

// wall reads the zone's clock at an instant.
func (c calendar) wall(instant time.Time) time.Time {
	_, offset := instant.In(c.zone).Zone()
	return instant.UTC().Add(time.Duration(offset) * time.Second)
}

// instant is when a tick is due. One that the clock skips is due as far after the change as it was into the gap.
func (c calendar) instant(tick time.Time) time.Time {
	at := time.Date(tick.Year(), tick.Month(), tick.Day(), tick.Hour(), tick.Minute(), 0, 0, c.zone)
	return at.Add(max(tick.Sub(c.wall(at)), 0)).UTC()
}

func (c calendar) date(tick time.Time) v1alpha1.Date {
	return v1alpha1.Date(tick.AddDate(0, 0, -c.daysBack).Format(time.DateOnly))
}

// cursor is the reading after which ticks are still to be run.
func (c calendar) cursor(ledger *v1alpha1.LedgerReconciliation) time.Time {
	last, errLast := time.Parse(wallLayout, ledger.Status.LastScheduled)
	start, errStart := time.Parse(time.DateOnly, string(ledger.Spec.StartDate))
	start = start.AddDate(0, 0, c.daysBack).Add(-time.Second)
	switch {
	case errStart == nil && (errLast != nil || start.After(last)):
		return start
	case errLast == nil:
		return last
	default:
		return c.wall(ledger.CreationTimestamp.Time)
	}
}

// next returns the tick to run after a cursor. Of several that are due for one day, the last stands for all.
func (c calendar) next(cursor, now time.Time) (tick time.Time, ok bool) {
	if c.schedule == nil {
		return tick, false
	}
	for tick = c.schedule.Next(cursor); !tick.IsZero(); {
		later := c.schedule.Next(tick)
		if c.date(later) != c.date(tick) || c.instant(later).After(now) {
			return tick, true
		}
		tick = later
	}
	return tick, false
}
