package filerun

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"path/filepath"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark.dev/tidemark/runtime/checkpoint"
	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/runtime/workload"
)

// Finished describes a run that has consumed its input. It holds the directory's lock until it is closed.
type Finished struct {
	io.Closer
	// Ends has, for the name of each file that the run read, the number after that of its last line.
	Ends map[string]int64
	// Names are those by which the job's own files would go in the outputs.
	Names []string
	// Sizes are those of the output files as the run left them.
	Sizes []int64
}

// OpenFinished refuses a directory that does not hold a finished run of the job's spec.
func OpenFinished(ctx context.Context, job Job) (*Finished, error) {
	rules, err := workload.For(job.Config)
	if err != nil {
		return nil, err
	}
	head, err := checkpoint.Head(ctx, store.NewDir(filepath.Join(job.Dir, "checkpoints")))
	if err != nil {
		return nil, fmt.Errorf("the checkpoint in %s: %w", job.Dir, err)
	} else if head.State == nil {
		return nil, fmt.Errorf("%s holds no run; use the --output of tidemark run", job.Dir)
	}
	var s saved
	switch err := json.Unmarshal(head.State, &s); {
	case err != nil:
		return nil, fmt.Errorf("the checkpoint in %s: %w", job.Dir, err)
	case s.Version != savedVersion:
		return nil, fmt.Errorf("%s holds a run in format %d, which this release does not know", job.Dir, s.Version)
	case s.Rules != describe(job, rules):
		return nil, fmt.Errorf("%s holds a run of another spec: its name, fields, window, watermark or deduplication differ", job.Dir)
	case s.Result == nil:
		return nil, fmt.Errorf("the run in %s has not finished; repeat its tidemark run first", job.Dir)
	}
	finished := &Finished{Ends: map[string]int64{}, Names: names(job.Files), Sizes: s.Outputs}
	for i, name := range s.Origin.Topics {
		finished.Ends[name] = s.Inputs[i].Line
	}
	if finished.Closer, err = vfs.Default.Lock(filepath.Join(job.Dir, ".lock")); err != nil {
		return nil, fmt.Errorf("lock %s, which another command may be using: %w", job.Dir, err)
	}
	return finished, nil
}
