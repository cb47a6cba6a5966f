package main

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheImageRunsTheBinaryAsANumericUser(t *testing.T) {
	t.Chdir(t.TempDir())
	check(t, os.WriteFile("main.go", []byte("package main\nfunc main() {}\n"), 0o600))
	build := exec.Command("go", "build", "-o", "program", "main.go")
	build.Env = append(build.Environ(), "GOOS=linux", "CGO_ENABLED=0")
	check(t, build.Run())
	check(t, os.WriteFile("roots.pem", []byte("roots"), 0o600))

	archive := filepath.Join("dist", "image.tar")
	if err := write("localhost/app:1", "roots.pem", "roots.pem", archive); err == nil || !strings.Contains(err.Error(), "-binary") {
		t.Errorf("packing a file that is no program gave %v", err)
	}
	check(t, write("localhost/app:1", "program", "roots.pem", archive))
	image, err := tarball.ImageFromPath(archive, nil)
	check(t, err)
	config, err := image.ConfigFile()
	check(t, err)
	if c := config.Config; c.User != "65532:65532" || !slices.Equal(c.Entrypoint, []string{"/tidemark"}) {
		t.Errorf("the image runs %v as %q", c.Entrypoint, c.User)
	}

	var listing []string
	for files := tar.NewReader(mutate.Extract(image)); ; {
		h, err := files.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		check(t, err)
		listing = append(listing, fmt.Sprint(h.FileInfo().Mode(), " ", h.Name))
	}
	for _, want := range []string{"-rwxr-xr-x tidemark", "-rw-r--r-- etc/ssl/certs/ca-certificates.crt", "dtrwxrwxrwx tmp"} {
		if !slices.Contains(listing, want) {
			t.Errorf("%q is not among %q", want, listing)
		}
	}
}
