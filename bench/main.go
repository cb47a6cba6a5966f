// Command bench measures Tidemark against Flink and Kafka Streams. See README.md.
package main

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"tidemark.dev/tidemark/bench/results"
	"tidemark.dev/tidemark/test/rig"
)

type scenario struct {
	name string
	run  func(testing.TB, *bench)
}

var scenarios = []scenario{
	{"kafka", kafkaScenario}, {"steady", steadyScenario}, {"files", filesScenario},
	{"scale", scaleScenario}, {"limit", limitScenario}, {"chart", chartScenario},
}

// bench holds the flags, and what has been built for all scenarios.
type bench struct {
	records, partitions int
	period              time.Duration
	engines, shapes     []string
	tidemark, profile   string
	javaFlags           []string
	svg                 string

	dir string
}

func (b *bench) size(usual int) int { return cmp.Or(b.records, usual) }

func main() {
	log.SetFlags(log.Ltime)
	b, chosen, err := parse(os.Args[1:])
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(2)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	ok := attempt(ctx, func(t testing.TB) {
		b.dir = t.TempDir()
		for _, s := range chosen {
			if ctx.Err() != nil || !attempt(ctx, func(t testing.TB) { s.run(t, b) }) {
				t.Error("the scenario", s.name, "failed")
			}
		}
	})
	if stop(); !ok {
		os.Exit(1)
	}
}

// parse reads the names of scenarios, and then flags.
func parse(args []string) (b *bench, chosen []scenario, err error) {
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	for ; len(args) > 0 && !strings.HasPrefix(args[0], "-"); args = args[1:] {
		i := slices.Index(names, args[0])
		if i < 0 {
			return nil, nil, fmt.Errorf("there is no scenario %q: choose from %v", args[0], names)
		}
		chosen = append(chosen, scenarios[i])
	}

	b = &bench{engines: engineNames, shapes: shapeNames()}
	flags := flag.NewFlagSet("bench SCENARIO...", flag.ExitOnError)
	flags.IntVar(&b.records, "records", 0, "the size of every input, in place of each scenario's own")
	flags.IntVar(&b.partitions, "partitions", 4, "the source's partitions in kafka, steady and limit")
	flags.DurationVar(&b.period, "period", time.Minute, "how long steady measures each engine")
	flags.Func("engines", fmt.Sprintf("run only some of %v, separated by commas", engineNames), subset(&b.engines, engineNames))
	flags.Func("shapes", fmt.Sprintf("run files on only some of %v", shapeNames()), subset(&b.shapes, shapeNames()))
	flags.StringVar(&b.svg, "svg", filepath.Join(results.Dir, "performance.svg"), "the `path` that chart writes")
	flags.StringVar(&b.tidemark, "tidemark", "", "a tidemark binary to measure, in place of a build of this tree")
	flags.StringVar(&b.profile, "profile", "", "keep Go profiles of each measured worker, under this `prefix` of a path")
	flags.Func("java", "a further `flag` for the peers' JVMs, such as -Dflink.KEY=VALUE or -Dstreams.KEY=VALUE; may be repeated", func(s string) error {
		b.javaFlags = append(b.javaFlags, s)
		return nil
	})
	if err := flags.Parse(args); err != nil {
		return nil, nil, err
	}
	switch {
	case len(chosen) == 0 || flags.NArg() > 0:
		err = fmt.Errorf("usage: bench SCENARIO... [flags], with scenarios from %v; -h lists the flags", names)
	case b.records < 0 || b.partitions < 1:
		err = fmt.Errorf("-records (%d) and -partitions (%d) must be positive", b.records, b.partitions)
	case b.period < 10*time.Second:
		err = fmt.Errorf("-period (%v) must cover a checkpoint interval, which is 10s", b.period)
	case b.profile != "" && b.tidemark != "":
		err = fmt.Errorf("-profile needs a build of its own, so it cannot measure %s", b.tidemark)
	}
	return b, chosen, err
}

func subset(into *[]string, all []string) func(string) error {
	return func(list string) error {
		*into = strings.Split(list, ",")
		for _, name := range *into {
			if !slices.Contains(all, name) {
				return fmt.Errorf("%q is not one of %v", name, all)
			}
		}
		return nil
	}
}

// report prints a scenario's tables and saves its figures.
func report[T any](t testing.TB, name, title string, figures T, tables ...results.Table) {
	fmt.Printf("## %s\n\n", title)
	for _, table := range tables {
		fmt.Println(table)
	}
	rig.Must(t, results.Save(name, figures))
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.1f", d.Seconds()) }

// thousands formats so many events in a time as thousands a second.
func thousands(events int, d time.Duration) string {
	if d <= 0 {
		return noFigure
	}
	return fmt.Sprintf("%.0f", float64(events)/d.Seconds()/1000)
}

// times formats how many times as long a peer took as Tidemark.
func times(peer, tidemark time.Duration) string {
	if peer <= 0 || tidemark <= 0 {
		return noFigure
	}
	return fmt.Sprintf("%.1f×", float64(peer)/float64(tidemark))
}

// noFigure stands for an engine that was not run, or a run so small that subtracting start-up leaves nothing.
const noFigure = "n/a"
