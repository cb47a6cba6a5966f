// Command image packs a static tidemark binary into an image archive, without
// Docker. The image is the one that the Dockerfile builds. Docker, kind and
// containerd load the archive, and equal inputs give equal bytes.
package main

import (
	"archive/tar"
	"bytes"
	"debug/buildinfo"
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/static"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/google/go-containerregistry/pkg/v1/types"
)

func main() {
	log.SetFlags(0)
	tag := flag.String("tag", "localhost/tidemark:dev", "name of the image")
	binary := flag.String("binary", "bin/tidemark", "the binary, built for Linux with CGO_ENABLED=0")
	roots := flag.String("ca-roots", "/etc/ssl/certs/ca-certificates.crt", "PEM bundle of the certificate authorities to trust")
	output := flag.String("output", "dist/image.tar", "archive to write")
	flag.Parse()
	if err := write(*tag, *binary, *roots, *output); err != nil {
		log.Fatal(err)
	}
}

func write(tag, binary, roots, output string) error {
	ref, err := name.NewTag(tag)
	if err != nil {
		return fmt.Errorf("-tag: %w", err)
	}
	arch, err := architecture(binary)
	if err != nil {
		return fmt.Errorf("-binary: %w", err)
	}
	files, err := rootFS(binary, roots)
	if err != nil {
		return err
	}
	image, err := mutate.ConfigFile(empty.Image, &v1.ConfigFile{
		OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"},
		// The user is numeric so that the kubelet can verify runAsNonRoot.
		Config: v1.Config{Entrypoint: []string{"/tidemark"}, User: "65532:65532"},
	})
	if err != nil {
		return err
	}
	// Not compressed: the archive is loaded locally, and a push compresses it anyway.
	if image, err = mutate.AppendLayers(image, static.NewLayer(files, types.DockerUncompressedLayer)); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(output), 0o755); err != nil {
		return err
	}
	return tarball.WriteToFile(output, ref, image)
}

// architecture returns the binary's GOARCH. It refuses a binary that cannot run
// in an image without a C library, which would otherwise fail only in the pod.
func architecture(binary string) (string, error) {
	info, err := buildinfo.ReadFile(binary)
	if err != nil {
		return "", err
	}
	settings := map[string]string{}
	for _, s := range info.Settings {
		settings[s.Key] = s.Value
	}
	if settings["GOOS"] != "linux" || settings["CGO_ENABLED"] != "0" {
		return "", fmt.Errorf("%s is not a static Linux binary: build it with GOOS=linux CGO_ENABLED=0", binary)
	}
	return settings["GOARCH"], nil
}

// rootFS returns the image's only layer.
func rootFS(binary, roots string) ([]byte, error) {
	var layer bytes.Buffer
	w := tar.NewWriter(&layer)
	for _, entry := range []struct {
		name, source string // without a source, a directory
		mode         int64
	}{
		{"etc/", "", 0o755},
		{"etc/ssl/", "", 0o755},
		{"etc/ssl/certs/", "", 0o755},
		{"etc/ssl/certs/ca-certificates.crt", roots, 0o644},
		{"tmp/", "", 0o1777},
		{"tidemark", binary, 0o755},
	} {
		var data []byte
		if entry.source != "" {
			var err error
			if data, err = os.ReadFile(entry.source); err != nil {
				return nil, fmt.Errorf("add /%s: %w", entry.name, err)
			}
		}
		if err := w.WriteHeader(&tar.Header{Name: entry.name, Mode: entry.mode, Size: int64(len(data))}); err != nil {
			return nil, err
		}
		if _, err := w.Write(data); err != nil {
			return nil, err
		}
	}
	if err := w.Close(); err != nil {
		return nil, err
	}
	return layer.Bytes(), nil
}
