package decode

import (
	"errors"
	"fmt"
	"math/big"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"
)

var goodTimes = map[string][]string{
	"2026-09-24T10:15:00Z": {
		`"2026-09-24T10:15:00Z"`, `"2026-09-24t10:15:00z"`, `"2026-09-24 10:15:00 UTC"`, `"2026-09-24T10:15:00UTC"`,
		`"2026-09-24T19:15:00+09:00"`, `"2026-09-24T19:15:00+0900"`, `"2026-09-24 19:15:00 +0900"`, `"2026-09-24 10:15:00+00"`,
		`"2026-09-23T23:45:00-10:30"`, `"2026-09-24T10:15:00.000999-00:00"`,
		`1790244900`, `"1790244900"`, `1.7902449e9`, `1790244900000`, `1.7902449E12`,
	},
	"2026-09-24T10:15:00.12Z": {`"2026-09-24T10:15:00.12Z"`, `1790244900.12`},
	"2026-09-24T10:15:00.999Z": {
		`"2026-09-24T10:15:00.99999999999999999999Z"`, `1790244900.9999999`, `1790244900999.9`,
		`1790244900999999`, `1790244900999999999`, `"1790244900999999999"`,
	},
	"2016-12-31T23:59:59.999Z": {`"2016-12-31T23:59:60Z"`, `"2017-01-01T08:59:60.5+09:00"`},
	"2000-02-29T00:00:00Z":     {`"2000-02-29T00:00:00Z"`, `951782400`, `951782400000`, `951782400000000`, `951782400000000000`},
	"1970-01-01T00:00:00Z":     {`"1970-01-01T00:00:00Z"`, `"1969-12-31T23:00:00-01:00"`},
	"1980-01-01T00:00:00Z":     {`315532800`},
	"2286-11-20T17:46:39.999Z": {`9999999999999`, `9999999999999999999`},
	"9999-12-31T23:59:59.999Z": {`"9999-12-31T23:59:59.999Z"`},
}

var badTimes = map[error][]string{
	errMissing:   {``},
	errNull:      {`null`},
	errBool:      {`true`},
	errComposite: {`{}`},
	errNoZone:    {`"2026-09-24T10:15:00"`, `"2026-09-24 10:15:00.123"`},
	errTime: {
		`""`, `"now"`, `"2026-09-24"`, `"2026-09-24T10:15Z"`, `"2026/09/24 10:15:00Z"`, `"20260924T101500Z"`, `"2026-09-24_10:15:00Z"`,
		`"2026-09-24T10:15:00.Z"`, `"2026-09-24T10:15:00 "`, `"2026-09-24T10:15:00Z "`, `"2026-09-24T10:15:00 EST"`,
		`"2026-09-24T10:15:00+9"`, `"2026-09-24T10:15:00+9:00"`, `"2026-09-24T10:15:00 09:00"`, `"2026-09-24T1a:15:00Z"`,
	},
	errImpossible: {
		`"2026-02-29T00:00:00Z"`, `"2100-02-29T00:00:00Z"`, `"2024-02-30T00:00:00Z"`, `"2026-04-31T00:00:00Z"`, `"2026-13-01T00:00:00Z"`,
		`"0000-00-00T00:00:00Z"`, `"2026-01-00T00:00:00Z"`, `"2026-01-01T24:00:00Z"`, `"2026-01-01T00:60:00Z"`, `"2026-01-01T10:15:60Z"`,
		`"2016-12-31T23:59:61Z"`, `"2026-01-01T00:00:00+24:00"`, `"2026-01-01T00:00:00+00:60"`,
	},
	errYear: {`"1969-12-31T23:59:59.999Z"`, `"0001-01-01T00:00:00Z"`, `"0000-01-01T00:00:00Z"`, `"9999-12-31T23:00:00-01:00"`},
	errEpoch: {
		`0`, `-1790244900`, `315532799`, `10000000000`, `1e30`, `1e999999999999999999999`,
		`260924`, `20260924`, `"20260924"`, `202609241015`, `260924101500`, `20260924101500`, `"20260924101500"`,
		`20260924101500.123`, `20260924101500123`, `20260924101500123456`,
	},
}

func TestTime(t *testing.T) {
	for want, fields := range goodTimes {
		for _, field := range fields {
			millis, err := valueOf(t, field).Time()
			if got := time.UnixMilli(millis).UTC().Format(time.RFC3339Nano); err != nil || got != want {
				t.Errorf("%s: got %s, %v; want %s", field, got, err, want)
			}
		}
	}
	for want, fields := range badTimes {
		for _, field := range fields {
			if _, err := valueOf(t, field).Time(); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", field, err, want)
			}
		}
	}
}

func TestRandomTimes(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 50_000 {
		at := time.UnixMilli(r.Int64N(endOfTime - day)).Add(time.Duration(r.IntN(1e6)))
		text := at.In(time.FixedZone("", (r.IntN(2*24*60-1)-24*60+1)*60)).Format(time.RFC3339Nano)
		if got, err := (Value{Kind: String, Bytes: []byte(text)}).Time(); err != nil || got != at.UnixMilli() {
			t.Fatalf("%s: got %d, %v; want %d", text, got, err, at.UnixMilli())
		}
	}
}

var (
	calendarSyntax = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)[Tt ](\d\d:\d\d):(\d\d(?:\.\d+)?) ?(?:Z|z|UTC|([-+](?:[01]\d|2[0-3]))(?::?([0-5]\d))?)$`)
	epochSyntax    = regexp.MustCompile(`^\+?(\d+\.?\d*|\.\d+)([eE][-+]?0*\d{1,4})?$`)
)

// referenceTime is the documented rule, in terms of the standard library.
func referenceTime(text string) (millis int64, ok bool) {
	if epochSyntax.MatchString(text) {
		n, _ := new(big.Rat).SetString(text)
		for _, perSecond := range []int64{1, 1e3, 1e6, 1e9} {
			scaled := new(big.Rat).Mul(n, big.NewRat(1000, perSecond))
			if m := new(big.Int).Quo(scaled.Num(), scaled.Denom()); m.IsInt64() && m.Int64() >= firstEpoch && m.Int64() < 1e13 {
				return m.Int64(), true
			}
		}
	}
	m := calendarSyntax.FindStringSubmatch(text)
	if m == nil {
		return 0, false
	}
	seconds, zone, leap := m[3], "Z", strings.HasPrefix(m[3], "60")
	if leap {
		seconds = "59.999"
	}
	if m[4] != "" {
		zone = fmt.Sprintf("%s:%02s", m[4], m[5])
	}
	at, err := time.Parse(time.RFC3339, m[1]+"T"+m[2]+":"+seconds+zone)
	at = at.UTC()
	return at.UnixMilli(), err == nil && at.Year() >= 1970 && at.Year() <= 9999 && (!leap || at.Format("15:04") == "23:59")
}

func FuzzTime(f *testing.F) {
	add := func(fields []string) {
		for _, field := range fields {
			f.Add(strings.Trim(field, `"`))
		}
	}
	for _, fields := range goodTimes {
		add(fields)
	}
	for _, fields := range badTimes {
		add(fields)
	}
	f.Fuzz(func(t *testing.T, text string) {
		got, err := Value{Kind: String, Bytes: []byte(text)}.Time()
		if want, ok := referenceTime(text); ok != (err == nil) || ok && got != want {
			t.Fatalf("%q: got %d, %v; want %d, %v", text, got, err, want, ok)
		}
	})
}
