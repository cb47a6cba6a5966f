//go:build linux

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"tidemark.dev/tidemark/test/formats"
	"tidemark.dev/tidemark/test/measure"
	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/workload"
)

const (
	usualRecords = 300_000
	// A command that takes a moment runs briefRuns times, and the median counts.
	briefRuns = 9

	// manifestText takes the path of the amount and the input's settings.
	manifestText = `
apiVersion: tidemark.dev/v1alpha1
kind: RevenuePipeline
metadata: {name: purchases}
spec:
  kafka: {brokers: ["kafka:9092"]}
  source: {topics: [purchases]}
  checkpoints: {url: "s3://state"}
  sinks: [{kafka: {topic: revenue}}]
  fields: {amount: %s, arrivalTime: received_at, dimensions: {country: country}}
  input: {%s}
`
)

// commands are the features of the command line.
func (b *bench) commands() []feature {
	run := func(name string, format formats.FileFormat, amount, input string) feature {
		return feature{"`run`, " + name, usualRecords, "records", func(t *testing.T, size int) measure.Usage {
			used, _ := b.run(t, size, b.file(t, t.TempDir(), size, format), writeManifest(t, amount, input))
			return used
		}}
	}
	return []feature{
		{"Start-up (`version`)", 0, "", func(t *testing.T, _ int) measure.Usage { return b.brief(t, "tidemark", "version") }},
		{"`validate`", 0, "", func(t *testing.T, _ int) measure.Usage {
			return b.brief(t, "valid", "validate", "-f", writeManifest(t, "amount", ""))
		}},
		{"`preview`", 1000, "records", func(t *testing.T, size int) measure.Usage {
			return b.brief(t, "Results of this sample", "preview", "-f", writeManifest(t, "amount", ""), "--records", fmt.Sprint(size), b.lines(t, usualRecords))
		}},
		{"`advise`", usualRecords, "records", func(t *testing.T, size int) measure.Usage {
			return b.command(t, "allowedLateness", "advise", "-f", writeManifest(t, "amount", ""), b.lines(t, size))
		}},
		run("JSON Lines", formats.JSONLines, "amount", ""),
		run("JSON array", formats.JSONArray, "amount", ""),
		run("CSV", formats.CSV, "amount", ""),
		run("gzip", formats.Gzip, "amount", ""),
		run("zstd", formats.Zstd, "amount", ""),
		run("Parquet", formats.Parquet, "amount", ""),
		run("a CEL filter", formats.JSONLines, "amount", `filter: 'event.platform != "test"'`),
		run("a derived amount", formats.JSONLines, "$derived.cents", `derived: {cents: 'event.amount * 100'}, amount: {scale: 2}`),
		{"`recount`", usualRecords, "records", func(t *testing.T, size int) measure.Usage {
			return b.afterRun(t, size, fmt.Sprintf("Recounted %d records", b.input(t, size).truth.Records), "recount", "--approve")
		}},
		{"`explain`", usualRecords, "records", func(t *testing.T, size int) measure.Usage {
			return b.afterRun(t, size, "counted", "explain", b.input(t, size).purchases[0].ID)
		}},
	}
}

func writeManifest(t *testing.T, amount, input string) string {
	path := filepath.Join(t.TempDir(), "manifest.yaml")
	rig.Must(t, os.WriteFile(path, fmt.Appendf(nil, manifestText, amount, input), 0o600))
	return path
}

// file writes the input of a size into dir, unless it is there.
func (b *bench) file(t *testing.T, dir string, size int, format formats.FileFormat) string {
	path := filepath.Join(dir, fmt.Sprint("purchases-", size))
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if !errors.Is(err, os.ErrExist) {
		rig.Must(t, err)
		rig.Must(t, errors.Join(format(file, b.input(t, size).purchases), file.Sync(), file.Close()))
	}
	return path
}

func (b *bench) lines(t *testing.T, size int) string {
	return b.file(t, b.dir, size, formats.JSONLines)
}

// command runs tidemark, whose output must hold a phrase.
func (b *bench) command(t *testing.T, phrase string, args ...string) measure.Usage {
	runtime.GC() // so that this process rests meanwhile
	var output strings.Builder
	command := exec.CommandContext(t.Context(), b.Binary, args...)
	command.Stdout = &output
	used, err := measure.Run(command)
	rig.Must(t, cmp.Or(err, rig.Expect(strings.Contains(output.String(), phrase), "%s does not say %q:\n%s", command, phrase, &output)))
	return used
}

func (b *bench) brief(t *testing.T, phrase string, args ...string) measure.Usage {
	runs := make([]measure.Usage, briefRuns)
	for i := range runs {
		runs[i] = b.command(t, phrase, args...)
	}
	slices.SortFunc(runs, func(x, y measure.Usage) int { return cmp.Compare(x.CPU, y.CPU) })
	return runs[briefRuns/2]
}

// run runs a manifest on a file, and holds the output to the truth.
func (b *bench) run(t *testing.T, size int, file, manifest string) (used measure.Usage, dir string) {
	dir = t.TempDir()
	used = b.command(t, "counted", "run", "-f", manifest, "--output", dir, file)
	output, err := workload.ReadOutput(dir)
	rig.Must(t, err)
	_, err = b.input(t, size).truth.Check(output)
	rig.Must(t, err)
	return used, dir
}

// afterRun measures a command that takes a finished run.
func (b *bench) afterRun(t *testing.T, size int, phrase string, args ...string) measure.Usage {
	manifest, file := writeManifest(t, "amount", ""), b.lines(t, size)
	_, dir := b.run(t, size, file, manifest)
	return b.command(t, phrase, append(args, "-f", manifest, "--output", dir, file)...)
}
