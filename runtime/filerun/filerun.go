// Package filerun runs a pipeline on files: the same reader, shards and merger as in a cluster, joined by
// an exchange in memory, with a directory for the sinks and the checkpoints.
package filerun

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark.dev/tidemark/runtime/checkpoint"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/runtime/workload"
)

// Job is a run's arguments.
type Job struct {
	Config *control.Config
	Files  []string
	Dir    string
	// Now is the wall clock. No record can have arrived later.
	Now      time.Time
	Progress *Progress
}

// Progress counts bytes of input while a run is under way.
type Progress struct{ Done, Total atomic.Int64 }

// Result describes a finished run.
type Result struct {
	control.Totals
	StateBytes   int64 `json:"stateBytes"`
	StateEntries int64 `json:"stateEntries"`
	// Unsorted counts the records that stand after others that arrived more than the allowed lateness later.
	Unsorted int64 `json:"unsorted,omitempty"`
	// Repeated says that an earlier run had done all the work.
	Repeated bool `json:"-"`
}

// run is one process's part of a job.
type run struct {
	Job
	rules   workload.Rules
	inputs  []*input
	outputs outputs
	store   *store.Dir
	chain   *checkpoint.Chain
	dir     *statedir.Dir
	from    *saved
}

func (r *run) workPath() string { return filepath.Join(r.Dir, ".work") }

// Run consumes the files, or what an earlier run with the same directory left of them.
func Run(ctx context.Context, job Job) (Result, error) {
	r := &run{Job: job, store: store.NewDir(filepath.Join(job.Dir, "checkpoints"))}
	defer r.close()
	var err error
	if r.rules, err = workload.For(job.Config); err != nil {
		return Result{}, err
	}
	if err := r.openInputs(); err != nil {
		return Result{}, err
	}
	if err := os.MkdirAll(job.Dir, 0o777); err != nil {
		return Result{}, err
	}
	lock, err := vfs.Default.Lock(filepath.Join(job.Dir, ".lock"))
	if err != nil {
		return Result{}, fmt.Errorf("lock %s, which another run may be using: %w", job.Dir, err)
	}
	defer func() { _ = lock.Close() }()
	if err := r.open(ctx); err != nil {
		return Result{}, err
	}
	result := r.from.Result
	if result != nil {
		result.Repeated = true
	} else if result, err = r.consume(ctx); err != nil {
		return Result{}, err
	}
	summary, err := json.Marshal(result.Counters)
	if err != nil {
		return Result{}, err
	}
	return *result, errors.Join(store.NewDir(job.Dir).Put(ctx, "summary.json", bytes.NewReader(append(summary, '\n'))), os.RemoveAll(r.workPath()))
}

func (r *run) openInputs() error {
	options := r.rules.Events().Files()
	for i, name := range names(r.Files) {
		path := r.Files[i]
		in, err := openInput(path, name, len(r.Files), options)
		if err != nil {
			return err
		}
		twice := slices.ContainsFunc(r.inputs, func(other *input) bool { return os.SameFile(in.info, other.info) })
		if r.inputs = append(r.inputs, in); twice {
			return fmt.Errorf("%s is named twice", path)
		}
		r.Progress.Total.Add(in.file.Size())
	}
	return nil
}

// open finds the checkpoint to start from, and brings the directory to that point.
func (r *run) open(ctx context.Context) error {
	head, err := checkpoint.Head(ctx, r.store)
	if err != nil {
		return fmt.Errorf("the checkpoint in %s: %w; delete that directory to start again", r.Dir, err)
	}
	if head.State != nil {
		r.from, err = resume(head.State, r.Job, r.rules, r.inputs)
	} else {
		r.from, err = start(r.Job, r.rules, r.inputs), r.checkUnused()
		if err == nil {
			head.State, err = json.Marshal(r.from)
		}
	}
	if err != nil {
		return err
	}
	if r.from.Result == nil {
		if r.chain, err = checkpoint.Claim(ctx, r.store, head, checkpoint.Owner{Name: r.Now.Format(time.RFC3339Nano)}, r.Now); err != nil {
			return err
		}
		if r.dir, err = statedir.New(vfs.Default, r.workPath(), r.chain.Head().Epoch); err != nil {
			return err
		}
		if err := r.dir.Fetch(ctx, head.Files, r.store); err != nil {
			return fmt.Errorf("the checkpoint in %s: %w", r.Dir, err)
		}
	}
	r.outputs, err = openOutputs(r.Dir, r.rules.Outputs(), r.from.Outputs, r.from.Result != nil)
	return err
}

// checkUnused keeps a first run from overwriting files that it did not write.
func (r *run) checkUnused() error {
	for _, output := range r.rules.Outputs() {
		if info, err := os.Stat(outputPath(r.Dir, output)); err == nil && info.Size() > 0 {
			return fmt.Errorf("%s exists but has no checkpoint to resume from; choose another --output, or delete it", outputPath(r.Dir, output))
		}
	}
	return nil
}

// commit stores a checkpoint, once the rows that it counts as written are on disk.
func (r *run) commit(ctx context.Context, s *saved) error {
	state, err := json.Marshal(s)
	if err = errors.Join(err, r.outputs.sync()); err != nil {
		return err
	}
	return r.chain.Commit(ctx, state, s.files(), time.Now(), func(f statedir.File) error {
		return r.store.Link(f.Name, filepath.Join(r.workPath(), f.Name))
	})
}

func (r *run) close() {
	r.outputs.close()
	for _, in := range r.inputs {
		in.file.Close()
	}
}
