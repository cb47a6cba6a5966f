package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"tidemark.dev/tidemark/test/rig"
)

// scope stands in for a test, which is what the packages rig and servers expect: it ends at its first failure,
// and then releases what it owns.
type scope struct {
	testing.TB // Nil. It supplies the methods that nothing calls.

	ctx      context.Context
	cleanups []func()
	failed   atomic.Bool
}

// attempt runs work in a scope of its own, and reports whether it succeeded.
func attempt(ctx context.Context, work func(t testing.TB)) bool {
	ctx, cancel := context.WithCancel(ctx)
	s := &scope{ctx: ctx}
	toEnd(func() { work(s) })
	cancel()
	for _, cleanup := range slices.Backward(s.cleanups) {
		toEnd(cleanup)
	}
	return !s.Failed()
}

// toEnd runs a function that may end its goroutine.
func toEnd(f func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}

// within runs a step whose processes and files must be gone before the next. Its failure is t's.
func within(t testing.TB, step string, work func(t testing.TB)) {
	log.Print(step)
	if !attempt(t.Context(), work) {
		t.Fatalf("failed: %s", step)
	}
}

func (s *scope) Helper()                         {}
func (s *scope) Context() context.Context        { return s.ctx }
func (s *scope) Cleanup(f func())                { s.cleanups = append(s.cleanups, f) }
func (s *scope) Failed() bool                    { return s.failed.Load() }
func (s *scope) Log(args ...any)                 { log.Println(args...) }
func (s *scope) Logf(format string, args ...any) { log.Printf(format, args...) }

func (s *scope) Error(args ...any) {
	s.failed.Store(true)
	s.Log(args...)
}

func (s *scope) Fatal(args ...any) {
	s.Error(args...)
	runtime.Goexit()
}

func (s *scope) Fatalf(format string, args ...any) { s.Fatal(fmt.Sprintf(format, args...)) }

func (s *scope) TempDir() string {
	dir, err := os.MkdirTemp("", "tidemark-bench-")
	rig.Must(s, err)
	s.Cleanup(func() { rig.Must(s, os.RemoveAll(dir)) })
	return dir
}
