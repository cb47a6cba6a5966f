package main

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"tidemark.dev/tidemark/bench/results"
	"tidemark.dev/tidemark/test/measure"
	"tidemark.dev/tidemark/test/rig"
)

type filesRun struct {
	Shape   string `json:"shape"`
	Title   string `json:"title"`
	Records int    `json:"records"`
	// Whole and Startup are by engine.
	Whole   map[string]measure.Usage `json:"whole"`
	Startup map[string]measure.Usage `json:"startup"`
}

func (r filesRun) net(engine string) measure.Usage {
	whole, startup := r.Whole[engine], r.Startup[engine]
	return measure.Usage{Wall: whole.Wall - startup.Wall, CPU: whole.CPU - startup.CPU, Peak: whole.Peak}
}

func filesScenario(t testing.TB, b *bench) {
	var runs []filesRun
	startups := map[string]map[string]measure.Usage{} // by job
	for _, s := range shapes {
		if !slices.Contains(b.shapes, s.name) {
			continue
		}
		if startups[s.job] == nil {
			startups[s.job] = b.runShape(t, s, startupRecords)
		}
		records := b.size(s.records)
		runs = append(runs, filesRun{s.name, s.title, records, b.runShape(t, s, records), startups[s.job]})
	}

	table := results.Table{{"Input", "Records", "Tidemark: wall s", "CPU s", "Peak MiB", "Flink: wall s", "CPU s", "Peak MiB", "Tidemark's lead: wall", "CPU"}}
	for _, r := range runs {
		row := []string{r.Title, fmt.Sprint(r.Records)}
		own, peer := r.net(tidemark), r.net(flink)
		for _, u := range []measure.Usage{own, peer} {
			if u.Peak == 0 {
				row = append(row, noFigure, noFigure, noFigure)
			} else {
				row = append(row, seconds(u.Wall), seconds(u.CPU), results.MiB(u.Peak))
			}
		}
		table = append(table, append(row, times(peer.Wall, own.Wall), times(peer.CPU, own.CPU)))
	}
	report(t, "files", "Files: start-up subtracted, every output exact", runs, table)
}

// runShape writes an input, and runs and checks each engine that reads files.
func (b *bench) runShape(t testing.TB, s shape, records int) map[string]measure.Usage {
	usages := map[string]measure.Usage{}
	within(t, fmt.Sprintf("files: %s, %d records", s.name, records), func(t testing.TB) {
		dir := t.TempDir()
		paths, check, err := s.write(dir, records)
		rig.Must(t, err)
		spec := filepath.Join(dir, "manifest.yaml")
		rig.Must(t, os.WriteFile(spec, []byte(s.manifest), 0o600))
		for _, engine := range b.engines {
			var command []string
			out := t.TempDir()
			switch engine {
			case tidemark:
				command = append([]string{b.binary(t), "run", "-f", spec, "--output", out}, paths...)
			case flink:
				command = b.java(t, flink, s.job, out, dir)
			default:
				continue
			}
			syscall.Sync()
			usages[engine] = run(t, command...)
			if engine == flink {
				rig.Must(t, joinParts(out))
			}
			if err := check(engine, out); err != nil {
				t.Fatalf("%s is not exact: %v", titles[engine], err)
			}
		}
	})
	return usages
}

// joinParts joins Flink's committed OUTPUT/part-*.jsonl into the OUTPUT.jsonl that Tidemark would write.
func joinParts(dir string) error {
	parts, err := filepath.Glob(filepath.Join(dir, "*", "part-*.jsonl"))
	if err != nil {
		return err
	}
	outputs := map[string][]byte{}
	for _, part := range parts {
		data, err := os.ReadFile(part)
		if err != nil {
			return err
		}
		outputs[filepath.Dir(part)] = append(outputs[filepath.Dir(part)], data...)
	}
	for output, data := range outputs {
		if err := os.WriteFile(output+".jsonl", data, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func readLines(path string) ([][]byte, error) {
	data, err := os.ReadFile(path)
	return slices.Collect(bytes.Lines(data)), err
}
