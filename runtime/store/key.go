package store

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
)

// CheckKey refuses a key that some store would take for another, or for a place outside its root.
func CheckKey(key string) error {
	if !fs.ValidPath(key) || key == "." || strings.ContainsAny(key, "\x00\\") || slices.Contains(strings.Split(key, "/"), tempDir) {
		return fmt.Errorf("%q is not an object key: use UTF-8 names joined by single slashes, without NUL or backslash, and none of them ., .. or %s", key, tempDir)
	}
	return nil
}
