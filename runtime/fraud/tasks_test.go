package fraud_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/source"
	"tidemark.dev/tidemark/runtime/statedir"
)

var update = flag.Bool("update", false, "write the golden state again")

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// pair is a parser, one shard and a merger.
type pair struct {
	*testing.T
	rules  engine.Workload
	parser engine.Parser
	shard  engine.ShardLogic
	merger engine.MergerLogic
	disk   engine.Disk
}

var origin = engine.Origin{Pipeline: "p", Generation: 1, Topics: []string{"swipes"}, ClosedThrough: engine.None}

func openPair(t *testing.T, spec string) *pair {
	p := &pair{T: t, disk: engine.Disk{MemoryBytes: 4 << 10}}
	var err error
	p.disk.Dir, err = statedir.New(vfs.NewMem(), "d", 1)
	must(t, err)
	p.rules, err = load(spec)
	must(t, err)
	p.parser, err = p.rules.NewParser(decode.JSONFormat)
	must(t, err)
	p.open(nil, nil)
	return p
}

func (p *pair) open(shard, merger []byte) {
	var err error
	p.shard, err = p.rules.OpenShard(origin, shard, p.disk)
	must(p, err)
	p.merger, err = p.rules.OpenMerger(origin, merger, engine.Disk{})
	must(p, err)
}

// reopen replaces both tasks with ones that have only what they saved, and returns that.
func (p *pair) reopen() (shard, merger []byte) {
	merger, _, err := p.merger.Save()
	must(p, err)
	shard, p.disk.Files, err = p.shard.Save()
	must(p, err)
	for _, table := range p.shard.Tables() {
		table.Close()
	}
	p.open(shard, merger)
	return shard, merger
}

// swipe returns a record whose time and arrival are some milliseconds after the start of 2026.
func swipe(id, card string, millis int64, at location, headers ...source.Header) *decode.Record {
	return &decode.Record{Record: source.Record{Timestamp: start + millis, Headers: headers,
		Value: fmt.Appendf(nil, `{"transaction_id":%q,"card_id":%q,"timestamp":%d,"lat":%v,"lon":%v}`, id, card, start+millis, at.Lat, at.Lon)}}
}

const start, minute, hour = 1_767_225_600_000, 60_000, 3_600_000

var newYork, london = location{40.7128, -74.006}, location{51.5074, -0.1278}

func (p *pair) apply(settled bool, records ...*decode.Record) {
	var batch []engine.Record
	for _, record := range records {
		payload, _, err := p.parser.Parse(nil, record, 2*start)
		must(p, err)
		batch = append(batch, engine.Record{Payload: payload, Settled: settled})
	}
	must(p, p.shard.Apply(batch))
}

func (p *pair) drain() []sink.Row {
	var out engine.Output
	p.shard.Drain(func(payload []byte) { must(p, p.merger.Apply([]engine.Record{{Payload: payload}}, &out)) })
	return out.Rows
}

func (p *pair) decode(from sink.Row) (r row) {
	must(p, json.Unmarshal(from.Value, &r))
	return r
}

func TestADecisionAsItIsWritten(t *testing.T) {
	p := openPair(t, "")
	p.apply(false, swipe("A", `c"1`, 0, location{0, 0}), swipe("B", `c"1`, hour, location{0, 90}))
	var got string
	for _, r := range p.drain() {
		got += fmt.Sprintf("%s %s\n", r.Key, r.Value)
	}
	// A quarter of the equator is 3958.8 * pi / 2 miles.
	const want = `A {"pipeline":"p","transaction_id":"A","card_id":"c\"1","event_time":"2026-01-01T00:00:00Z","decision":"APPROVE"}
B {"pipeline":"p","transaction_id":"B","card_id":"c\"1","event_time":"2026-01-01T01:00:00Z","decision":"DECLINE","evidence":{"distance_miles":6218.468,` +
		`"elapsed_seconds":3600,"speed_mph":6219,"location":{"lat":0,"lon":90},"other_time":"2026-01-01T00:00:00Z","other_location":{"lat":0,"lon":0}}}` + "\n"
	if got != want {
		t.Errorf("got\n%swant\n%s", got, want)
	}
}

func TestASettledSwipeIsReplayedForTheStateAlone(t *testing.T) {
	p := openPair(t, "")
	p.shard.Advance(start)
	p.apply(true, swipe("A", "card", 0, newYork),
		swipe("A", "card", 0, london), swipe("late", "card", -25*hour, newYork), swipe("nowhere", "card", 0, location{91, 0}))
	p.apply(false, swipe("A", "card", 0, newYork), swipe("B", "card", minute, london))
	if rows := p.drain(); len(rows) != 1 || p.decode(rows[0]).Transaction != "B" || p.decode(rows[0]).Evidence == nil {
		t.Errorf("want only the decline of B, got %d rows", len(rows))
	}
}

func TestPlacesAndIDsExpire(t *testing.T) {
	p := openPair(t, "allowedLateness: 1h")
	p.apply(false, swipe("A", "card", 0, newYork))
	p.reopen()
	// The card could be anywhere after 20h43m42s.
	for _, step := range []struct{ watermark, entries int64 }{{hour, 2}, {hour + minute, 1}, {21*hour + 43*minute, 1}, {21*hour + 44*minute, 0}} {
		p.shard.Advance(start + step.watermark)
		var entries int64
		for _, table := range p.shard.Tables() {
			_, n := table.Size()
			entries += n
		}
		if entries != step.entries {
			t.Errorf("after %d minutes there are %d entries, want %d", step.watermark/minute, entries, step.entries)
		}
	}
}

// The engine stores these bytes under frame.Semantics, which must rise if they change.
func TestTheStoredFormStays(t *testing.T) {
	p, trace := openPair(t, "allowedLateness: 0s"), source.Header{Key: "traceparent", Value: []byte("00-1")}
	p.apply(false, swipe("A", "card", hour, newYork), swipe("B", "card", hour, london), swipe("C", "card", hour, location{91, 0}))
	p.drain()
	p.shard.Advance(start + hour)
	p.apply(false, swipe("late", "card", 0, newYork, trace), swipe("D", "card", hour, newYork), swipe("0f8fad5b-d9cb-469f-a165-70867728950e", "card", hour, london, trace))
	shard, merger := p.reopen()
	got := fmt.Appendf(nil, "shard %x\nmerger %x\n", shard, merger)
	for _, r := range p.drain() {
		got = fmt.Appendf(got, "%s %s\n", r.Value, strings.Join(headersOf(r), " "))
	}
	got = fmt.Appendf(got, "declined %d\n", p.merger.Totals().Declined)
	const path = "testdata/state1"
	if *update {
		must(t, os.WriteFile(path, got, 0o644))
	}
	want, err := os.ReadFile(path)
	if must(t, err); !slices.Equal(got, want) {
		t.Errorf("the state, and the rows that it owes, are\n%swant\n%s", got, want)
	}

	if _, err := p.rules.OpenShard(origin, shard[:len(shard)-1], p.disk); err == nil {
		t.Error("a shard has opened from a shortened state")
	}
	if _, err := p.rules.OpenShard(origin, shard, engine.Disk{Dir: p.disk.Dir}); err == nil {
		t.Error("a shard has opened without its files")
	}
	if _, err := p.rules.OpenMerger(origin, merger[:len(merger)-1], engine.Disk{}); err == nil {
		t.Error("a merger has opened from a shortened state")
	}
}
