package main

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"tidemark.dev/tidemark/test/measure"
	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/servers"
)

func run(t testing.TB, command ...string) measure.Usage {
	usage, err := measure.Run(exec.CommandContext(t.Context(), command[0], command[1:]...))
	rig.Must(t, err)
	return usage
}

// binary returns the path of tidemark, which it builds on first use, as for a release.
func (b *bench) binary(t testing.TB) string {
	if b.tidemark == "" {
		path := filepath.Join(b.dir, "tidemark")
		run(t, "make", "build", "BINARY="+path, "BUILDFLAGS="+b.profilerFlags(t))
		b.tidemark = path
	}
	return b.tidemark
}

// profilerFlags returns the flags that add the package profiler to a build, if it is wanted.
func (b *bench) profilerFlags(t testing.TB) string {
	if b.profile == "" {
		return ""
	}
	source, overlay := filepath.Join(b.dir, "profiler.go"), filepath.Join(b.dir, "overlay.json")
	rig.Must(t, os.WriteFile(source, []byte(`package main; import _ "tidemark.dev/tidemark/bench/profiler"`), 0o600))
	text, err := json.Marshal(map[string]map[string]string{"Replace": {"cmd/tidemark/bench_profiler.go": source}})
	rig.Must(t, err)
	rig.Must(t, os.WriteFile(overlay, text, 0o600))
	rig.Must(t, os.MkdirAll(filepath.Dir(b.profile), 0o755))
	rig.Must(t, os.Setenv("TIDEMARK_PROFILE", b.profile))
	return fmt.Sprintf("-overlay %q", overlay)
}

// java returns the command that runs a peer's job, which it compiles on first use. The job works in dir.
func (b *bench) java(t testing.TB, peer, job, dir string, args ...string) []string {
	libs, err := servers.Installed("peers", filepath.Join(peer, "libs"))
	rig.Must(t, err)
	classes, jars := filepath.Join(b.dir, peer), filepath.Join(libs, "*")
	if _, err := os.Stat(classes); err != nil {
		command := []string{"javac", "-proc:none", "-cp", jars, "-d", classes}
		for _, folder := range []string{peer, "shared"} {
			sources, err := filepath.Glob(filepath.Join("bench", "peers", folder, "*.java"))
			rig.Must(t, err)
			command = append(command, sources...)
		}
		run(t, command...)
	}
	return slices.Concat([]string{
		"java", "-XX:+UseParallelGC", "-XX:+UseTransparentHugePages", "-Xms1g", "-Xmx1g", "-XX:-UsePerfData", keepCompilers,
		"--add-opens=java.base/java.lang=ALL-UNNAMED", "--add-opens=java.base/java.util=ALL-UNNAMED",
		"-Djava.net.preferIPv4Stack=true", "-Djava.io.tmpdir=" + dir, "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
	}, b.javaFlags, []string{"-cp", fmt.Sprintf("%s:%s", classes, jars), job, dir}, args)
}
