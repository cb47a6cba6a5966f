package bucket

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
)

func TestJoin(t *testing.T) {
	for _, test := range [][3]string{
		{"s3://b", "ns/kind/name/", "s3://b/ns/kind/name/"},
		{"s3://b/p/", "x", "s3://b/p/x"},
		{"s3://b/p?endpoint=http://h:9000/&region=r", "x/", "s3://b/p/x/?endpoint=http://h:9000/&region=r"},
		{"gs://b/a%20b", "c d?#%", "gs://b/a%20b/c%20d%3F%23%25"},
		{"file:///", "x", "file:///x"},
	} {
		if got := Join(test[0], test[1]); got != test[2] {
			t.Errorf("Join(%q, %q) = %q, want %q", test[0], test[1], got, test[2])
		}
	}
}

func TestOpenADirectory(t *testing.T) {
	root := t.TempDir()
	s, closer, err := Open(t.Context(), v1alpha1.ObjectStore{URL: Join("file://"+root, "a b?/")}, "")
	check(t, err)
	check(t, s.Create(t.Context(), "c", nil))
	check(t, closer.Close())
	_, err = os.Stat(filepath.Join(root, "a b?", "c"))
	check(t, err)
}

func TestBadURLs(t *testing.T) {
	refused := func(spec v1alpha1.ObjectStore, want string) {
		_, _, err := Open(t.Context(), spec, "")
		if fault.ReasonOf(err) != fault.InvalidSpec || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want InvalidSpec with %q", spec.URL, err, want)
		}
	}
	for url, want := range map[string]string{
		"":                                   "must start with",
		"/var/state":                         "must start with",
		"file://state":                       "three slashes",
		"s3://":                              "must name a bucket",
		"s3://minio:9000/b":                  "?endpoint=",
		"s3://id:hunter2@b":                  "holds credentials",
		"s3://id:hunter2/x@b":                "malformed",
		"s3://b?region=%zz":                  "malformed",
		"s3://b/../x?region=r":               "not an object key",
		"s3://b":                             "?region=",
		"s3://b?password=hunter2":            `unknown query parameter "password"`,
		"s3://b?endpoint=minio:9000":         "http://HOST",
		"s3://b?endpoint=http://i:hunter2@h": "no credentials",
		"gs://b?region=r":                    "no parameters",
		"azblob://b":                         "storage_account",
	} {
		refused(v1alpha1.ObjectStore{URL: url}, want)
	}
	refused(v1alpha1.ObjectStore{URL: "gs://b", S3: staticSpec}, "s3 keys")
	refused(v1alpha1.ObjectStore{URL: "s3://b?anonymous=true", S3: staticSpec}, "cannot be combined")
}
