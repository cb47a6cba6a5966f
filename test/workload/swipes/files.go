package swipes

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The IDs to decline are in a file of their own, for checking other engines.
const truthFile, declinedFile, declinedHeading = "truth.json", "truth.csv", "transaction_id\n"

// Start is when the first record of a file arrives.
var Start = time.Date(2026, 9, 24, 0, 0, 0, 0, time.UTC)

// WriteFiles writes records that arrive evenly over a span into dir, as one part-N.jsonl per partition, with
// truth.json and truth.csv. It returns the paths of the partitions, in order.
func (g *Generator) WriteFiles(dir string, count int, span time.Duration) (paths []string, err error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	parts := make([]*bufio.Writer, g.Partitions())
	for i := range parts {
		f, createErr := os.Create(filepath.Join(dir, fmt.Sprintf("part-%d.jsonl", i)))
		if createErr != nil {
			return nil, createErr
		}
		paths, parts[i] = append(paths, f.Name()), bufio.NewWriterSize(f, 1<<20)
		defer func() { err = errors.Join(err, parts[i].Flush(), f.Close()) }()
	}
	declined := []byte(declinedHeading)
	for i := range count {
		before := len(g.Declined)
		r := g.Next(arrival(i, count, Start, span))
		if len(g.Declined) > before {
			declined = append(append(declined, r.Transaction...), '\n')
		}
		if _, err := parts[r.Partition].Write(append(r.Line, '\n')); err != nil {
			return nil, err
		}
	}
	truth, err := json.Marshal(g.Truth)
	return paths, errors.Join(err, os.WriteFile(filepath.Join(dir, truthFile), append(truth, '\n'), 0o644), os.WriteFile(filepath.Join(dir, declinedFile), declined, 0o644))
}

// ReadTruth reads the truth that WriteFiles left in dir.
func ReadTruth(dir string) (Truth, error) {
	t := Truth{Declined: map[string]bool{}}
	counts, countsErr := os.ReadFile(filepath.Join(dir, truthFile))
	declined, err := os.ReadFile(filepath.Join(dir, declinedFile))
	if err := errors.Join(countsErr, err); err != nil {
		return Truth{}, err
	}
	if err := json.Unmarshal(counts, &t); err != nil {
		return Truth{}, fmt.Errorf("%s: %w", filepath.Join(dir, truthFile), err)
	}
	for id := range strings.FieldsSeq(strings.TrimPrefix(string(declined), declinedHeading)) {
		t.Declined[id] = true
	}
	return t, nil
}

// CheckFiles is Check for the output directory of "tidemark run", where an output without rows may have no file.
func (t Truth) CheckFiles(dir string) (Report, error) {
	return t.Check(func(output string) ([][]byte, error) {
		data, err := os.ReadFile(filepath.Join(dir, output+".jsonl"))
		if errors.Is(err, fs.ErrNotExist) && output != "results" {
			return nil, nil
		}
		return slices.Collect(bytes.Lines(data)), err
	})
}
