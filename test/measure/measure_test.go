package measure

import (
	"bytes"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"
)

func TestRunDoesNotChargeTheChildWithTheParentsMemory(t *testing.T) {
	ballast := bytes.Repeat([]byte{1}, 64<<20)
	u, err := Run(exec.Command("sleep", "0.1"))
	runtime.KeepAlive(ballast)
	if err != nil || u.Peak <= 0 || u.Peak >= 32<<20 || u.CPU >= u.Wall {
		t.Fatalf("sleep used %+v (%v)", u, err)
	}
}

func TestRunQuotesAFailure(t *testing.T) {
	if _, err := Run(exec.Command("sh", "-c", "echo $((6*7)) >&2; exit 1")); err == nil || !strings.Contains(err.Error(), "42") {
		t.Fatalf("got %v", err)
	}
}

func TestCPU(t *testing.T) {
	if used, err := CPU(os.Getpid()); err != nil || used <= 0 {
		t.Fatalf("got %v, %v", used, err)
	}
}

func TestFieldMatchesAWholeName(t *testing.T) {
	const text = "oom_kill_disable 1\noom_kill 3\n"
	if n, err := Field(text, "oom_kill"); n != 3 || err != nil {
		t.Errorf("got %d, %v", n, err)
	}
	if _, err := Field(text, "oom"); err == nil {
		t.Error("a missing field was found")
	}
}
