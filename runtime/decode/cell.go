package decode

import (
	"bytes"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Cell says how a CSV file spells numbers and dates. What it leaves open is settled by each value alone, and
// a value with two readings is Blocked.
type Cell uint8

// The flags of a Cell.
const (
	// AnyCell is set for every cell.
	AnyCell Cell = 1 << iota
	DecimalPoint
	DecimalComma
	// CommaDelimited makes 1.234 a decimal: the places that group digits with points save with semicolons.
	CommaDelimited
	DayFirst
	MonthFirst
)

// The notations of a number without its sign. Groups are of three digits or, in India, of two before the last.
var (
	withPoint = regexp.MustCompile(`^(\d*(\.\d*)?([eE][-+]?\d+)?|([1-9]\d{0,2}(,\d{3})+|[1-9]\d?(,\d\d)+,\d{3}|` + spaced + `)(\.\d*)?)$`)
	withComma = regexp.MustCompile(`^(\d*(,\d*)?([eE][-+]?\d+)?|([1-9]\d{0,2}(\.\d{3})+|` + spaced + `)(,\d*)?)$`)
)

const spaced = `[1-9]\d{0,2}([ '’\x{a0}\x{202f}]\d{3})+`

// numeral returns a cell in the notation of money.Parse, or as it is if it is no number.
func (c Cell) numeral(cell []byte) ([]byte, error) {
	start := 0
	if at(cell, 0) == '-' {
		start++
	}
	whole := digitsEnd(cell, start)
	if whole == len(cell) {
		return cell, nil
	}
	if decimals := len(cell) - whole - 1; digitsEnd(cell, whole+1) == len(cell) {
		if cell[whole] == '.' && c&DecimalComma == 0 && (decimals != 3 || c&(DecimalPoint|CommaDelimited) != 0) {
			return cell, nil
		} else if cell[whole] == ',' && c&DecimalPoint == 0 && decimals != 3 {
			return bytes.Replace(cell, []byte{','}, []byte{'.'}, 1), nil
		}
	}

	sign, digits := cutCellSign(string(cell))
	point, comma := withPoint.MatchString(digits), withComma.MatchString(digits)
	asPoint, asComma := sign+plainDigits(digits, '.'), sign+plainDigits(digits, ',')
	declared := c & (DecimalPoint | DecimalComma)
	switch {
	case !point && !comma:
		return cell, nil
	case point && (declared == DecimalPoint || asPoint == asComma):
		return []byte(asPoint), nil
	case comma && declared == DecimalComma:
		return []byte(asComma), nil
	case declared != 0:
		return nil, &Blocked{fmt.Errorf("is %q, which does not fit input.csv.decimalMark; correct the one or the other", cell)}
	case !comma, point && c&CommaDelimited != 0 && !strings.Contains(digits, ","):
		return []byte(asPoint), nil
	case !point:
		return []byte(asComma), nil
	}
	return nil, &Blocked{fmt.Errorf("is %q, which could be %s or %s; set input.csv.decimalMark to Point for the first or Comma for the second", cell, asPoint, asComma)}
}

// cutCellSign also knows the minus sign of Unicode, a trailing minus and an accountant's parentheses.
func cutCellSign(cell string) (sign, digits string) {
	cell = strings.TrimSpace(cell)
	for _, around := range [][2]string{{"-", ""}, {"−", ""}, {"", "-"}, {"(", ")"}} {
		if rest, ok := strings.CutPrefix(cell, around[0]); ok && strings.HasSuffix(rest, around[1]) {
			return "-", strings.TrimSuffix(rest, around[1])
		}
	}
	return "", strings.TrimPrefix(cell, "+")
}

// plainDigits drops the grouping of a number whose decimal mark is given.
func plainDigits(number string, mark rune) string {
	return strings.Map(func(r rune) rune {
		switch {
		case r == mark:
			return '.'
		case r >= '0' && r <= '9' || strings.ContainsRune("eE+-", r):
			return r
		}
		return -1
	}, number)
}

var (
	sheetTime  = regexp.MustCompile(`^(\d{1,4})([-/.])(\d{1,2})[-/.](\d{1,4}),?[ T]+(\d{1,2}):(\d\d)(:\d\d(?:\.\d+)?)?(?:[ \x{202f}]?([AaPp])[Mm])?(.*)$`)
	namedMonth = regexp.MustCompile(`^(\d{1,2})[ -]([A-Za-z]{3})[ -](\d{4})(.*)$`)
	// A spreadsheet shows a long number with six digits, and saves what it shows.
	shortened = regexp.MustCompile(`^\d[.,]\d{1,5}E\+\d\d$`)
)

// checkWhole stops at a time or an ID that has lost digits, and so equals its neighbours.
func checkWhole(cell []byte) error {
	if at(cell, len(cell)-len("+00")) == '+' && shortened.Match(cell) {
		return &Blocked{fmt.Errorf("is %q: a spreadsheet has dropped its last digits; export the column as text", cell)}
	}
	return nil
}

// time also reads times without seconds, with AM or PM, with the year last, and with a month such as Sep.
func (c Cell) time(cell []byte, zone *time.Location) (int64, error) {
	if isCalendarTime(cell) && cell[16] == ':' && cell[len(cell)-1]|' ' != 'm' {
		return calendarTime(cell, zone)
	}
	if digitsEnd(cell, 0) == len(cell) {
		return epochTime(cell)
	}
	if err := checkWhole(cell); err != nil {
		return 0, err
	}
	if parts := namedMonth.FindSubmatch(cell); parts != nil {
		if month, err := time.Parse("Jan", string(parts[2])); err == nil {
			cell = fmt.Appendf(nil, "%s-%d-%s%s", parts[3], month.Month(), parts[1], parts[4])
		}
	}
	parts := sheetTime.FindStringSubmatch(string(cell))
	if parts == nil {
		return epochTime(cell)
	}
	number := func(i int) int {
		n, _ := strconv.Atoi(parts[i]) // at most four digits
		return n
	}
	year, month, dd, hh := number(1), number(3), number(4), number(5)
	if len(parts[1]) != 4 {
		year, dd = dd, year
		if len(parts[4]) == 2 && c&(DayFirst|MonthFirst) != 0 {
			year += 2000
		}
		switch {
		case c&MonthFirst != 0:
			month, dd = dd, month
		case c&DayFirst != 0:
		case len(parts[4]) != 4 || parts[2] != "." && dd != month && dd <= 12 && month <= 12:
			return 0, &Blocked{fmt.Errorf("is %q, which does not tell the day from the month; set input.csv.dateOrder to DayFirst or MonthFirst", cell)}
		case month > 12:
			month, dd = dd, month
		}
	}
	if half := strings.ToUpper(parts[8]); half != "" {
		if hh < 1 || hh > 12 {
			return 0, errImpossible
		}
		if hh %= 12; half == "P" {
			hh += 12
		}
	}
	if parts[7] == "" {
		parts[7] = ":00"
	}
	return calendarTime(fmt.Appendf(nil, "%04d-%02d-%02dT%02d:%s%s%s", year, month, dd, hh, parts[6], parts[7], parts[9]), zone)
}
