// Package profiler makes the program that imports it record a CPU profile from its start until SIGUSR1. Then it
// writes PREFIX-PID.cpu.prof and PREFIX-PID.allocs.prof, and exits. PREFIX is $TIDEMARK_PROFILE.
// The benchmark adds it to a build of tidemark, so the product needs no endpoint for profiles.
package profiler

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/pprof"
	"syscall"
)

func init() {
	var cpu, allocs bytes.Buffer
	if err := pprof.StartCPUProfile(&cpu); err != nil {
		log.Fatal(err)
	}
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	go func() {
		<-asked
		pprof.StopCPUProfile()
		prefix := fmt.Sprintf("%s-%d", os.Getenv("TIDEMARK_PROFILE"), os.Getpid())
		err := pprof.Lookup("allocs").WriteTo(&allocs, 0)
		err = errors.Join(err, os.WriteFile(prefix+".cpu.prof", cpu.Bytes(), 0o644), os.WriteFile(prefix+".allocs.prof", allocs.Bytes(), 0o644))
		if err != nil {
			log.Fatal(err)
		}
		os.Exit(0)
	}()
}
