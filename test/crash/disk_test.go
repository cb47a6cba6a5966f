//go:build servers

package crash

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"tidemark.dev/tidemark/runtime/checkpoint"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/workload"
)

func TestFullDisk(t *testing.T) {
	t.Parallel()
	const diskBytes = 8 << 20
	p, feed := prepare(t, shared, rig.Options{}, workload.Options{})
	w := p.Workers[0]
	// The mount is in a namespace of the worker's own, so it cannot outlive the test.
	mount := fmt.Sprintf(`mount -t tmpfs -o size=%d tmpfs "$0" && exec "$@"`, diskBytes)
	w.Wrapper = []string{"unshare", "--map-root-user", "--mount", "sh", "-c", mount, w.DataDir}
	warmUp(t, p, feed)

	filler := fmt.Sprintf("/proc/%d/root%s/filler", w.PID(), w.DataDir)
	if err := os.WriteFile(filler, make([]byte, diskBytes), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("the disk did not fill up: %v", err)
	}
	stop := feed.Trickle()
	feed.Send(5000)
	p.AwaitProblem("StateUnavailable", "no space left on device")
	feed.Send(5000)
	stop()

	rig.Must(t, os.Remove(filler))
	feed.Finish()
}

func flip(content []byte, at int) []byte {
	content[at] ^= 0x10
	return content
}

// A retry is recognised by reading the file that holds its original, so a damaged file would count it again.
func TestCorruptLocalFileIsFetchedAgain(t *testing.T) {
	t.Parallel()
	p, feed := running(t, rig.Options{})
	p.Kill()
	for shard, w := range p.Workers {
		paths, err := filepath.Glob(filepath.Join(w.DataDir, "shard-*", "*"))
		rig.Must(t, cmp.Or(err, rig.Expect(len(paths) > 0, "%s has no state file", w.Name)))
		for _, path := range paths {
			content, err := os.ReadFile(path)
			rig.Must(t, err)
			// The middle of a file holds entries, which only a lookup reads. Its end is read on opening.
			rig.Must(t, os.WriteFile(path, flip(content, []int{len(content) / 2, len(content) - 1}[shard]), 0o600))
		}
	}
	p.Start()
	feed.Repeat(3000)
	feed.Finish()
	for _, w := range p.Workers {
		if !strings.Contains(w.Log(), "is damaged") {
			t.Errorf("%s has not noticed the damage", w.Name)
		}
	}
}

// newestManifest returns the key of a chain's head.
func newestManifest(t *testing.T, s store.Store) string {
	t.Helper()
	keys, err := s.List(t.Context(), "manifest-")
	rig.Must(t, err)
	return slices.Max(keys)
}

func corrupt(t *testing.T, s store.Store, key string) {
	t.Helper()
	content, err := store.Read(t.Context(), s, key)
	rig.Must(t, err)
	rig.Must(t, s.Put(t.Context(), key, bytes.NewReader(flip(content, len(content)/2))))
}

func TestDamagedCheckpointStallsUntilRestored(t *testing.T) {
	t.Parallel()
	const shard, merger = 0, 2
	for name, c := range map[string]struct {
		task   int
		reason fault.Reason
		damage func(*testing.T, store.Store, checkpoint.Manifest)
	}{
		"a corrupt manifest": {merger, fault.CheckpointCorrupt, func(t *testing.T, s store.Store, _ checkpoint.Manifest) {
			corrupt(t, s, newestManifest(t, s))
		}},
		"a corrupt file": {shard, fault.CheckpointCorrupt, func(t *testing.T, s store.Store, head checkpoint.Manifest) {
			corrupt(t, s, head.Files[0].Name)
		}},
		"a missing file": {shard, fault.CheckpointMissing, func(t *testing.T, s store.Store, head checkpoint.Manifest) {
			rig.Must(t, s.Delete(t.Context(), head.Files[0].Name))
		}},
		"no checkpoint": {shard, fault.CheckpointMissing, func(t *testing.T, s store.Store, _ checkpoint.Manifest) {
			rig.Must(t, store.DeleteAll(t.Context(), s, ""))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, feed := running(t, rig.Options{Workers: 1, Edit: postgresOnly})
			savepoint := p.Savepoint("before")
			feed.Send(5000)
			awaitPublished(p, feed, postgresSink)
			p.Workers[0].Stop()
			p.Workers[0].LoseDisk()
			head, _ := p.Checkpoint(c.task)
			c.damage(t, p.TaskState(c.task), head)

			p.Start()
			awaitStall(t, p, c.reason, "restore a savepoint")
			feed.Send(5000)
			p.Restore(savepoint)
			feed.Finish()
		})
	}
}
