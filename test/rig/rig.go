// Package rig runs a pipeline on real worker processes and real servers, without Kubernetes. It takes the
// operator's part by writing each worker's configuration, feeds the source, and reads the status, the
// checkpoints and the sinks. Its methods fail the test, so they belong on the test's goroutine.
package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"tidemark.dev/tidemark/test/servers"
)

const (
	// patience bounds every wait. It is generous because a busy machine is not a failure.
	patience  = 5 * time.Minute
	pollPause = 200 * time.Millisecond
)

// Rig is what the pipelines of a suite share. A test that harms a server puts one of its own into a copy.
type Rig struct {
	Kafka    *servers.Kafka
	Postgres *servers.Postgres
	S3       *servers.S3
	// Binary is the path of tidemark.
	Binary string

	dir string
}

// Start starts the servers and builds tidemark, unless $TIDEMARK_BIN names a binary.
func Start(kafka servers.KafkaOptions) (r Rig, err error) {
	if r.dir, err = os.MkdirTemp("", "tidemark-rig-"); err != nil {
		return r, err
	}
	var group errgroup.Group
	group.Go(func() (err error) { r.Kafka, err = servers.StartKafka(kafka); return err })
	group.Go(func() (err error) { r.Postgres, err = servers.StartPostgres(servers.PostgresOptions{}); return err })
	group.Go(func() (err error) { r.S3, err = servers.StartS3(servers.S3Options{}); return err })
	group.Go(func() (err error) { r.Binary, err = binary(r.dir); return err })
	if err := group.Wait(); err != nil {
		return Rig{}, errors.Join(err, r.Close())
	}
	return r, nil
}

func binary(dir string) (string, error) {
	if path := os.Getenv("TIDEMARK_BIN"); path != "" {
		return filepath.Abs(path)
	}
	path := filepath.Join(dir, "tidemark")
	if output, err := exec.Command("go", "build", "-o", path, "tidemark.dev/tidemark/cmd/tidemark").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build tidemark: %w\n%s", err, output)
	}
	return path, nil
}

// Close ends the servers that Start started.
func (r Rig) Close() error {
	errs := []error{os.RemoveAll(r.dir)}
	if r.Kafka != nil {
		errs = append(errs, r.Kafka.Close())
	}
	if r.Postgres != nil {
		errs = append(errs, r.Postgres.Close())
	}
	if r.S3 != nil {
		errs = append(errs, r.S3.Close())
	}
	return errors.Join(errs...)
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Await calls check until it returns nil. It fails with the last error when patience runs out, and at once
// if a worker exits by itself.
func (p *Pipeline) Await(what string, check func() error) {
	p.t.Helper()
	began := time.Now()
	for err := check(); err != nil; err = check() {
		for _, w := range p.Workers {
			if w.started && !w.process.Running() {
				p.t.Fatalf("waiting for %s: %s has exited", what, w.Name)
			}
		}
		waited := time.Since(began)
		if waited > patience {
			p.t.Fatalf("waited %v for %s: %v", patience, what, err)
		}
		time.Sleep(max(pollPause, waited/20))
	}
	if waited := time.Since(began); waited > 10*time.Second {
		p.t.Logf("waited %v for %s", waited.Round(time.Second), what)
	}
}

// Throughout fails if check returns an error at any look within a period. It shows that something does not happen.
func (p *Pipeline) Throughout(period time.Duration, what string, check func() error) {
	p.t.Helper()
	for end := time.Now().Add(period); ; time.Sleep(pollPause) {
		last := time.Now().After(end)
		if err := check(); err != nil {
			p.t.Fatalf("%s: %v", what, err)
		}
		if last {
			return
		}
	}
}

// Expect returns nil if ok, and otherwise the formatted error.
func Expect(ok bool, format string, args ...any) error {
	if ok {
		return nil
	}
	return fmt.Errorf(format, args...)
}
