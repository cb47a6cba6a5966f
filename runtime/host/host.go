// Package host puts a worker into a process: it gives it a disk and a memory budget, follows its
// configuration and serves its status and metrics.
package host

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"tidemark.dev/tidemark/runtime/census"
	"tidemark.dev/tidemark/runtime/connect"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/generation"
	"tidemark.dev/tidemark/runtime/metrics"
	"tidemark.dev/tidemark/runtime/sched"
	"tidemark.dev/tidemark/runtime/secret"
	"tidemark.dev/tidemark/runtime/worker"
)

// tableBytes is the memory for new IDs in a worker that runs every shard.
const tableBytes = 64 << 20

// Options describe the process.
type Options struct {
	Name    string
	DataDir string
	Secrets secret.Dir
	// MemoryLimit is the container's, or 0.
	MemoryLimit int64
	Log         *slog.Logger
}

// NewWorker returns a worker that uses real servers. It sets the process's memory limit.
func NewWorker(o Options) *worker.Worker {
	tables := int64(tableBytes)
	if o.MemoryLimit > 0 {
		// The rest is for the binary's own pages and the kernel's buffers.
		debug.SetMemoryLimit(o.MemoryLimit / 4 * 3)
		tables = min(tables, o.MemoryLimit/8)
	}
	return worker.New(worker.Options{
		Name: o.Name, Sched: sched.Real{}, Log: o.Log, FS: vfs.Default, DataDir: o.DataDir, FrameBytes: engine.FrameBytes,
		TableBytes: func(shards int) int { return int(tables) / shards },
		Observer:   new(census.Census),
		Connect: func(ctx context.Context, config *control.Config) (*generation.Site, error) {
			return connect.Site(ctx, config, o.Secrets)
		},
	})
}

// censusOf returns the census of a worker that NewWorker made.
func censusOf(w *worker.Worker) *census.Census { return w.Observer.(*census.Census) }

// Serve runs a worker and serves its status until ctx ends and the worker has wrapped up.
func Serve(ctx context.Context, w *worker.Worker, listener net.Listener) error {
	mux := http.NewServeMux()
	mux.HandleFunc("GET "+control.HealthPath, func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET "+control.ReadyPath, func(response http.ResponseWriter, _ *http.Request) {
		if !w.Status().Ready {
			http.Error(response, "not ready; see "+control.StatusPath, http.StatusServiceUnavailable)
		}
	})
	mux.HandleFunc("GET "+control.StatusPath, func(response http.ResponseWriter, _ *http.Request) {
		response.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(response).Encode(w.Status()) // Only the caller can have gone away.
	})
	registry := prometheus.NewRegistry()
	registry.MustRegister(&metrics.Collector{Worker: w, Census: censusOf(w), Now: w.Sched.Now},
		collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mux.Handle("GET "+control.MetricsPath, promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	server := &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, ErrorLog: slog.NewLogLogger(w.Log.Handler(), slog.LevelWarn)}
	ctx, cancel := context.WithCancel(ctx)
	served := make(chan error, 1)
	go func() {
		defer cancel()
		served <- server.Serve(listener)
	}()
	go releaseMemory(ctx, w.Sched)
	w.Run(ctx)
	_ = server.Close() // Serve reports what matters.
	if err := <-served; !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
