package rig

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/test/measure"
	"tidemark.dev/tidemark/test/servers"
)

var statusClient = &http.Client{Timeout: 20 * time.Second}

// Worker is a "tidemark worker" process, over all its starts.
type Worker struct {
	Name, DataDir string
	// Addr is host:port of the status endpoint.
	Addr string
	// Wrapper, if set before the first start, is a command that ends by executing its further arguments.
	Wrapper []string
	// Flags, if set before the first start, are further flags of the worker.
	Flags []string
	// CutOff keeps new configurations from the worker, and its status out of the pipeline's.
	CutOff bool

	pipeline        *Pipeline
	configFile      string
	process         *servers.Process
	started, frozen bool
}

func newWorker(p *Pipeline, name string) *Worker {
	addr, err := servers.FreeAddr("")
	Must(p.t, err)
	w := &Worker{Name: name, DataDir: filepath.Join(p.dir, name), Addr: addr, pipeline: p, configFile: filepath.Join(p.dir, name+".json")}
	Must(p.t, os.Mkdir(w.DataDir, 0o700))
	return w
}

// Start starts the process, and does not wait for it.
func (w *Worker) Start() {
	p := w.pipeline
	p.t.Helper()
	if w.started = true; w.process != nil {
		Must(p.t, w.process.Start())
		return
	}
	args := slices.Concat(w.Wrapper, []string{
		p.Binary, "worker", "--name", w.Name, "--config-file", w.configFile, "--data-dir", w.DataDir, "--secrets-dir", p.secretsDir(), "--listen", w.Addr,
	}, w.Flags)
	command := servers.Command{Name: w.Name, Path: args[0], Args: args[1:]}
	if p.S3 != nil {
		command.Env = p.S3.Env()
	}
	w.process = servers.NewProcess(p.t, command)
	p.t.Cleanup(func() {
		if p.t.Failed() && w.started && !w.frozen {
			status, err := w.Status()
			p.t.Logf("the status of %s is %s (%v)", w.Name, describe(status), err)
		}
	})
}

// Kill ends the process with SIGKILL. It must not have ended by itself.
func (w *Worker) Kill() {
	t := w.pipeline.t
	t.Helper()
	if !w.process.Running() {
		t.Fatalf("%s has exited by itself", w.Name)
	}
	Must(t, w.process.Kill())
	w.started, w.frozen = false, false
}

// Stop ends the process with SIGTERM, and expects it to exit with status 0.
func (w *Worker) Stop() {
	t := w.pipeline.t
	t.Helper()
	Must(t, w.process.Stop(t.Context()))
	w.started = false
}

// Freeze stops the process with SIGSTOP.
func (w *Worker) Freeze() {
	w.pipeline.t.Helper()
	Must(w.pipeline.t, w.process.Freeze())
	w.frozen = true
}

// Thaw lets a frozen process go on.
func (w *Worker) Thaw() {
	w.pipeline.t.Helper()
	Must(w.pipeline.t, w.process.Thaw())
	w.frozen = false
}

// LoseDisk empties the data directory of a worker that is down.
func (w *Worker) LoseDisk() {
	w.pipeline.t.Helper()
	Must(w.pipeline.t, os.RemoveAll(w.DataDir))
	Must(w.pipeline.t, os.Mkdir(w.DataDir, 0o700))
}

// PID returns the ID of the latest process.
func (w *Worker) PID() int { return w.process.PID() }

// Process returns the process of a worker that has been started.
func (w *Worker) Process() *servers.Process { return w.process }

// Log returns what the worker has logged.
func (w *Worker) Log() string { return w.process.Output() }

// PeakMemory returns the most bytes that the latest process has had resident.
func (w *Worker) PeakMemory() int64 {
	t := w.pipeline.t
	t.Helper()
	_, peak, err := measure.Memory(w.PID())
	Must(t, err)
	return peak
}

// CPU returns the user and system time of the latest process so far.
func (w *Worker) CPU() time.Duration {
	t := w.pipeline.t
	t.Helper()
	used, err := measure.CPU(w.PID())
	Must(t, err)
	return used
}

// Status asks the worker for its status.
func (w *Worker) Status() (status control.Status, err error) {
	response, err := statusClient.Get("http://" + w.Addr + control.StatusPath)
	if err != nil {
		return status, err
	}
	defer response.Body.Close()
	return status, json.NewDecoder(response.Body).Decode(&status)
}

func describe(status control.Status) string {
	text, _ := json.Marshal(status) // It was decoded from JSON.
	return string(text)
}
