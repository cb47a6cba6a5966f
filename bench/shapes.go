package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"tidemark.dev/tidemark/test/workload"
	"tidemark.dev/tidemark/test/workload/posts"
	"tidemark.dev/tidemark/test/workload/swipes"
)

// filesSpan is the time over which the records of every shape arrive.
const filesSpan = 30 * time.Hour

// shape is an input in files, with the work to do on it.
type shape struct {
	name, title string
	records     int
	// manifest is for Tidemark, and job is Flink's class.
	manifest, job string
	write         func(dir string, records int) (paths []string, check checker, err error)
}

// checker holds an engine's output directory to the truth.
type checker func(engine, dir string) error

var shapes = []shape{
	purchases("standard", "Revenue", workload.Options{}),
	purchases("ids", "Revenue, IDs that are not UUIDs", workload.Options{TextIDs: true}),
	purchases("nested", "Revenue, 500-byte nested events", workload.Options{Nested: true}),
	purchases("partitions", "Revenue, 12 partitions", workload.Options{Partitions: 12}),
	purchases("dimensions", "Revenue, 10,000 dimension values", workload.Options{Countries: 10_000}),
	purchases("retries", "Revenue, 30% retries", workload.Options{Retries: 30}),
	{"trending", "Trending", 8_000_000, manifestOf("Trending", "fields: {eventTime: timestamp, arrivalTime: received_at}, watermark: {outOfOrderness: 10m}"), "Trending", writePosts},
	{"fraud", "Fraud", 5_000_000, manifestOf("Fraud", "fields: {arrivalTime: received_at}"), "Fraud", writeSwipes},
}

func shapeNames() (names []string) {
	for _, s := range shapes {
		names = append(names, s.name)
	}
	return names
}

func manifestOf(kind, spec string) string {
	return fmt.Sprintf("apiVersion: tidemark.dev/v1alpha1\nkind: %sPipeline\nmetadata: {name: bench}\nspec: {%s}\n", kind, spec)
}

func purchases(name, title string, o workload.Options) shape {
	fields := "dimensions: {country: country}"
	if o.Nested {
		fields = "amount: order.amount, dimensions: {country: context.geo.country}"
	}
	manifest := manifestOf("Revenue", "fields: {arrivalTime: received_at, "+fields+"}")
	return shape{name, title, 10_000_000, manifest, "Revenue", func(dir string, records int) ([]string, checker, error) {
		o.Records, o.Span, o.Seed = records, filesSpan, 1
		paths, truth, err := workload.WriteFiles(dir, o)
		return paths, func(_, dir string) error {
			out, err := workload.ReadOutput(dir)
			if err == nil {
				_, err = truth.Check(out)
			}
			return err
		}, err
	}}
}

func writePosts(dir string, records int) (paths []string, _ checker, err error) {
	parts := make([]*bufio.Writer, 4)
	for i := range parts {
		f, createErr := os.Create(filepath.Join(dir, fmt.Sprintf("part-%d.jsonl", i)))
		if createErr != nil {
			return nil, nil, createErr
		}
		paths, parts[i] = append(paths, f.Name()), bufio.NewWriterSize(f, 1<<20)
		defer func() { err = errors.Join(err, parts[i].Flush(), f.Close()) }()
	}
	g, start := posts.NewGenerator(1), time.Date(2026, 9, 24, 0, 0, 0, 0, time.UTC)
	for i := range records {
		if _, err := parts[i%len(parts)].Write(append(g.Next(start.Add(filesSpan/time.Duration(records)*time.Duration(i))), '\n')); err != nil {
			return nil, nil, err
		}
	}
	lists := g.Lists()
	return paths, func(_, dir string) error {
		rows, err := readLines(filepath.Join(dir, "results.jsonl"))
		if err != nil {
			return err
		}
		return posts.Check(lists, rows, start.Add(2*filesSpan))
	}, nil
}

// writeSwipes writes no retries and nothing late or invalid, because Flink's job handles none of them.
func writeSwipes(dir string, records int) ([]string, checker, error) {
	g := swipes.NewGenerator(swipes.Options{Seed: 1, Cards: records / 10})
	paths, err := g.WriteFiles(dir, records, filesSpan)
	return paths, func(engine, dir string) error {
		if engine == tidemark {
			_, err := g.CheckFiles(dir)
			return err
		}
		rows, err := readLines(filepath.Join(dir, "declines.jsonl"))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return checkDeclines(g.Declined, rows)
	}, err
}

// checkDeclines expects one row for each of some transactions, and no other.
func checkDeclines(want map[string]bool, rows [][]byte) error {
	seen := map[string]bool{}
	for _, text := range rows {
		var row struct {
			ID string `json:"transaction_id"`
		}
		if err := json.Unmarshal(text, &row); err != nil {
			return fmt.Errorf("the row %s: %w", text, err)
		}
		if !want[row.ID] || seen[row.ID] {
			return fmt.Errorf("the row %s is wrong or repeated", text)
		}
		seen[row.ID] = true
	}
	if len(seen) != len(want) {
		return fmt.Errorf("%d swipes are declined, want %d", len(seen), len(want))
	}
	return nil
}
