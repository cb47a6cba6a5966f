package servers_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"tidemark.dev/tidemark/test/servers"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got %v, want an error with %q", err, want)
	}
}

func TestSignalsReachChildrenInOtherSessions(t *testing.T) {
	dir := t.TempDir()
	var child int
	p := servers.NewProcess(t, servers.Command{
		Name: "shell", Path: "sh", Dir: dir, Args: []string{"-c", "echo started; setsid sleep 600 & echo $! >child; wait"},
		Ready: func(context.Context) error {
			data, _ := os.ReadFile(dir + "/child")
			if _, err := fmt.Sscan(string(data), &child); err != nil {
				return err
			}
			return os.Remove(dir + "/child")
		},
	})
	childIs := func(state string) bool {
		status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", child))
		return strings.Contains(string(status), state) || err != nil && state == "zombie"
	}
	wantError(t, p.Start(), "already running")

	check(t, p.Freeze())
	if !childIs("stopped") {
		t.Error("the child runs after Freeze")
	}
	check(t, p.Thaw())
	if childIs("stopped") {
		t.Error("the child is stopped after Thaw")
	}
	check(t, p.Kill())
	if p.Running() || !childIs("zombie") {
		t.Error("a process survived Kill")
	}
	check(t, p.Kill())
	wantError(t, p.Freeze(), "shell")

	check(t, p.Start())
	if got := p.Output(); got != "started\nstarted\n" {
		t.Errorf("the output of two starts is %q", got)
	}
}

func TestAnEarlyExitShowsTheLog(t *testing.T) {
	_, err := servers.StartProcess(servers.Command{
		Name: "shell", Path: "sh", Args: []string{"-c", "echo $REASON; exit 1"}, Env: []string{"REASON=no such option"},
		Ready: func(context.Context) error { return errors.New("not yet") },
	})
	wantError(t, err, "no such option")
}

func TestAMissingServerNamesTheInstaller(t *testing.T) {
	t.Setenv("TIDEMARK_TOOLS", t.TempDir())
	_, err := servers.StartKafka(servers.KafkaOptions{})
	wantError(t, err, "hack/install.sh kafka")
	_, err = servers.StartPostgres(servers.PostgresOptions{})
	wantError(t, err, "hack/install.sh postgres")
	_, err = servers.StartS3(servers.S3Options{})
	wantError(t, err, "hack/install.sh s3")
}
