package main

import (
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tidemark.dev/tidemark/test/measure"
	"tidemark.dev/tidemark/test/rig"
)

// defaultLimit is the memory limit that the chart gives a worker.
const defaultLimit int64 = 2 << 30

// cgroupFiles names the files of a memory cgroup, which differ between the two versions.
type cgroupFiles struct{ limit, swap, events string }

var (
	cgroupV1 = cgroupFiles{"memory.limit_in_bytes", "memory.swappiness", "memory.oom_control"}
	cgroupV2 = cgroupFiles{"memory.max", "memory.swap.max", "memory.events"}
)

// cgroup is a memory cgroup that lasts as long as its scope.
type cgroup struct {
	cgroupFiles
	dir   string
	bytes int64
}

// cgroupParent says where a process with this /proc/self/cgroup can make a memory cgroup. In version 1 that is
// below its own. Version 2 allows no limits below a cgroup that has processes, so there it is beside its own.
func cgroupParent(own string) (dir string, files cgroupFiles, err error) {
	for line := range strings.Lines(own) {
		switch fields := strings.SplitN(strings.TrimSpace(line), ":", 3); {
		case len(fields) < 3:
		case slices.Contains(strings.Split(fields[1], ","), "memory"):
			return path.Join("/sys/fs/cgroup/memory", fields[2]), cgroupV1, nil
		case fields[0] == "0":
			dir = path.Join("/sys/fs/cgroup", path.Dir(fields[2]))
		}
	}
	if dir == "" {
		return "", files, errors.New("this process is in no memory cgroup")
	}
	return dir, cgroupV2, nil
}

func newCgroup(t testing.TB, bytes int64) *cgroup {
	own, err := os.ReadFile("/proc/self/cgroup")
	rig.Must(t, err)
	parent, files, err := cgroupParent(string(own))
	rig.Must(t, err)
	c := &cgroup{cgroupFiles: files, dir: filepath.Join(parent, fmt.Sprint("tidemark-bench-", os.Getpid())), bytes: bytes}
	if err := os.Mkdir(c.dir, 0o755); err != nil {
		t.Fatalf("a memory limit needs root or a delegated cgroup: %v", err)
	}
	t.Cleanup(func() { rig.Must(t, os.Remove(c.dir)) })
	rig.Must(t, os.WriteFile(filepath.Join(c.dir, c.limit), []byte(strconv.FormatInt(bytes, 10)), 0o644))
	rig.Must(t, os.WriteFile(filepath.Join(c.dir, c.swap), []byte("0"), 0o644))
	return c
}

// wrapper returns a command that enters the cgroup and executes its further arguments.
func (c *cgroup) wrapper() []string {
	return []string{"sh", "-c", `echo $$ >"$0" && exec "$@"`, filepath.Join(c.dir, "cgroup.procs")}
}

// kills counts the processes that were killed for want of memory.
func (c *cgroup) kills(t testing.TB) int64 {
	events, err := os.ReadFile(filepath.Join(c.dir, c.events))
	rig.Must(t, err)
	n, err := measure.Field(string(events), "oom_kill")
	rig.Must(t, err)
	return n
}
