package recount

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/filerun"
	"tidemark.dev/tidemark/runtime/files"
	"tidemark.dev/tidemark/runtime/revenue"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/store"
)

// blockBytes keeps a block in the processor's cache between reading and parsing.
const blockBytes = 256 << 10

// finishedRun is the Raw and the Books of a run on files.
type finishedRun struct {
	*filerun.Finished
	job   filerun.Job
	rules *revenue.Rules
}

// OfFiles returns the finished run in a job's directory as a subject, with the job's files as its raw data.
// The directory is locked until the closer is closed.
func OfFiles(ctx context.Context, job filerun.Job) (Subject, io.Closer, error) {
	rules, err := revenue.New(job.Config.Revenue)
	if err != nil {
		return Subject{}, nil, err
	}
	finished, err := filerun.OpenFinished(ctx, job)
	if err != nil {
		return Subject{}, nil, err
	}
	run, dir := &finishedRun{finished, job, rules}, filepath.Join(job.Dir, "recounts")
	return Subject{
		Pipeline: job.Config.Name, Spec: job.Config.Revenue, Format: decode.JSONFormat, Raw: run, Books: run,
		Store: store.NewDir(dir), URL: func(key string) string { return filepath.Join(dir, key) }, SpillDir: job.Dir, Now: job.Now,
	}, finished, nil
}

// Plan implements Raw. The stream's verdicts name files and lines, so each file that it read must be there.
func (f *finishedRun) Plan(context.Context, int64, int64) (Reading, error) {
	reading := Reading{Read: f.read, Reached: map[Place]int64{}, Exact: true}
	for _, name := range f.Names {
		if _, read := f.Ends[name]; !read {
			reading.Added = append(reading.Added, name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.Ends)) {
		reading.Reached[Place{Topic: name}] = f.Ends[name]
		if !slices.Contains(f.Names, name) {
			reading.Missing = append(reading.Missing, fmt.Sprintf("the run read a file named %s, which is not among those given", name))
		}
	}
	var given []os.FileInfo
	for _, path := range f.job.Files {
		info, err := os.Stat(path)
		if err != nil {
			return reading, err
		} else if slices.ContainsFunc(given, func(other os.FileInfo) bool { return os.SameFile(info, other) }) {
			return reading, fmt.Errorf("%s is named twice", path)
		}
		given = append(given, info)
		f.job.Progress.Total.Add(info.Size())
	}
	return reading, nil
}

type namedBlock struct {
	files.Block
	name string
}

func (f *finishedRun) read(ctx context.Context, visitors []Visitor) error {
	group, ctx := errgroup.WithContext(ctx)
	full, spare := make(chan *namedBlock), &sync.Pool{New: func() any { return new(namedBlock) }}
	turns := make(chan struct{}, len(visitors))
	var readers sync.WaitGroup
	for i, path := range f.job.Files {
		readers.Add(1)
		group.Go(func() error {
			defer readers.Done()
			// Pipes take no turn: one writer may be filling them all.
			if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() {
				turns <- struct{}{}
				defer func() { <-turns }()
			}
			return f.readFile(ctx, path, f.Names[i], spare, full)
		})
	}
	go func() { readers.Wait(); close(full) }()
	for _, visit := range visitors {
		group.Go(func() error {
			for block := range full {
				for record := range block.Records() {
					record.Topic = block.name
					if err := visit(record); err != nil {
						return err
					}
				}
				spare.Put(block)
			}
			return nil
		})
	}
	return group.Wait()
}

func (f *finishedRun) readFile(ctx context.Context, path, name string, spare *sync.Pool, full chan<- *namedBlock) error {
	file, err := files.Open(path, f.rules.Events().Files())
	if err != nil {
		return err
	}
	defer file.Close()
	for read := int64(0); ; {
		block := spare.Get().(*namedBlock)
		err := file.Next(&block.Block, blockBytes)
		last := errors.Is(err, io.EOF)
		if err != nil && !last {
			return err
		} else if last && block.End < f.Ends[name] {
			return missing([]string{fmt.Sprintf("%s has %d lines, and had %d when the run read it", path, block.End-1, f.Ends[name]-1)})
		}
		f.job.Progress.Done.Add(block.Read - read)
		block.name, read = name, block.Read
		select {
		case full <- block:
		case <-ctx.Done():
			return ctx.Err()
		}
		if last {
			return nil
		}
	}
}

func (f *finishedRun) path(output int) string {
	return filepath.Join(f.job.Dir, f.rules.Outputs()[output].Name+".jsonl")
}

// Scan implements Books. In a finished run, only FINAL revisions have not been replaced.
func (f *finishedRun) Scan(ctx context.Context, output int, _ sink.Span, visit func([]byte) error) error {
	file, err := os.Open(f.path(output))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }() // It was only read.
	if err := f.checkSize(file, output); err != nil {
		return err
	}
	lines, revised := bufio.NewScanner(file), f.rules.Outputs()[output].Revised
	lines.Buffer(make([]byte, blockBytes), decode.MaxRecordBytes)
	for err == nil && lines.Scan() {
		if !revised || bytes.Contains(lines.Bytes(), []byte(revenue.Final)) {
			err = visit(lines.Bytes())
		}
	}
	return errors.Join(err, lines.Err(), ctx.Err())
}

func (f *finishedRun) checkSize(file *os.File, output int) error {
	info, err := file.Stat()
	if err == nil && info.Size() < f.Sizes[output] {
		return fmt.Errorf("%s has been shortened since the run wrote it; delete %s and run again", file.Name(), f.job.Dir)
	}
	return err
}

// ClosedThrough implements Books.
func (f *finishedRun) ClosedThrough(context.Context) (int64, error) { return engine.End, nil }

// Reserve implements Books. The run was generation 1, and the lock keeps others out.
func (f *finishedRun) Reserve(_ context.Context, above int64) (int64, error) {
	return max(above, 1) + 1, nil
}

// Publish implements Books. It appends in one write, and completes a write that was cut short.
func (f *finishedRun) Publish(_ context.Context, _ int64, rows []sink.Row) (err error) {
	var content []byte
	for _, row := range rows {
		content = append(append(content, row.Value...), '\n')
	}
	file, err := os.OpenFile(f.path(revenue.Results), os.O_RDWR|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, file.Close()) }()
	if err := f.checkSize(file, revenue.Results); err != nil {
		return err
	}
	tail, err := io.ReadAll(io.NewSectionReader(file, f.Sizes[revenue.Results], engine.End))
	if err != nil {
		return err
	}
	// Each row holds its generation, so no earlier recount's line can be taken for one of these.
	for len(tail) > 0 && !bytes.HasPrefix(content, tail) {
		_, tail, _ = bytes.Cut(tail, []byte{'\n'})
	}
	if _, err := file.Write(content[len(tail):]); err != nil {
		return err
	}
	return file.Sync()
}
