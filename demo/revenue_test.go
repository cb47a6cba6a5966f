package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/demo/cluster"
	"tidemark.dev/tidemark/demo/screen"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/revenue"
)

var opening = time.Date(2026, 9, 24, 8, 0, 0, 0, time.UTC)

// expectNoLitter fails the test if anything is left in the temporary directory at its end.
func expectNoLitter(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	t.Cleanup(func() {
		if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
			t.Errorf("left behind: %v, %v", left, err)
		}
	})
}

// No machine keeps up with a day of a millisecond, so this is also the demo on a slow machine.
func TestRevenueTellsTheWholeStory(t *testing.T) {
	const some = `[1-9][0-9,]*`
	expectStory(t, Revenue,
		`hour 20:00  EARLY`, `hour 16:00  ON_TIME(?s:.*)hour 16:00  corrected`, `hour 08:00  ON_TIME(?s:.*)hour 08:00  FINAL`,
		`worker-0 stopped   worker-1 runs 6 tasks`,
		some+` counted  `+some+` duplicates  `+some+` conflicts  `+some+` too late  `+some+` invalid`,
		`Exact: all 13 hours`)
}

func TestTrendingTellsTheWholeStory(t *testing.T) {
	expectStory(t, Trending, `#coffee leads(?s:.*)#eclipse leads(?s:.*)#final leads`, `worker-0 stopped   worker-1 runs 6 tasks`,
		`[1-9][0-9,]* duplicates`, `Exact: 109 FINAL lists and the current one`)
}

func TestFraudTellsTheWholeStory(t *testing.T) {
	expectStory(t, Fraud, `declined card-0 in London: 3,461 miles from New York in 5m`, `worker-0 stopped   worker-1 runs 6 tasks`,
		`[1-9][0-9,]* retries  [1-9][0-9,]* invalid`, `Exact: each of [0-9,]+ swipes has one decision, and the [1-9][0-9]* stolen`)
}

func TestASwipeMayHaveOnlyTheRightDecisionOnce(t *testing.T) {
	s := newWatch(screen.New(io.Discard), opening)
	approve := func(id int) error {
		return s.receive([]*kgo.Record{{Value: fmt.Appendf(nil, `{"transaction_id":"%d","decision":"APPROVE"}`, id)}})
	}
	stolen := slices.IndexFunc(s.swipes, func(w swipe) bool { return w.stolen })
	if first, second, wrong := approve(0), approve(0), approve(stolen); first != nil || second == nil || wrong == nil {
		t.Errorf("a right, a second and a wrong decision give %v, %v and %v", first, second, wrong)
	}
}

func expectStory(t *testing.T, demo func(context.Context, io.Writer, time.Duration) error, patterns ...string) {
	expectNoLitter(t)
	var out strings.Builder
	if err := demo(t.Context(), &out, time.Millisecond); err != nil {
		t.Fatalf("%v\n%s", err, &out)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(out.String()) {
			t.Errorf("nothing matches %s", pattern)
		}
	}
	if strings.Contains(out.String(), "\x1b") {
		t.Error("escape sequences went to something that is not a terminal")
	}
	_, last, _ := strings.Cut(out.String(), "\n\n")
	lines := strings.Split(last, "\n")
	if len(lines) > screen.Height || slices.ContainsFunc(lines, func(line string) bool { return utf8.RuneCountInString(line) > screen.Width }) {
		t.Errorf("the picture, the verdict and the prompt do not fit %dx%d", screen.Width, screen.Height)
	}
	if t.Failed() {
		t.Log(out.String())
	}
}

// interrupter cancels a demo when it prints some text.
type interrupter struct {
	text   string
	cancel func()
}

func (i interrupter) Write(p []byte) (int, error) {
	if strings.Contains(string(p), i.text) {
		i.cancel()
	}
	return len(p), nil
}

func TestAnInterruptedDemoCleansUp(t *testing.T) {
	for _, text := range []string{"Starting", "Purchases keep arriving"} {
		t.Run(text, func(t *testing.T) {
			expectNoLitter(t)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			if err := Revenue(ctx, interrupter{text, cancel}, time.Millisecond); !errors.Is(err, context.Canceled) {
				t.Errorf("got %v, want the cancellation", err)
			}
		})
	}
}

func TestADemoWithNoAudienceCleansUp(t *testing.T) {
	expectNoLitter(t)
	audience, out := io.Pipe()
	if err := audience.Close(); err != nil {
		t.Fatal(err)
	}
	if err := Revenue(t.Context(), out, time.Hour); !errors.Is(err, io.ErrClosedPipe) {
		t.Errorf("got %v, want the failure to write", err)
	}
}

func TestRecount(t *testing.T) {
	arrive := func(after time.Duration, value []byte) *kgo.Record {
		return &kgo.Record{Timestamp: opening.Add(after), Value: value}
	}
	buy := func(id int, after time.Duration, cents int) []byte {
		return purchase{id: id, at: opening.Add(after), cents: cents}.json()
	}
	got := recount([]*kgo.Record{
		arrive(time.Minute, buy(1, 0, 100_00)),
		arrive(time.Minute, buy(1, 0, 100_00)),
		arrive(time.Minute, buy(1, 0, 120_00)),
		arrive(time.Minute, buy(2, 48*time.Hour, 1)),
		arrive(time.Minute, []byte(`{"event_id":`)),
		arrive(4*time.Hour, buy(3, 0, -50)),
		arrive(4*time.Hour, buy(4, 4*time.Hour, 7)),
		arrive(330*time.Minute, buy(5, 0, 9)),
		arrive(330*time.Minute, buy(6, 5*time.Hour, 8)),
	})
	want := books{
		hours: map[time.Time]result{
			opening:                    {99_50, 2, revenue.Final},
			opening.Add(4 * time.Hour): {7, 1, revenue.OnTime},
			opening.Add(5 * time.Hour): {8, 1, revenue.Early},
		},
		counters: control.Counters{Records: 9, Counted: 4, Duplicates: 1, Conflicts: 1, TooLate: 1, Invalid: 2},
		tooLate:  1, conflicts: 1, invalid: 2,
	}
	if differences := got.differences(want); differences != nil {
		t.Error(differences)
	}
}

func TestAnyDifferenceIsFound(t *testing.T) {
	want := recount(purchases(opening))
	hour := want.hours[opening]
	for name, spoil := range map[string]func(*books){
		"a cent":         func(b *books) { b.hours[opening] = result{hour.cents + 1, hour.events, hour.state} },
		"a state":        func(b *books) { b.hours[opening] = result{hour.cents, hour.events, revenue.OnTime} },
		"a missing hour": func(b *books) { delete(b.hours, opening) },
		"an extra hour":  func(b *books) { b.hours[opening.Add(-time.Hour)] = hour },
		"a counter":      func(b *books) { b.counters.Duplicates++ },
		"a side output":  func(b *books) { b.tooLate-- },
	} {
		got := want
		got.hours = maps.Clone(want.hours)
		if spoil(&got); len(got.differences(want)) != 1 {
			t.Errorf("%s: got the differences %q", name, got.differences(want))
		}
	}
}

func TestAFinalHourMayNotChange(t *testing.T) {
	s := newShow(screen.New(io.Discard), opening)
	const row = `{"window_start":"2026-09-24T08:00:00Z","revenue":"1.00","event_count":1,"result_state":"FINAL"}`
	if err := s.revise([]byte(row)); err != nil {
		t.Fatal(err)
	}
	if err := s.revise([]byte(strings.Replace(row, "1.00", "1.01", 1))); err == nil {
		t.Error("the change was accepted")
	}
}

func TestTrouble(t *testing.T) {
	passing, lasting := control.Problem{Message: "the broker is slow"}, control.Problem{Message: "the disk is full", Stalled: true}
	s := stage{status: cluster.Status{Problems: []control.Problem{passing}}, stalled: patience}
	if err := s.trouble(); err != nil {
		t.Errorf("gave up early: %v", err)
	}
	s.stalled++
	if err := s.trouble(); !errors.Is(err, errStuck) || !strings.Contains(err.Error(), passing.Message) {
		t.Errorf("out of patience: got %v", err)
	}
	s = stage{status: cluster.Status{Problems: []control.Problem{lasting}}}
	if err := s.trouble(); !errors.Is(err, errStuck) || !strings.Contains(err.Error(), lasting.Message) {
		t.Errorf("with a problem that needs a person: got %v", err)
	}
}
