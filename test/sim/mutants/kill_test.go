//go:build mutants

package mutants

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"
)

var seeds = flag.String("seeds", "30000", "how many seeds a mutant may survive")

// failure matches what a failed test prints, and not what a failed build does.
var failure = regexp.MustCompile(`(?:--- FAIL: .*\n\s*)+(.{0,400})`)

func TestEveryMutantIsCaught(t *testing.T) {
	for _, m := range mutants {
		t.Run(fmt.Sprintf("rule %d: %s", m.rule, m.name), func(t *testing.T) {
			args := []string{"./test/sim", "-run", "^TestPromisesHold$/revenue", "-seeds", *seeds}
			if m.test != "" {
				args = []string{"./" + m.pkg, "-run", "^" + m.test + "$"}
			}
			command := exec.CommandContext(t.Context(), "go", append([]string{"test", "-vet=off", "-count=1", "-overlay", m.overlay(t)}, args...)...)
			command.Dir = root
			output, err := command.CombinedOutput()
			match := failure.FindSubmatch(output)
			if err == nil || match == nil {
				t.Fatalf("no test failed:\n%s", output)
			}
			t.Logf("%s", match[1])
		})
	}
}

// overlay writes the mutant's files, and returns the file that tells the go command about them.
func (m mutant) overlay(t *testing.T) string {
	t.Helper()
	dir, written := t.TempDir(), 0
	write := func(content []byte) string {
		written++
		path := filepath.Join(dir, fmt.Sprint(written))
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for path, content := range m.apply(t) {
		overlay.Replace[path] = write([]byte(content))
	}
	content, err := json.Marshal(overlay)
	if err != nil {
		t.Fatal(err)
	}
	return write(content)
}
