package objectsink

import (
	"bytes"
	"context"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"

	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/store"
)

// scanWidth is how many files a scan fetches at a time. Most are small, so latency is what counts.
const scanWidth = 16

// Scan implements sink.Scanner. Names say nothing of the times in a file, so it reads them all.
func (s *Sink) Scan(ctx context.Context, output int, _ sink.Span, visit func(row []byte) error) error {
	if err := s.publishLast(ctx); err != nil {
		return fmt.Errorf("read %s: %w", s, err)
	}
	keys, err := s.store.List(ctx, s.outputs[output].Name+"/")
	if err != nil {
		return fmt.Errorf("read %s: %w", s, err)
	}
	keys = slices.DeleteFunc(keys, func(key string) bool { return !strings.HasSuffix(key, ".jsonl") })
	type fetched struct {
		content []byte
		err     error
	}
	for some := range slices.Chunk(keys, scanWidth) {
		files := make(chan fetched, len(some))
		for _, key := range some {
			go func() {
				content, err := store.Read(ctx, s.store, key)
				files <- fetched{content, err}
			}()
		}
		for range some {
			file := <-files
			if file.err != nil {
				return fmt.Errorf("read %s: %w", s, file.err)
			}
			for line := range bytes.Lines(file.content) {
				if err := visit(line); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// publishLast makes the files of each task's last commit, in case its writer has not got that far.
func (s *Sink) publishLast(ctx context.Context) error {
	dirs, err := s.store.List(ctx, commitsDir)
	if err != nil {
		return err
	}
	for i, key := range dirs {
		dirs[i] = path.Base(path.Dir(key))
	}
	for _, dir := range slices.Compact(dirs) {
		task, err := url.PathUnescape(dir)
		if err != nil {
			continue // It is not a task's.
		}
		c := newChain(s.store, task)
		err = untilSettled(func() error {
			last, n, err := c.last(ctx)
			if err != nil {
				return err
			}
			return c.publish(ctx, n, last)
		})
		if err != nil {
			return err
		}
	}
	return nil
}
