package workload

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

const truthFile = "truth.json"

// WriteFiles writes an input into dir, as one part-N.jsonl per partition and
// truth.json. It returns the paths of the partitions, in order.
func WriteFiles(dir string, o Options) (paths []string, truth Truth, err error) {
	if o, err = o.withDefaults(); err != nil {
		return nil, Truth{}, err
	}
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, Truth{}, err
	}
	parts := make([]*bufio.Writer, o.Partitions)
	for i := range parts {
		f, createErr := os.Create(filepath.Join(dir, fmt.Sprintf("part-%d.jsonl", i)))
		if createErr != nil {
			return nil, Truth{}, createErr
		}
		paths, parts[i] = append(paths, f.Name()), bufio.NewWriterSize(f, 1<<20)
		defer func() { err = errors.Join(err, parts[i].Flush(), f.Close()) }()
	}
	truth, err = Generate(o, func(r Record) error {
		_, err := parts[r.Partition].Write(append(r.Line, '\n'))
		return err
	})
	if err != nil {
		return nil, Truth{}, err
	}
	data, err := json.Marshal(truth)
	if err != nil {
		return nil, Truth{}, err
	}
	return paths, truth, os.WriteFile(filepath.Join(dir, truthFile), append(data, '\n'), 0o644)
}

// ReadTruth reads the truth that WriteFiles left in dir.
func ReadTruth(dir string) (Truth, error) {
	path := filepath.Join(dir, truthFile)
	data, err := os.ReadFile(path)
	if err != nil {
		return Truth{}, err
	}
	var t Truth
	if err := json.Unmarshal(data, &t); err != nil {
		return Truth{}, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// ReadOutput reads the output directory of "tidemark run". A torn line is an
// error; the file of a side output without rows may be absent.
func ReadOutput(dir string) (Output, error) {
	var out Output
	for _, name := range []string{"results", "too-late", "conflicts", "invalid"} {
		path := filepath.Join(dir, name+".jsonl")
		data, err := os.ReadFile(path)
		if err != nil && (name == "results" || !errors.Is(err, fs.ErrNotExist)) {
			return Output{}, err
		}
		for line := range bytes.Lines(data) {
			if err := out.Add(name, line); err != nil {
				return Output{}, fmt.Errorf("%s: %w", path, err)
			}
		}
	}
	return out, nil
}
