package manifest

import (
	"bytes"
	"strings"
	"testing"
)

func TestFraudRefusesWhatWouldHaveNoEffect(t *testing.T) {
	postgres := func(fields string) string {
		return "sinks: [{postgres: {connection: {name: a, key: b}, " + fields + "}}]"
	}
	for fields, want := range map[string]string{
		"watermark: {maxAge: 24h1s}":            "",
		"watermark: {maxAge: 24h}":              "spec.watermark.maxAge: must exceed allowedLateness",
		"allowedLateness: 1d":                   "spec.allowedLateness: must be whole milliseconds",
		"archive: {}":                           "spec.archive: is only for a RevenuePipeline",
		"input: {amount: {scale: 2}}":           "spec.input: takes no amount",
		redisSink:                               "redis is only for a TrendingPipeline",
		postgres("table: t"):                    "",
		postgres("schema: s"):                   "a table other than revenue",
		postgres("table: t, mode: Changelog"):   "postgres.mode must be left out",
		postgres("table: t, servingTable: now"): "needs mode Changelog",
	} {
		_, err := LoadAny(bytes.Replace(with(t, "{"+fields+"}"), []byte("RevenuePipeline"), []byte("FraudPipeline"), 1))
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", fields, err, want)
		}
	}
}
