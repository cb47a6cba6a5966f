package display

import (
	"testing"
	"time"
)

func TestFigures(t *testing.T) {
	for _, c := range [][2]string{
		{Duration(24 * time.Hour), "24h"}, {Duration(90 * time.Second), "1m30s"}, {Duration(0), "0s"}, {Duration(10 * time.Minute), "10m"},
		{Duration(time.Hour + time.Second), "1h0m1s"}, {About(time.Hour + 89*time.Second), "1h1m"}, {About(-1234 * time.Millisecond), "-1.2s"},
		{Bytes(0), "0 B"}, {Bytes(999_600), "1 MB"}, {Bytes(4.861e9), "4.86 GB"},
		{Count(999), "999"}, {Count(-123456), "-123,456"}, {Count(1234567), "1,234,567"},
		{Percent(0), "0%"}, {Percent(1), "100%"}, {Percent(0.9999), "99.99%"}, {Percent(0.99), "99%"}, {Percent(0.99999987), "99.999987%"}, {Percent(1.234e-7), "0.0000123%"},
		{Bar(0, 0, 4), ""}, {Bar(1, 1e9, 4), "▏"}, {Bar(-5, 8, 4), "██▌"}, {Bar(8, 8, 4), "████"},
		{Cut("größer", 6), "größer"}, {Cut("größere", 6), "größe…"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}

func TestRecordsCannotControlTheTerminal(t *testing.T) {
	var page Page
	page.Line("%s", "a\x1b[2J\nb")
	page.Table([]string{"x\ty\xff", "1"}, []string{"z", ""})
	if want := "a�[2J b\n  x y�  1\n  z\n"; page.String() != want {
		t.Errorf("got %q, want %q", page.String(), want)
	}
}
