// Package measure reads the time and the memory that processes use. It needs Linux.
package measure

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// Usage is what a process has used.
type Usage struct {
	Wall time.Duration `json:"wall_ns"`
	// CPU is user and system time, over all threads.
	CPU time.Duration `json:"cpu_ns"`
	// Peak is the most bytes that were resident.
	Peak int64 `json:"peak_bytes"`
}

// Run runs a command to its end. If its standard error is unset, the error of a failure quotes it.
func Run(cmd *exec.Cmd) (Usage, error) {
	var complaints strings.Builder
	if cmd.Stderr == nil {
		cmd.Stderr = &complaints
	}
	began := time.Now()
	if err := cmd.Start(); err != nil {
		return Usage{}, err
	}
	stop := watchPeak(cmd.Process.Pid)
	err := cmd.Wait()
	u := Usage{Wall: time.Since(began), Peak: stop()}
	if err != nil {
		return u, fmt.Errorf("%.300s: %w\n%s", cmd, err, &complaints)
	}
	u.CPU = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()

	// The kernel's figure starts from the parent's peak, so it is the child's own only if it is above that.
	_, own, err := Memory(os.Getpid())
	if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok && usage.Maxrss<<10 > own {
		u.Peak = usage.Maxrss << 10
	}
	return u, err
}

func watchPeak(pid int) (stop func() int64) {
	result := make(chan int64)
	go func() {
		var peak int64
		for pause := time.Millisecond; ; pause = min(pause+time.Millisecond, 50*time.Millisecond) {
			if _, latest, err := Memory(pid); err == nil { // It fails once the process has ended.
				peak = latest
			}
			select {
			case result <- peak:
				return
			case <-time.After(pause):
			}
		}
	}()
	return func() int64 { return <-result }
}

// CPU returns the user and system time that some running processes have used, in all.
func CPU(pids ...int) (total time.Duration, err error) {
	for _, pid := range pids {
		// This is clock_getcpuclockid(3). It counts nanoseconds, where /proc counts hundredths of a second.
		var t unix.Timespec
		if err := unix.ClockGettime(int32(^pid<<3|2), &t); err != nil {
			return 0, fmt.Errorf("read the CPU time of process %d: %w", pid, err)
		}
		total += time.Duration(t.Nano())
	}
	return total, nil
}

// Memory returns the bytes that a running process has resident, and the most that it has had.
func Memory(pid int) (now, peak int64, err error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, 0, err
	}
	if now, err = Field(string(status), "VmRSS:"); err != nil {
		return 0, 0, err
	}
	peak, err = Field(string(status), "VmHWM:")
	return now << 10, peak << 10, err
}

// Field returns the number that follows name at the start of a line, as in the files of /proc and of a cgroup.
func Field(text, name string) (n int64, err error) {
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 1 && words[0] == name {
			_, err = fmt.Sscan(words[1], &n)
			return n, err
		}
	}
	return 0, fmt.Errorf("no line starts with %q", name)
}
