package servers

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// A signal to a process group would miss PostgreSQL's backends, each of which
// starts a session of its own, so children are found by parentage in /proc.

// Thread states, as /proc spells them.
const (
	dead    = "ZX"
	stopped = "Tt" + dead
)

func attributes(user *syscall.Credential) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Credential: user, Pdeathsig: syscall.SIGKILL}
}

// stopTree stops pid and its descendants and returns them all. A parent has
// stopped before its children are listed, so none escapes.
func stopTree(pid int) []int {
	tree := []int{pid}
	signalAll(tree, syscall.SIGSTOP)
	awaitState(pid, stopped)
	for _, child := range children(pid) {
		tree = append(tree, stopTree(child)...)
	}
	return tree
}

func descendants(pid int) []int {
	var all []int
	for _, child := range children(pid) {
		all = append(append(all, child), descendants(child)...)
	}
	return all
}

func children(pid int) []int {
	var found []int
	entries, _ := os.ReadDir("/proc")
	for _, e := range entries {
		child, err := strconv.Atoi(e.Name())
		if err != nil {
			continue
		}
		if _, parent := stat(filepath.Join("/proc", e.Name())); parent == pid {
			found = append(found, child)
		}
	}
	return found
}

func signalAll(pids []int, sig syscall.Signal) {
	for _, pid := range pids {
		_ = syscall.Kill(pid, sig) // fails only if the process has just ended
	}
}

// awaitState waits until every thread of pid is in one of states. Signals take
// effect some time after they are sent, and a test relies on the effect.
func awaitState(pid int, states string) {
	deadline := time.Now().Add(probeTimeout)
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", pid))
	for _, thread := range threads {
		for time.Now().Before(deadline) {
			if state, _ := stat(thread); strings.Contains(states, state) {
				break
			}
			time.Sleep(time.Millisecond)
		}
	}
}

// stat reads the state and the parent from a directory of /proc. What no longer exists is dead.
func stat(dir string) (state string, parent int) {
	data, _ := os.ReadFile(filepath.Join(dir, "stat"))
	afterName := data[bytes.LastIndexByte(data, ')')+1:]
	if _, err := fmt.Sscan(string(afterName), &state, &parent); err != nil {
		return "X", 0
	}
	return state, parent
}
