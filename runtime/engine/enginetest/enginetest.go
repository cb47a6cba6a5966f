// Package enginetest runs scenario files through a workload's real parser, readers, shards and merger, in memory.
//
// A scenario is in the format of github.com/cockroachdb/datadriven: some lines, "----", and what the sink
// receives meanwhile, followed by the change in the counters. Shards report to the merger only at their first
// watermark, at each emit interval and when a window ends or closes, so an event often shows after a later line.
//
// A block that begins with this line starts afresh, and its other lines are the spec:
//
//	pipeline [partitions=1] [clock=TIME]
//
// The lines of any other block are below. Each takes partition=N, which defaults to 0, except that watermark
// defaults to all partitions.
//
//	event [arrived=TIME] ...     a record in the workload's own shorthand
//	record [arrived=TIME] TEXT   a record as it is
//	tombstone                    a record without a value
//	watermark TIME               the reader's watermark moves, as by events that the scenario leaves out
//	wait DURATION                the readers' clock moves, and they send their ticks
//	status                       prints the shards' watermark and what holds it
//	backlog, caught-up           the reader is not, or is again, at the end of its log
//	disconnect, reconnect        the reader's frames are lost in between
//	restart from=OFFSET [zombie] a new reader reads from an offset; a zombie stays behind and goes on ticking
//	zombie-reads                 the zombie reads all that it has missed
//	resend                       every frame that any reader or shard has sent arrives again
//
// A TIME is 10:05, 10:05:30 or 10:05:30.001, with +1d or -90d for another day. A record arrives by default at
// the latest time that the scenario has reached. The readers' clock is by default months later, as in a replay.
//
// Every scenario runs in several variants at once, and all must give the same transcript.
package enginetest

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/datadriven"

	"tidemark.dev/tidemark/api/manifest"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/workload"
)

// Dialect is the part of the language that is a workload's own.
type Dialect struct {
	// Load returns the rules of a spec.
	Load func(spec string) (engine.Workload, error)
	// Event returns the record that the words after "event" stand for, and its event time.
	Event func(words []string) (value []byte, at time.Time, err error)
	// Describe puts a row of an output into words, or into none to leave it out.
	Describe func(output int, row []byte) (string, error)
}

// Loader returns the Dialect.Load of a kind of pipeline.
func Loader(kind string) func(spec string) (engine.Workload, error) {
	head := "apiVersion: tidemark.dev/v1alpha1\nkind: " + kind + "\nmetadata: {name: scenario}\nspec:\n  replicas: 1\n  "
	return func(spec string) (engine.Workload, error) {
		pipeline, err := manifest.LoadAnyForFiles([]byte(head + strings.ReplaceAll(spec, "\n", "\n  ")))
		if err != nil {
			return nil, err
		}
		return workload.For(new(control.ConfigOf(pipeline)))
	}
}

// variant is a way of running a scenario that must not show in its transcript.
type variant struct {
	name   string
	shards int
	// reopen saves, closes and opens every task after every line.
	reopen bool
	// bundle lets records that follow each other in a partition share a frame.
	bundle bool
	// days lie between the scenario and the readers' clock.
	days int
	// cramped leaves no memory for state, so that all of it goes to files at once.
	cramped bool
}

var variants = []variant{
	{name: "three shards", shards: 3, days: 200},
	{name: "one shard", shards: 1, days: 200},
	{name: "24 shards", shards: 24, days: 200},
	{name: "reopened after every line", shards: 3, days: 200, reopen: true},
	{name: "records bundled", shards: 2, days: 200, bundle: true},
	{name: "years later", shards: 3, days: 2000},
	{name: "no memory", shards: 2, days: 200, cramped: true},
}

// Run runs every file in a directory.
func Run(t *testing.T, dir string, dialect Dialect) {
	datadriven.Walk(t, dir, func(t *testing.T, path string) {
		var scripts []*script
		finish := func() {
			for _, s := range scripts {
				s.finish()
			}
			scripts = nil
		}
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			first := d.Cmd
			for _, arg := range d.CmdArgs {
				first += " " + arg.String()
			}
			if d.Cmd == "pipeline" {
				finish()
				workload, err := dialect.Load(d.Input)
				if err != nil {
					d.Fatalf(t, "%v", err)
				}
				for _, v := range variants {
					scripts = append(scripts, newScript(place{t, d.Pos, v.name}, dialect, workload, v, first))
				}
				return ""
			} else if scripts == nil {
				d.Fatalf(t, "a scenario begins with a pipeline block")
			}
			var transcript string
			for i, s := range scripts {
				s.position = d.Pos
				if got := s.run(first + "\n" + d.Input); i == 0 {
					transcript = got
				} else if got != transcript {
					d.Fatalf(t, "%s:\n%s\nbut %s:\n%s", variants[0].name, transcript, variants[i].name, got)
				}
			}
			return transcript
		})
		finish()
	})
}

// place reports a failure with the block and the variant in which it happened.
type place struct {
	t                 *testing.T
	position, variant string
}

func (p *place) fail(format string, args ...any) {
	p.t.Fatalf("%s (%s): %s", p.position, p.variant, fmt.Sprintf(format, args...))
}

func (p *place) check(err error) {
	if err != nil {
		p.fail("%v", err)
	}
}

const day = 24 * time.Hour

// today is the day of a TIME that names no other.
var today = time.Date(2026, 9, 24, 0, 0, 0, 0, time.UTC)

// ParseTime reads a TIME.
func ParseTime(text string) (time.Time, error) {
	clock, days, err := text, 0, error(nil)
	if i := strings.IndexAny(text, "+-"); i >= 0 && strings.HasSuffix(text, "d") {
		clock = text[:i]
		days, err = strconv.Atoi(text[i : len(text)-1])
	}
	if strings.Count(clock, ":") == 1 {
		clock += ":00"
	}
	at, clockErr := time.Parse(time.DateTime, today.Format(time.DateOnly)+" "+clock)
	if err != nil || clockErr != nil {
		return time.Time{}, fmt.Errorf("%q is not a time such as 10:05, 10:59:59.999 or 11:00+1d", text)
	}
	return at.AddDate(0, 0, days), nil
}

// FormatTime writes a TIME.
func FormatTime(at time.Time) string {
	text := at.UTC().Format("15:04:05.000")
	text = strings.TrimSuffix(strings.TrimSuffix(text, ":00.000"), ".000")
	if days := at.Truncate(day).Sub(today) / day; days != 0 {
		text += fmt.Sprintf("%+dd", int(days))
	}
	return text
}
