//go:build servers

// Package install checks that Tidemark works where a user puts it, outside the checkout.
package install

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

const checkout = "../.."

// run returns a command's output. It inherits the environment if env is nil.
func run(t *testing.T, dir string, env []string, words ...string) string {
	t.Helper()
	command := exec.CommandContext(t.Context(), words[0], words[1:]...)
	command.Dir, command.Env = dir, env
	output, err := command.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", command, err, output)
	}
	return string(output)
}

func runDemo(t *testing.T, dir string, env []string, words ...string) {
	t.Helper()
	if output := run(t, dir, env, append(words, "--duration", "1s")...); !strings.Contains(output, "Exact: all 13 hours") {
		t.Errorf("the demo did not confirm its hours:\n%s", output)
	}
}

func TestReleaseArchive(t *testing.T) {
	const version = "v0.0.0-install"
	dist, home := t.TempDir(), t.TempDir()
	run(t, checkout, nil, "make", "release", "DIST="+dist, "VERSION="+version)
	archives, err := os.ReadDir(dist)
	if err != nil || len(archives) != 1 {
		t.Fatalf("make release left %v (%v), want one archive", archives, err)
	}
	run(t, home, nil, "tar", "-xzf", filepath.Join(dist, archives[0].Name()))
	dir := filepath.Join(home, strings.TrimSuffix(archives[0].Name(), ".tar.gz"))
	for _, name := range []string{"README.md", "docs/development.md", "charts/tidemark/Chart.yaml"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			t.Errorf("the archive is incomplete: %v", err)
		}
	}

	// With no PATH and no HOME, the binary can lean on nothing else that is installed.
	binary, bare := filepath.Join(dir, "tidemark"), []string{"TMPDIR=" + t.TempDir()}
	if output := run(t, home, bare, binary, "--version"); !strings.Contains(output, version) {
		t.Errorf("the version is %q, want %s", output, version)
	}
	// A worker keeps most of its binary resident. The size rises by half if any dependency looks up methods by name.
	const sizeLimit = 100 << 20
	if info, err := os.Stat(binary); err != nil {
		t.Error(err)
	} else if info.Size() > sizeLimit {
		t.Errorf("the binary has %d MiB, want at most %d; look for ReflectMethod in the output of the linker's -dumpdep", info.Size()>>20, sizeLimit>>20)
	}
	run(t, dir, bare, binary, "validate", "-f", "config/samples/minimal.yaml")
	runDemo(t, home, bare, binary, "demo")
}

// The clone holds what is committed, so this also finds a file that only the working tree has.
func TestClone(t *testing.T) {
	origin, err := filepath.Abs(checkout)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	run(t, dir, nil, "git", "clone", "--depth", "1", "file://"+origin, ".")
	readme, err := os.ReadFile(filepath.Join(dir, "README.md"))
	if err != nil {
		t.Fatal(err)
	}
	command := regexp.MustCompile(`go run \S+ demo\b`).Find(readme)
	if command == nil {
		t.Fatal("the README does not say how to run the demo with go run")
	}
	runDemo(t, dir, nil, strings.Fields(string(command))...)
	if changed := run(t, dir, nil, "git", "status", "--porcelain", "--ignored"); changed != "" {
		t.Errorf("the demo changed the clone:\n%s", changed)
	}
}
