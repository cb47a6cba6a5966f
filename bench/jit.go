package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// keepCompilers makes a JVM keep its compiler threads, so that their time can be read.
const keepCompilers = "-XX:-UseDynamicNumberOfCompilerThreads"

// compiling returns the CPU time of the JIT compiler threads of some processes, which a long run would not notice.
func compiling(pids ...int) (total time.Duration) {
	for _, pid := range pids {
		threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", pid)) // The pattern is valid.
		for _, thread := range threads {
			stat, _ := os.ReadFile(thread) // Other threads may end at any time.
			total += compilerTime(string(stat))
		}
	}
	return total
}

// compilerTime returns the user and system time in a thread's stat file, or 0 if it is not a compiler's.
func compilerTime(stat string) (total time.Duration) {
	const tick, userTime = 10 * time.Millisecond, 11
	_, rest, _ := strings.Cut(stat, " CompilerThre) ")
	if fields := strings.Fields(rest); len(fields) > userTime+1 {
		for _, field := range fields[userTime : userTime+2] {
			ticks, _ := strconv.Atoi(field) // The kernel wrote it.
			total += time.Duration(ticks) * tick
		}
	}
	return total
}
