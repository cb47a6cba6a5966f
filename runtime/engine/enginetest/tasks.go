package enginetest

import (
	"bytes"
	"strconv"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/statedir"
)

// tasks are the shards and the merger, with the exchange between them.
type tasks struct {
	*place
	workload engine.Workload
	origin   engine.Origin
	fs       vfs.FS
	epoch    int64
	memory   int

	shards []*engine.Shard
	merger *engine.Merger
	// logs holds each task's partition of the exchange.
	logs [][][]byte
}

// task is what a shard and the merger have in common.
type task interface {
	Save() ([]byte, []statedir.File, error)
	Tables() []statedir.Table
}

func newTasks(at *place, workload engine.Workload, v variant) *tasks {
	shards, memory := v.shards, 64<<10
	if v.cramped {
		memory = 1
	}
	t := &tasks{
		place: at, workload: workload, fs: vfs.NewMem(), memory: memory, shards: make([]*engine.Shard, shards), logs: make([][][]byte, shards+1),
		origin: engine.Origin{
			Pipeline: "scenario", Generation: 1, Shards: shards, Topics: []string{"events"}, ClosedThrough: engine.None, CoveredFrom: engine.None,
		},
	}
	for i := range shards {
		t.open(i, engine.NewState(t.origin.Generation, engine.Inputs{nil}), nil)
	}
	t.open(shards, engine.NewState(t.origin.Generation, engine.ShardInputs(shards)), nil)
	return t
}

func (t *tasks) open(i int, state engine.State, files []statedir.File) {
	t.epoch++
	dir, err := statedir.New(t.fs, strconv.Itoa(i), t.epoch)
	t.check(err)
	disk := engine.Disk{Dir: dir, Files: files, MemoryBytes: t.memory}
	if i < len(t.shards) {
		t.shards[i], err = engine.OpenShard(t.workload, t.origin, i, state, disk)
	} else {
		t.merger, err = engine.OpenMerger(t.workload, t.origin, state, disk)
	}
	t.check(err)
}

func (t *tasks) all() []task {
	var all []task
	for _, shard := range t.shards {
		all = append(all, shard)
	}
	return append(all, t.merger)
}

// reopen replaces every task with one that has only what it saved, after any merge that is due.
func (t *tasks) reopen() {
	for i, old := range t.all() {
		for _, table := range old.Tables() {
			if run, finish := table.Merge(); run != nil {
				t.check(run(t.t.Context()))
				finish()
			}
		}
		saved, files, err := old.Save()
		t.check(err)
		closeTables(old)
		state, err := engine.DecodeState(saved)
		t.check(err)
		t.open(i, state, files)
	}
}

func closeTables(of task) {
	for _, table := range of.Tables() {
		table.Close()
	}
}

func (t *tasks) append(task int, frame []byte) exchange.Message {
	t.logs[task] = append(t.logs[task], bytes.Clone(frame))
	return exchange.Message{Offset: int64(len(t.logs[task]) - 1), Value: frame}
}

// deliver gives a frame to a task, and what a shard makes of it to the merger.
func (t *tasks) deliver(task int, frame []byte, out *engine.Output) {
	if task == len(t.shards) {
		t.check(t.merger.Process(t.append(task, frame), out))
		return
	}
	emitted, err := t.shards[task].Process(t.append(task, frame))
	if t.check(err); emitted != nil {
		t.deliver(len(t.shards), emitted, out)
	}
}

// resend delivers every frame again.
func (t *tasks) resend(out *engine.Output) {
	for task, log := range t.logs {
		for _, frame := range log {
			t.deliver(task, bytes.Clone(frame), out)
		}
	}
}
