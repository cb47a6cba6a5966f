package decode

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"
)

// A shape's format takes an ID, a time, a user, an amount, a country, a platform and a time.
type shape struct {
	name, format string
	paths        []string
	uuid, epoch  bool
}

var flatPaths = []string{"event_id", "event_time", "user_id", "amount", "country", "received_at"}

var shapes = []shape{
	{
		name: "flat", paths: flatPaths, uuid: true,
		format: `{"event_id":%q,"event_time":%s,"user_id":%q,"amount":%s,"country":%q,"platform":%q,"received_at":%s}`,
	},
	{
		name: "spaced", paths: flatPaths,
		format: `{"platform": %[6]q, "amount": "%[4]s", "received_at": %[7]s, "user_id": %[3]q, "country": %[5]q, "event_time": %[2]s, "event_id": %[1]q}`,
	},
	{
		name: "epoch", paths: flatPaths, epoch: true,
		format: `{"event_id":%q,"event_time":%s,"user_id":%q,"amount":%s,"country":%q,"platform":%q,"received_at":%s}`,
	},
	{
		name: "nested", uuid: true,
		paths: []string{"messageId", "timestamp", "user.id", "properties.revenue", "context.geo.country", "receivedAt"},
		format: `{"type":"track","event":"Order Completed","messageId":%[1]q,"timestamp":%[2]s,"user":{"id":%[3]q,"name":"Zoë Müller","premium":true},` +
			`"context":{"app":{"name":"Shop","version":"4.12.0","build":4120},"os":{"name":%[6]q,"version":"17.4"},"geo":{"country":%[5]q,"city":null},"page":"https:\/\/example.com\/cart"},` +
			`"properties":{"revenue":%[4]s,"currency":"USD","products":[{"sku":"gem-100","price":4.99,"quantity":2},{"sku":"pass","price":9.5,"quantity":1}]},"receivedAt":%[7]s}`,
	},
}

// records differ in their lengths, so that the branch predictor cannot learn one.
func (s shape) records() [][]byte {
	r := rand.New(rand.NewPCG(1, 2))
	stamp := func() string {
		t := time.UnixMilli(1_790_000_000_000 + r.Int64N(day)).UTC()
		if s.epoch {
			return fmt.Sprint(t.UnixMilli())
		}
		return t.Format(`"2006-01-02T15:04:05.000Z"`)
	}
	records := make([][]byte, 4096)
	for i := range records {
		id := fmt.Sprintf("order-%d", r.Uint64()>>r.IntN(40))
		if s.uuid {
			id = fmt.Sprintf("%08x-%04x-4%03x-8%03x-%012x", r.Uint32(), r.IntN(1<<16), r.IntN(1<<12), r.IntN(1<<12), r.Uint64()>>16)
		}
		records[i] = fmt.Appendf(nil, s.format, id, stamp(), fmt.Sprint("u", r.IntN(3e6)), fmt.Sprintf("%d.%02d", r.IntN(200), r.IntN(100)),
			[]string{"BR", "JP", "US"}[r.IntN(3)], []string{"ios", "android", "web"}[r.IntN(3)], stamp())
	}
	return records
}

// readEvent does to a record of any shape what a reader does.
func readEvent(j *JSON, record []byte) error {
	v, err := j.Decode(record)
	if err != nil {
		return err
	}
	if _, err = v[0].Text(); err != nil {
		return err
	}
	if _, err = v[1].Time(); err != nil {
		return err
	}
	if _, err = v[3].Amount(); err != nil {
		return err
	}
	if _, err = v[4].Text(); err != nil {
		return err
	}
	_, err = v[5].Time()
	return err
}

func BenchmarkEvent(b *testing.B) { benchmarkShapes(b, readEvent) }

func BenchmarkDecode(b *testing.B) {
	benchmarkShapes(b, func(j *JSON, record []byte) error {
		_, err := j.Decode(record)
		return err
	})
}

func benchmarkShapes(b *testing.B, read func(*JSON, []byte) error) {
	for _, s := range shapes {
		b.Run(s.name, func(b *testing.B) {
			j, records := newJSON(b, s.paths...), s.records()
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				if err := read(j, records[i%len(records)]); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(len(records[0])), "bytes/record")
		})
	}
}

func newJSON(t testing.TB, paths ...string) *JSON {
	t.Helper()
	j, err := NewJSON(paths)
	if err != nil {
		t.Fatal(err)
	}
	return j
}
