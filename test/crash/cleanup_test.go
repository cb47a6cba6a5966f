//go:build servers

package crash

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/workload"
)

// orphans returns an error unless the store holds one manifest of a task and exactly the files that it names.
func orphans(t *testing.T, p *rig.Pipeline, task int) error {
	t.Helper()
	head, _ := p.Checkpoint(task)
	var named []string
	for _, f := range head.Files {
		named = append(named, f.Name)
	}
	slices.Sort(named)
	keys, err := p.TaskState(task).List(t.Context(), "")
	files := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return strings.HasPrefix(key, "manifest-") })
	return cmp.Or(err, rig.Expect(slices.Equal(files, named) && len(keys) == len(files)+1, "task %d has %v, but needs %v", task, keys, named))
}

func awaitNoOrphans(t *testing.T, p *rig.Pipeline) {
	t.Helper()
	for task := range p.Merger() + 1 {
		p.Await("the clean-up", func() error { return orphans(t, p, task) })
	}
	keys, err := p.State().List(t.Context(), "")
	rig.Must(t, err)
	if rest := slices.DeleteFunc(keys, func(key string) bool { return strings.HasPrefix(key, "tasks/") }); len(rest) != 1 {
		t.Errorf("beside the tasks, the store should hold only the pipeline's record, but holds %v", rest)
	}
}

func TestCleanUpAndUploadVolume(t *testing.T) {
	t.Parallel()
	const bulk, steps, step = 150_000, 10, 200
	// No ID expires within this span, so the state only grows.
	p, feed := prepare(t, shared, rig.Options{Edit: postgresOnly}, workload.Options{Records: bulk + 10_000, Span: 12 * workload.Window})
	feed.Send(bulk)
	warmUp(t, p, feed)
	var stateBytes int64
	for shard := range p.Merger() {
		head, _ := p.Checkpoint(shard)
		stateBytes += head.Bytes()
	}

	// A merge may fall into any one step, so the typical step is what counts.
	var uploads []int64
	for range steps {
		before := p.Store.Uploaded()
		feed.Send(step)
		p.AwaitCheckpoints()
		uploads = append(uploads, p.Store.Uploaded()-before)
	}
	t.Logf("with %d bytes of state, each %d more records uploaded %v bytes", stateBytes, step, uploads)
	if slices.Sort(uploads); uploads[0] == 0 || uploads[steps/2] > stateBytes/100 {
		t.Error("uploads do not follow the new data")
	}

	// A file is uploaded, but its owner dies before it can write the manifest that would name it.
	head, _ := p.Checkpoint(0)
	hold := p.Store.HoldAnswers(fmt.Sprintf("/tasks/shard-0/%d-", head.Epoch))
	feed.Send(2000)
	awaitHeld(p, hold, 1)
	p.Kill()
	hold.Release()
	if orphans(t, p, 0) == nil {
		t.Fatal("the crash has left nothing to clean up")
	}
	// With no local copy, recovery needs every file that the clean-up had to keep.
	for _, w := range p.Workers {
		w.LoseDisk()
	}
	p.Start()
	feed.Finish()
	awaitNoOrphans(t, p)
}
