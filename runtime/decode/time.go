package decode

import (
	"errors"
	"time"

	"tidemark.dev/tidemark/runtime/money/decimal"
)

const (
	second = 1000
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour

	// endOfTime is 10000-01-01T00:00:00Z.
	endOfTime = 253_402_300_800 * second
	// firstEpoch is 1980-01-01T00:00:00Z. A compact date and time of twelve
	// digits, such as 202609241015, would be milliseconds in the 1970s.
	firstEpoch = 315_532_800 * second
)

var (
	errTime         = errors.New("is not a time with a zone, such as 2026-01-02T15:04:05Z")
	errNoZone       = errors.New("has no time zone: add Z or an offset, as in 2026-01-02T15:04:05Z, or set input.timeZone")
	errSkippedTime  = errors.New("does not exist in input.timeZone, whose clocks go forward over it")
	errRepeatedTime = errors.New("happens twice in input.timeZone, whose clocks go back over it: it needs an offset")
	errImpossible   = errors.New("is a date or time that does not exist")
	errYear         = errors.New("is outside the years 1970 to 9999")
	errEpoch        = errors.New("is a number but not an epoch time from 1980 to 2286 in seconds, milliseconds, microseconds or nanoseconds")
)

// Time returns the value as Unix milliseconds, rounded down. It reads RFC 3339
// and its common variants, and epoch times as numbers or strings.
func (v Value) Time() (unixMillis int64, err error) { return v.TimeIn(nil) }

// TimeIn is Time with a zone, which may be nil, for the times that name none.
func (v Value) TimeIn(zone *time.Location) (unixMillis int64, err error) {
	if v.Kind != Number && v.Kind != String {
		return 0, v.wrongKind()
	}
	if v.Cell != 0 {
		return v.Cell.time(v.Bytes, zone)
	}
	if isCalendarTime(v.Bytes) {
		return calendarTime(v.Bytes, zone)
	}
	return epochTime(v.Bytes)
}

func isCalendarTime(b []byte) bool { return len(b) >= len(dateAndClock) && b[4] == '-' && b[7] == '-' }

// epochTime tells the unit by the digits before the point: 9 or 10 for seconds,
// and three more for each finer unit. The lengths in between are refused, and
// with them compact dates (8, 14, 17 or 20 digits).
func epochTime(text []byte) (int64, error) {
	var n decimal.Number
	if !n.Parse(text) {
		return 0, errTime
	}
	if n.Negative || n.Point < 9 || n.Point > 19 || n.Point%3 == 2 {
		return 0, errEpoch
	}
	millis := int64(n.Digits(0, 12+n.Point%3))
	if millis < firstEpoch {
		return 0, errEpoch
	}
	return millis, nil
}

const dateAndClock = "2006-01-02T15:04:05"

func calendarTime(b []byte, local *time.Location) (int64, error) {
	_ = b[len(dateAndClock)-1]
	century, yy, month, dd := twoDigits(b, 0), twoDigits(b, 2), twoDigits(b, 5), twoDigits(b, 8)
	hh, mm, ss := twoDigits(b, 11), twoDigits(b, 14), twoDigits(b, 17)
	if century|yy|month|dd|hh|mm|ss < 0 || b[13] != ':' || b[16] != ':' || b[10] != 'T' && b[10] != 't' && b[10] != ' ' {
		return 0, errTime
	}

	i, fraction := len(dateAndClock), int64(0)
	if i+1 < len(b) && b[i] == '.' && b[i+1]-'0' <= 9 {
		for i++; i < len(b) && b[i]-'0' <= 9; i++ {
			if place := i - len(dateAndClock+"."); place < len(fractionPlaces) {
				fraction += int64(b[i]-'0') * fractionPlaces[place]
			}
		}
	}
	var offset int64
	zoned := i < len(b) || local == nil
	if zone := b[i:]; zoned && string(zone) != "Z" {
		var err error
		if offset, err = zoneOffset(zone); err != nil {
			return 0, err
		}
	}

	days, ok := daysSinceEpoch(century*100+yy, month, dd)
	if !ok || hh > 23 || mm > 59 || ss > 60 {
		return 0, errImpossible
	}
	millis := days*day + hh*hour + mm*minute - offset
	if !zoned {
		wall := millis + min(ss, 59)*second
		at, err := fromWallClock(wall, local)
		if err != nil {
			return 0, err
		}
		millis += at - wall
	}
	if millis < 0 || millis >= endOfTime {
		return 0, errYear
	}
	if ss == 60 {
		// A leap second ends a UTC day, and its money belongs to that day.
		if (millis+minute)%day != 0 {
			return 0, errImpossible
		}
		return millis + minute - 1, nil
	}
	return millis + ss*second + fraction, nil
}

// fromWallClock returns the one instant at which a zone's clocks show a time. No zone changes its offset
// twice in two days, so the offsets of the day before and the day after are the only candidates.
func fromWallClock(wall int64, zone *time.Location) (int64, error) {
	offsetAt := func(millis int64) int64 {
		_, seconds := time.UnixMilli(millis).In(zone).Zone()
		return int64(seconds) * second
	}
	before, after := offsetAt(wall-day), offsetAt(wall+day)
	if before == after {
		return wall - before, nil
	}
	switch early, late := offsetAt(wall-before) == before, offsetAt(wall-after) == after; {
	case early && late:
		return 0, errRepeatedTime
	case early:
		return wall - before, nil
	case late:
		return wall - after, nil
	default:
		return 0, errSkippedTime
	}
}

var fractionPlaces = [...]int64{100, 10, 1}

// twoDigits reads b[i:i+2], and is negative unless both are digits.
func twoDigits(b []byte, i int) int64 {
	tens, ones := b[i]-'0', b[i+1]-'0'
	if tens > 9 || ones > 9 {
		return -1
	}
	return int64(tens)*10 + int64(ones)
}

func zoneOffset(zone []byte) (int64, error) {
	if len(zone) == 0 {
		return 0, errNoZone
	}
	if zone[0] == ' ' {
		zone = zone[1:]
	}
	var mm int64
	switch {
	case string(zone) == "Z" || string(zone) == "z" || string(zone) == "UTC":
		return 0, nil
	case len(zone) == len("+09:00") && zone[3] == ':', len(zone) == len("+0900"):
		mm = twoDigits(zone, len(zone)-2)
	case len(zone) != len("+09"):
		return 0, errTime
	}
	hh := twoDigits(zone, 1)
	switch {
	case hh|mm < 0 || zone[0] != '+' && zone[0] != '-':
		return 0, errTime
	case hh > 23 || mm > 59:
		return 0, errImpossible
	case zone[0] == '-':
		return -(hh*hour + mm*minute), nil
	default:
		return hh*hour + mm*minute, nil
	}
}

// daysBefore[m] counts the days of a common year before month m+1.
var daysBefore = [...]int64{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

// daysSinceEpoch stands in for time.Date, which costs more than all the rest of
// the parsing and turns 30 February into March.
func daysSinceEpoch(year, month, dd int64) (days int64, exists bool) {
	if month < 1 || month > 12 || dd < 1 {
		return 0, false
	}
	if dd > daysBefore[month]-daysBefore[month-1] {
		leap := year%4 == 0 && (year%100 != 0 || year%400 == 0)
		if !leap || month != 2 || dd != 29 {
			return 0, false
		}
	}
	through := uint32(year) // the last year whose February is over
	if month <= 2 {
		through = uint32(max(year-1, 0))
	}
	const leapDaysBefore1970 = 1969/4 - 1969/100 + 1969/400
	leapDays := int64(through/4-through/100+through/400) - leapDaysBefore1970
	return (year-1970)*365 + leapDays + daysBefore[month-1] + dd - 1, true
}
