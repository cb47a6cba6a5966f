package filerun

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"

	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/statedir"
)

const savedVersion = 1

// saved is a run's checkpoint. The log between its tasks is in memory, so all of them are saved at one point.
type saved struct {
	Version int `json:"version"`
	// Rules describes the spec, and Now is the wall clock at the first start.
	Rules  string        `json:"rules"`
	Now    int64         `json:"now"`
	Origin engine.Origin `json:"origin"`

	Clock    int64      `json:"clock"`
	Unsorted int64      `json:"unsorted,omitempty"`
	Inputs   []position `json:"inputs"`
	// Tasks are the shards and then the merger.
	Tasks []savedTask `json:"tasks"`
	// Outputs are the sizes of the output files.
	Outputs []int64 `json:"outputs"`
	// Result is set once the run has finished.
	Result *Result `json:"result,omitempty"`
}

// position is how far a file has been read.
type position struct {
	Size int64 `json:"size"`
	// Line is the number of the next line. Blocks counts the blocks that have been begun, and Hash covers them.
	Line      int64  `json:"line"`
	Blocks    int64  `json:"blocks"`
	Hash      uint64 `json:"hash"`
	Watermark int64  `json:"watermark"`
	Advanced  int64  `json:"advanced"`
	Ended     bool   `json:"ended,omitempty"`
}

type savedTask struct {
	State []byte          `json:"state"`
	Files []statedir.File `json:"files,omitempty"`

	bytes, entries int64
}

func describe(job Job, rules engine.Workload) string {
	return fmt.Sprintf("%s, %s, %s", job.Config.Name, rules.Shape(), rules.Settings())
}

// start returns the checkpoint of a run that has read nothing.
func start(job Job, rules engine.Workload, inputs []*input) *saved {
	s := &saved{
		Version: savedVersion, Rules: describe(job, rules), Now: job.Now.UnixMilli(),
		Origin: engine.Origin{
			Pipeline: job.Config.Name, Generation: 1, Shards: shards, Topics: names(job.Files), Files: true,
			ClosedThrough: engine.None, CoveredFrom: engine.None,
		},
		Outputs: make([]int64, len(rules.Outputs())),
	}
	var files engine.Inputs
	for _, in := range inputs {
		s.Inputs = append(s.Inputs, position{Size: in.file.Size(), Line: 1, Watermark: engine.None})
		files = append(files, []engine.Input{engine.NewInput(1)})
	}
	shard, merger := engine.NewState(1, files), engine.NewState(1, engine.ShardInputs(shards))
	s.Tasks = append(slices.Repeat([]savedTask{{State: shard.Encode()}}, shards), savedTask{State: merger.Encode()})
	return s
}

// names returns the files' base names or, if two are the same, their paths.
func names(paths []string) []string {
	bases := make([]string, len(paths))
	for i, path := range paths {
		bases[i] = filepath.Base(path)
	}
	if len(slices.Compact(slices.Sorted(slices.Values(bases)))) < len(bases) {
		return paths
	}
	return bases
}

// resume decodes a checkpoint, checks that it is of the same job, and moves the inputs to where it left them.
func resume(state []byte, job Job, rules engine.Workload, inputs []*input) (*saved, error) {
	s := new(saved)
	if err := json.Unmarshal(state, s); err != nil {
		return nil, err
	}
	other := func(what string) error {
		return fmt.Errorf("%s holds a run %s; choose another --output, or delete it to start again", job.Dir, what)
	}
	switch {
	case s.Version != savedVersion:
		return nil, other(fmt.Sprintf("in format %d, which this release does not know", s.Version))
	case len(s.Inputs) > 0 && s.Inputs[0].Blocks == 0:
		// Nothing was saved, so a spec or a file that stopped the run may have been put right.
		return start(job, rules, inputs), nil
	case s.Rules != describe(job, rules):
		return nil, other("of another spec: its name, input, fields, window, watermark or deduplication differ")
	case len(s.Inputs) != len(inputs):
		return nil, other(fmt.Sprintf("of other input: %d files, not %d", len(s.Inputs), len(inputs)))
	}
	for i, in := range inputs {
		if same, err := in.skip(s.Inputs[i]); err != nil {
			return nil, err
		} else if !same {
			return nil, other(fmt.Sprintf("of other input: %s is not the %s that it read", job.Files[i], s.Origin.Topics[i]))
		}
	}
	return s, nil
}

func (s *saved) files() (files []statedir.File) {
	for _, task := range s.Tasks {
		files = append(files, task.Files...)
	}
	return files
}
