// Package servers starts real Apache Kafka, PostgreSQL, Redis and S3 servers for tests,
// and lets a test kill, freeze and restart them. It needs Linux, and the servers
// that hack/install.sh installs.
//
// Each server has two constructors: NewX takes a test, fails it on error and
// cleans up after it; StartX returns an error and leaves Close to the caller,
// which suits TestMain.
package servers

import (
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
)

const loopback = "127.0.0.1"

// Installed returns the path of a file that "hack/install.sh name" provides.
func Installed(name, file string) (string, error) {
	root := os.Getenv("TIDEMARK_TOOLS")
	if root == "" {
		root = filepath.Join(os.Getenv("HOME"), ".cache", "tidemark")
	}
	path := filepath.Join(root, name, file)
	if _, err := os.Stat(path); err != nil {
		return "", fmt.Errorf("%s is not installed: run hack/install.sh %s: %w", name, name, err)
	}
	return path, nil
}

// handedOut holds the ports that FreeAddr has returned. They may be unbound, while
// their server starts or is down, and still must not be returned again.
var handedOut sync.Map

// FreeAddr returns an unused host:port on host, or on loopback if host is empty.
// The port is below the kernel's ephemeral range, so that no outgoing connection
// takes it while its server is down.
func FreeAddr(host string) (string, error) {
	const low, high = 12_000, 30_000
	for range 100 {
		port := low + rand.IntN(high-low)
		if _, taken := handedOut.LoadOrStore(port, true); taken {
			continue
		}
		addr := net.JoinHostPort(cmp.Or(host, loopback), strconv.Itoa(port))
		l, err := net.Listen("tcp", addr)
		if errors.Is(err, syscall.EADDRINUSE) {
			continue
		}
		if err != nil {
			return "", err
		}
		return addr, l.Close()
	}
	return "", fmt.Errorf("no free port between %d and %d", low, high)
}

// closeOnError lets a constructor release what it has acquired so far.
func closeOnError(err *error, release func() error) {
	if *err != nil {
		*err = errors.Join(*err, release())
	}
}

// cleanUp closes a server at the end of t, and shows its logs if t failed.
func cleanUp(t testing.TB, release func() error, processes ...*Process) {
	t.Cleanup(func() {
		if t.Failed() {
			for _, p := range processes {
				t.Log(p.tail())
			}
		}
		if err := release(); err != nil {
			t.Error(err)
		}
	})
}
