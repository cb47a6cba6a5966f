// Package secret reads the Secrets that are mounted into a worker.
package secret

import (
	"os"
	"path/filepath"
	"strings"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
)

// Dir holds one directory per Secret and one file per key.
type Dir string

// Mounted is where a pod has its Secrets.
const Mounted Dir = "/var/run/secrets/tidemark"

// Read returns a key's value without its trailing line break. The kubelet updates the files in place,
// so a caller that reads on every connection follows a rotation.
func (d Dir) Read(key v1alpha1.SecretKey) (string, error) {
	value, err := os.ReadFile(filepath.Join(string(d), key.Name, key.Key))
	if err != nil {
		return "", fault.Errorf(fault.AccessDenied, "key %q of Secret %q cannot be read; create it in the pipeline's namespace: %w", key.Key, key.Name, err)
	}
	return strings.TrimRight(string(value), "\r\n"), nil
}
