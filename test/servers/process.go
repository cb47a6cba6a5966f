package servers

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

const (
	// patience bounds every wait. It is generous because a busy machine is not a failure.
	patience     = 5 * time.Minute
	probeTimeout = 5 * time.Second
	probePause   = 100 * time.Millisecond
	tailLines    = 20
)

// Command describes a program to run as a Process.
type Command struct {
	// Name identifies the process in errors.
	Name string
	Path string
	Args []string
	// Env is added to the environment of the test, as KEY=value.
	Env []string
	// Dir is the working directory. Default: that of the test.
	Dir string
	// User runs the program as someone else, which needs root.
	User *syscall.Credential
	// Ready, if set, is retried by Start until it returns nil.
	Ready func(context.Context) error
}

// Process is a child process that can be crashed, frozen and started again.
// The kernel kills it if the test binary dies first. Its methods are safe for
// concurrent use.
type Process struct {
	// Command may be changed while the process is down; the next Start uses it.
	Command Command

	log *os.File
	mu  sync.Mutex
	run *run
}

// run is one life of a Process.
type run struct {
	process *os.Process
	exited  chan struct{}

	// Valid once exited is closed.
	err   error
	ended time.Time
}

// NewProcess starts c and ends it with the test.
func NewProcess(t testing.TB, c Command) *Process {
	t.Helper()
	p, err := StartProcess(c)
	if err != nil {
		t.Fatal(err)
	}
	cleanUp(t, p.Close, p)
	return p
}

// StartProcess starts c and waits until it is ready.
func StartProcess(c Command) (_ *Process, err error) {
	p, err := launchProcess(c)
	if err != nil {
		return nil, err
	}
	defer closeOnError(&err, p.Close)
	if err := p.awaitReady(); err != nil {
		return nil, err
	}
	return p, nil
}

func launchProcess(c Command) (*Process, error) {
	log, err := os.CreateTemp("", "tidemark-*.log")
	if err != nil {
		return nil, err
	}
	p := &Process{Command: c, log: log}
	if err := p.launch(); err != nil {
		return nil, errors.Join(err, p.removeLog())
	}
	return p, nil
}

// runToEnd runs a set-up command, which must succeed.
func runToEnd(c Command) error {
	p, err := launchProcess(c)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	if err = p.Wait(ctx); err != nil {
		err = fmt.Errorf("%s: %w\n%s", c.Name, err, p.tail())
	}
	return errors.Join(err, p.Close())
}

// Start runs the command again after it has ended, and waits until it is ready.
// A server comes back on the same port with the same data.
func (p *Process) Start() error {
	if err := p.launch(); err != nil {
		return err
	}
	return p.awaitReady()
}

func (p *Process) launch() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	c := p.Command
	if p.run != nil && p.run.alive() {
		return fmt.Errorf("start %s: it is already running", c.Name)
	}
	cmd := exec.Command(c.Path, c.Args...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.Dir, p.log, p.log
	cmd.Env = append(cmd.Environ(), c.Env...)
	cmd.SysProcAttr = attributes(c.User)

	r := &run{exited: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The parent-death signal follows the thread that forked, so that thread must outlive the child.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			r.err = cmd.Wait()
			r.ended = time.Now()
			close(r.exited)
		}
	}()
	if err := <-started; err != nil {
		return fmt.Errorf("start %s: %w", c.Name, err)
	}
	r.process = cmd.Process
	p.run = r
	return nil
}

func (p *Process) awaitReady() error {
	if p.Command.Ready == nil {
		return nil
	}
	if err := retry(p.current().exited, p.Command.Ready); err != nil {
		return fmt.Errorf("%s did not become ready: %w\n%s", p.Command.Name, err, p.tail())
	}
	return nil
}

// retry calls try until it succeeds, exited is closed or patience runs out.
func retry(exited <-chan struct{}, try func(context.Context) error) error {
	deadline := time.After(patience)
	for {
		ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
		err := try(ctx)
		cancel()
		if err == nil {
			return nil
		}
		select {
		case <-exited:
			return errors.New("it exited")
		case <-deadline:
			return fmt.Errorf("after %v: %w", patience, err)
		case <-time.After(probePause):
		}
	}
}

func (p *Process) current() *run {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.run
}

func (r *run) alive() bool {
	select {
	case <-r.exited:
		return false
	default:
		return true
	}
}

// Running reports whether the process exists. A frozen one does.
func (p *Process) Running() bool { return p.current().alive() }

// PID returns the ID of the latest process.
func (p *Process) PID() int { return p.current().process.Pid }

// Wait waits for the process to end. It returns nil for exit status 0, an
// *exec.ExitError for any other end, or the error of ctx.
func (p *Process) Wait(ctx context.Context) error {
	r := p.current()
	select {
	case <-r.exited:
		return r.err
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Signal sends sig to the process but not to its children.
func (p *Process) Signal(sig syscall.Signal) error {
	if err := p.current().process.Signal(sig); err != nil {
		return fmt.Errorf("send %q to %s: %w", sig, p.Command.Name, err)
	}
	return nil
}

// Stop asks the process to end with SIGTERM, and waits as Wait does.
func (p *Process) Stop(ctx context.Context) error {
	if err := p.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	return p.Wait(ctx)
}

// Freeze stops the process and its children with SIGSTOP. Their connections stay
// open and unanswered.
func (p *Process) Freeze() error {
	_, err := p.freeze()
	return err
}

func (p *Process) freeze() ([]int, error) {
	if err := p.Signal(syscall.SIGSTOP); err != nil {
		return nil, err
	}
	return stopTree(p.PID()), nil
}

// Thaw lets a frozen process and its children go on.
func (p *Process) Thaw() error {
	if p.Running() {
		signalAll(descendants(p.PID()), syscall.SIGCONT)
	}
	return p.Signal(syscall.SIGCONT)
}

// Kill ends the process and its children with SIGKILL, and returns once they are
// gone. Killing a process that has already ended does nothing.
func (p *Process) Kill() error {
	r := p.current()
	// Frozen first, so that no child is born unseen or reacts to the death of another.
	tree, err := p.freeze()
	if err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	signalAll(tree, syscall.SIGKILL)
	<-r.exited
	for _, pid := range tree {
		awaitState(pid, dead)
	}
	return nil
}

// Close kills the process and deletes its log.
func (p *Process) Close() error { return errors.Join(p.Kill(), p.removeLog()) }

func (p *Process) removeLog() error {
	if err := p.log.Close(); errors.Is(err, os.ErrClosed) {
		return nil
	}
	return os.Remove(p.log.Name())
}

// LogPath names the file that holds Output until Close.
func (p *Process) LogPath() string { return p.log.Name() }

// Output returns all that the process has printed, over all its starts.
func (p *Process) Output() string {
	data, err := os.ReadFile(p.LogPath())
	if err != nil {
		return err.Error()
	}
	return string(data)
}

func (p *Process) tail() string {
	lines := strings.Split(strings.TrimSpace(p.Output()), "\n")
	lines = lines[max(0, len(lines)-tailLines):]
	for i, line := range lines {
		lines[i] = fmt.Sprintf("%.400s", line)
	}
	return fmt.Sprintf("the log of %s ends:\n%s", p.Command.Name, strings.Join(lines, "\n"))
}
