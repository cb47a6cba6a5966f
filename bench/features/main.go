//go:build linux

// Command features times each feature through the tidemark binary, at a usual size and at ten times that, and checks
// what it wrote. It needs the servers of hack/install.sh. docs/feature-costs.md has the method and the figures.
//
// Package rig reports to a test, so each feature runs as one, and -test.run=/NAME picks some.
package main

import (
	"fmt"
	"regexp"
	"testing"

	"tidemark.dev/tidemark/bench/results"
	"tidemark.dev/tidemark/test/measure"
	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/servers"
)

// growth is how many times the usual size the second measurement has.
const growth = 10

// feature is something that users do, on an input of some size.
type feature struct {
	name string
	// usual is a size in units, or 0 if the feature has none.
	usual   int
	unit    string
	measure func(t *testing.T, size int) measure.Usage
}

// bench holds the servers, and the inputs that features share.
type bench struct {
	rig.Rig
	dir    string
	inputs map[int]*input
	topics map[string]bool
}

func main() {
	testing.Main(regexp.MatchString, []testing.InternalTest{{Name: "Features", F: measureAll}}, nil, nil)
}

func measureAll(t *testing.T) {
	r, err := rig.Start(servers.KafkaOptions{})
	rig.Must(t, err)
	t.Cleanup(func() { rig.Must(t, r.Close()) })
	b := &bench{Rig: r, dir: t.TempDir(), inputs: map[int]*input{}, topics: map[string]bool{}}
	table := results.Table{{"Feature", "Usual size", "Wall, s", "CPU, s", "Peak, MiB", "Growth of CPU", "CPU for each further unit"}}
	for _, f := range append(b.commands(), b.pipelines()...) {
		t.Run(f.name, func(t *testing.T) { table = append(table, f.row(t)) })
	}
	fmt.Print(table)
}

func (f feature) row(t *testing.T) []string {
	// Each measurement is a test of its own, so that its processes end before the next begins.
	at := func(size int) (u measure.Usage) {
		if !t.Run(fmt.Sprint(size), func(t *testing.T) { u = f.measure(t, size) }) {
			t.FailNow()
		}
		return u
	}
	small := at(f.usual)
	if f.usual == 0 {
		return []string{f.name, "", fmt.Sprintf("%.2f", small.Wall.Seconds()), fmt.Sprintf("%.2f", small.CPU.Seconds()), results.MiB(small.Peak), "", ""}
	}
	large := at(growth * f.usual)
	return []string{
		f.name, fmt.Sprint(f.usual, " ", f.unit),
		fmt.Sprintf("%.2f → %.2f", small.Wall.Seconds(), large.Wall.Seconds()),
		fmt.Sprintf("%.2f → %.2f", small.CPU.Seconds(), large.CPU.Seconds()),
		results.MiB(small.Peak) + " → " + results.MiB(large.Peak),
		fmt.Sprintf("%.1f", float64(large.CPU)/float64(small.CPU)),
		fmt.Sprintf("%.2f µs", (large.CPU-small.CPU).Seconds()*1e6/float64((growth-1)*f.usual)),
	}
}
