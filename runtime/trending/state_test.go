package trending_test

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/source"
	"tidemark.dev/tidemark/runtime/statedir"
)

var update = flag.Bool("update", false, "write the golden state again")

// pair is one shard and a merger, with windows of two minutes.
type pair struct {
	*testing.T
	rules  engine.Workload
	shard  engine.ShardLogic
	merger engine.MergerLogic
}

func minute(n int) int64 { return start.Add(time.Duration(n) * time.Minute).UnixMilli() }

func openPair(t *testing.T, generation, closedThrough int64, merger []byte) *pair {
	p := &pair{T: t}
	dir, err := statedir.New(vfs.NewMem(), "d", 1)
	must(t, err)
	p.rules, err = load("window: {size: 2m}\nfields: {eventID: id}")
	must(t, err)
	origin := engine.Origin{Generation: generation, Topics: []string{"posts"}, ClosedThrough: closedThrough}
	p.shard, err = p.rules.OpenShard(origin, nil, engine.Disk{Dir: dir, MemoryBytes: 1 << 20})
	must(t, err)
	p.merger, err = p.rules.OpenMerger(origin, merger, engine.Disk{Dir: dir, MemoryBytes: 1 << 20})
	must(t, err)
	return p
}

func (p *pair) post(at int, key string, settled bool) {
	parser, err := p.rules.NewParser(decode.JSONFormat)
	must(p, err)
	value := fmt.Appendf(nil, `{"id":"%d%s","event_time":%d,"hashtags":%q}`, at, key, minute(at), key)
	payload, _, err := parser.Parse(nil, &decode.Record{Record: source.Record{Value: value, Timestamp: minute(at) + 1}}, minute(60))
	must(p, err)
	must(p, p.shard.Apply([]engine.Record{{Payload: payload, Settled: settled}}))
}

// expect moves the watermark to a minute, at a first tick, and compares the rows that follow.
func (p *pair) expect(watermark int, want ...string) {
	p.Helper()
	var out engine.Output
	p.shard.Advance(minute(watermark))
	p.shard.Drain(func(payload []byte) { must(p, p.merger.Apply([]engine.Record{{Payload: payload}}, &out)) })
	must(p, p.merger.Advance(engine.Progress{Watermark: minute(watermark), Tick: minute(60)}, &out))
	var got []string
	for _, row := range out.Rows {
		text, err := scenarioRow(row.Output, row.Value)
		must(p, err)
		got = append(got, text)
	}
	if !slices.Equal(got, want) {
		p.Errorf("got %q\nwant %q", got, want)
	}
}

func (p *pair) save(logic engine.Logic) []byte {
	saved, _, err := logic.Save()
	must(p, err)
	return saved
}

func TestAReplayFillsTheOpenWindowsWithWhatTheFinalOnesHad(t *testing.T) {
	p := openPair(t, 1, minute(1), nil)
	p.post(0, "settled", false) // A retry, which has overtaken its first copy.
	p.post(0, "settled", true)
	p.post(0, "new", false)
	p.expect(2, "0settled 00:00 [settled]", "0new 00:00 [new]", "[00:00, 00:02) FINAL revision=1: settled=1")
}

func TestASuccessorEndsTheWindowsThatWereLeftEarly(t *testing.T) {
	old := openPair(t, 1, engine.None, nil)
	old.post(5, "go", false)
	old.expect(0, "[00:04, 00:06) EARLY revision=1: go=1")
	state, err := old.rules.Succeed(nil, old.save(old.merger))
	must(t, err)
	next := openPair(t, 2, minute(0), state)
	next.expect(0, fmt.Sprintf("[00:04, 00:06) EARLY revision=%d:", 1<<32+1))
	next.expect(30, fmt.Sprintf("[00:04, 00:06) FINAL revision=%d:", 1<<32+2))
}

func TestTheCurrentWindowOfACheckpointMayHaveBeenEarly(t *testing.T) {
	old := openPair(t, 1, engine.None, nil)
	old.post(5, "", false)
	old.shard.Drain(func(payload []byte) {
		must(t, old.merger.Apply([]engine.Record{{Payload: payload}}, new(engine.Output)))
	})
	openPair(t, 2, minute(0), old.save(old.merger)).expect(30, fmt.Sprintf("[00:04, 00:06) FINAL revision=%d:", 1<<32+1))
}

// The engine stores these bytes under frame.Semantics, which must rise if they change.
func TestTheStoredFormStays(t *testing.T) {
	p := openPair(t, 1, engine.None, nil)
	p.post(0, "go", false)
	p.post(1, "go", false)
	p.expect(1, "[23:59-1d, 00:01) FINAL revision=1: go=1", "[00:00, 00:02) EARLY revision=1: go=2")
	p.post(0, "late", false)
	p.post(2, "rust", false)
	const path = "testdata/state1"
	got := fmt.Appendf(nil, "shard %x\nmerger %x\n", p.save(p.shard), p.save(p.merger))
	if *update {
		must(t, os.WriteFile(path, got, 0o644))
	}
	want, err := os.ReadFile(path)
	if must(t, err); !slices.Equal(got, want) {
		t.Errorf("the state is\n%swant\n%s", got, want)
	}
}

func TestACarriedFrameMayHaveMadeAnEmptyWindowEarly(t *testing.T) {
	p := openPair(t, 2, minute(0), nil)
	p.post(5, "", false)
	p.shard.Drain(func(payload []byte) {
		must(t, p.merger.Apply([]engine.Record{{Payload: payload}}, new(engine.Output)))
	})
	p.expect(30, fmt.Sprintf("[00:04, 00:06) FINAL revision=%d:", 1<<32+1))
}
