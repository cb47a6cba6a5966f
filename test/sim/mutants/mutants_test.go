package mutants

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// mutant is the runtime without one part of a rule. docs/simulation.md lists the rules.
type mutant struct {
	rule  int
	name  string
	edits []edit
	// test, in pkg, must fail in place of the simulation, for a rule that lies outside what is simulated.
	pkg, test string
}

// edit replaces text that occurs once in a file below runtime/.
type edit struct{ file, from, to string }

var mutants = []mutant{
	{rule: 1, name: "the route of an ID depends on the clock", edits: []edit{
		{"engine/reader.go", "route := proposal.Route\n", "route := proposal.Route + uint64(now>>13)<<63\n"}}},
	{rule: 1, name: "the route of a record without an ID depends on its frame", edits: []edit{
		{"engine/reader.go", "route = uint64(offset) *", "route = uint64(offset-p.From) *"}}},

	{rule: 2, name: "records below the mark are applied", edits: []edit{
		{"engine/inputs.go", " && r.Offset >= input.Mark {", " {"}}},
	{rule: 2, name: "a gap is passed over", edits: []edit{
		{"engine/inputs.go", "covered.From <= input.Mark && ", ""},
		{"engine/inputs.go", "if covered.From > input.Mark {", "if false {"}}},
	{rule: 2, name: "empty frames are not sent", edits: []edit{
		{"engine/reader.go", "range r.bodies {\n", "range r.bodies {\nif len(body) == 0 && len(r.listed) > 0 { continue }\n"}}},

	{rule: 3, name: "control applies ahead of the mark", edits: []edit{
		{"engine/inputs.go", "input.Resumes = covered.From\n", "input.Resumes, input.Watermark = covered.From, max(input.Watermark, covered.Watermark)\n"}}},
	{rule: 3, name: "idleness never expires", edits: []edit{
		{"engine/inputs.go", " && tick-input.Tick < idleTimeout", ""}}},
	{rule: 3, name: "a partition not heard from holds nothing", edits: []edit{
		{"engine/inputs.go", "case input.Flags&frame.Ended != 0:", "case input.Flags&frame.Ended != 0, input.Tick == 0 && idleTimeout > 0 && input.Flags == 0:"}}},
	{rule: 3, name: "an old count of partitions will do", edits: []edit{
		{"worker/reader.go", "len(batches) > 0 && !r.awaitCounts(ctx)", "false"}}},

	{rule: 4, name: "a watermark overtakes its sums", edits: []edit{
		{"engine/shard.go", "s.logic.Drain(", "map[bool]func(func([]byte)){false: s.logic.Drain, true: func(func([]byte)) {}}[withMarks]("}}},
	{rule: 4, name: "a restart moves the points of flushing", edits: []edit{
		{"engine/task.go", "state.Logic = nil\n", "state.Logic, state.Sent.Tick = nil, 0\n"}}},
	{rule: 4, name: "the merger follows the fastest shard", edits: []edit{
		{"engine/merger.go", "Progress{s.Watermark,", "Progress{m.survey.Greatest,"}}},

	{rule: 5, name: "more lateness reopens windows", edits: []edit{
		{"verdict/judge.go", "max(j.ClosedThrough, j.Timing.ClosedThrough(watermark))", "j.Timing.ClosedThrough(watermark)"},
		{"revenue/merger.go", "max(m.closedThrough, m.timing.ClosedThrough(now.Watermark))", "m.timing.ClosedThrough(now.Watermark)"},
		{"generation/start.go", "max(plan.Closed.Least, st.record.Running.ClosedThrough)", "st.record.Running.ClosedThrough"}}},
	{rule: 5, name: "a restore reopens windows", edits: []edit{
		{"generation/start.go", "st.next.ClosedThrough = closed", "st.next.ClosedThrough = min(closed, engine.None)"}}},

	{rule: 6, name: "revisions leave out the generation", edits: []edit{
		{"revenue/rows.go", "r.origin.Generation<<32+g.revisions", "g.revisions"}}},
	{rule: 6, name: "frames of earlier generations are applied", edits: []edit{
		{"frame/frame.go", "r.Err() == nil && f.Generation != generation", "r.Err() == nil && f.Generation > generation"},
		{"engine/task.go", "t.frame.Generation == s.Generation, false", "true, false"}}},
	{rule: 6, name: "a generation publishes before it has caught up", edits: []edit{
		{"generation/start.go", "st.next.Gated = plan.SinksUsed || !plan.Empty", "st.next.Gated = false"}}},
	{rule: 6, name: "the old merger writes on while its marks are read", edits: []edit{
		{"generation/start.go", "st.stopSinks, ", ""}}},
	{rule: 6, name: "a reset knows only the old merger's checkpoint", edits: []edit{
		{"generation/predecessor.go", "if running == nil {", "if true {"}}},

	{rule: 7, name: "frames of any semantics are read", pkg: "runtime/frame", test: "TestUnknownVersionsAreRefusedUnlessOfAnotherGeneration", edits: []edit{
		{"frame/frame.go", "(version != Version || semantics != Semantics)", "version != Version"}}},
	{rule: 7, name: "state of any semantics is read", pkg: "runtime/generation", test: "TestARestoreRefusesWhatItDoesNotKnow", edits: []edit{
		{"engine/state.go", " || semantics != frame.Semantics", ""}}},

	{rule: 8, name: "a manifest that exists counts as written", edits: []edit{
		{"checkpoint/chain.go", "err == nil && !bytes.Equal(found, data)", "err == nil && bytes.Equal(found, nil)"}}},
	{rule: 8, name: "a free number proves ownership", edits: []edit{
		{"checkpoint/chain.go", "newest(keys) != next.Sequence", "false"}}},
	{rule: 8, name: "the exchange is trimmed before the checkpoint", edits: []edit{
		{"worker/saver.go", "\tshards := s.generation.Shards\n", "\tshards := s.generation.Shards\n_ = s.site.Exchange.Trim(ctx, s.generation.ExchangeID, s.task, offset)\n"}}},
	{rule: 8, name: "a checkpoint does not wait for its outputs", edits: []edit{
		{"worker/saver.go", "s.stage.flush(ctx)", "ctx.Err()"}}},
	{rule: 8, name: "a restore reuses the names of files", edits: []edit{
		{"generation/seed.go", "f.Name = fmt.Sprintf(", "_ = fmt.Sprintf("}}},

	{rule: 9, name: "the last caller owns the sink", edits: []edit{
		{"sink/sink.go", "owner.Compare(m.Owner) < 0", "false"}}},
	{rule: 9, name: "the sink's mark is not consulted", edits: []edit{
		{"worker/delivery.go", "return row.Offset >= mark.Offset", "return true"}}},
	{rule: 9, name: "the mark is read only before initialising", pkg: "runtime/sink/kafkasink", test: "TestAnOwnerOvertakenAfterItsPeekIsStillFenced", edits: []edit{
		{"sink/kafkasink/sink.go", "if mark, err := claimed(); err != nil {", "mark, err := claimed()\nif err != nil {"},
		{"sink/kafkasink/sink.go", "\tmark, err := claimed()\n\tif err == nil {", "if err == nil {"}}},

	{rule: 10, name: "the exchange has no cap", edits: []edit{
		{"worker/reader_pace.go", "case r.meter.bytes() >", "case false && r.meter.bytes() >"}}},
	{rule: 10, name: "a partition may run any way ahead", edits: []edit{
		{"worker/reader_pace.go", "r.consumer.Pause(p.id, ahead)", ""}}},
	{rule: 10, name: "unclean elections are allowed", pkg: "runtime/exchange/kafkaexchange", test: "TestEnsureCreatesASafeTopic", edits: []edit{
		{"kafka/create.go", `"unclean.leader.election.enable": new("false")`, `"unclean.leader.election.enable": new("true")`}}},

	{rule: 11, name: "a savepoint leaves out the frames in flight", edits: []edit{
		{"generation/savepoint.go", "merger, err = s.cut(", "_, err = s.cut("}}},
	{rule: 11, name: "a shard may be older than the merger", edits: []edit{
		{"generation/cut.go", "state.Emitted < required[i]", "false"}}},
	{rule: 11, name: "clean-up may take a file before it is copied", edits: []edit{
		{"generation/savepoint.go", "return state, errSuperseded", "continue"}}},
}

const root = "../../.."

// apply returns the changed files by their absolute paths.
func (m mutant) apply(t *testing.T) map[string]string {
	t.Helper()
	files := map[string]string{}
	for _, e := range m.edits {
		path, err := filepath.Abs(filepath.Join(root, "runtime", e.file))
		if err != nil {
			t.Fatal(err)
		}
		if files[path] == "" {
			content, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			files[path] = string(content)
		}
		if n := strings.Count(files[path], e.from); n != 1 {
			t.Errorf("%s: %q occurs %d times in %s; make the mutant follow the code", m.name, e.from, n, e.file)
		}
		files[path] = strings.Replace(files[path], e.from, e.to, 1)
	}
	return files
}

func TestEveryRuleHasMutantsThatMatchTheSource(t *testing.T) {
	covered := map[int]bool{}
	for _, m := range mutants {
		m.apply(t)
		covered[m.rule] = true
	}
	for rule := 1; rule <= 11; rule++ {
		if !covered[rule] {
			t.Errorf("rule %d has no mutant", rule)
		}
	}
}
