//go:build servers

package objectsink_test

import (
	"testing"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/runtime/store/bucket"
	"tidemark.dev/tidemark/test/servers"
)

func TestConformanceInS3(t *testing.T) {
	server := servers.NewS3(t, servers.S3Options{})
	server.Setenv(t)
	conform(t, func(t *testing.T) store.Store {
		s, closer, err := bucket.Open(t.Context(), v1alpha1.ObjectStore{URL: "s3://" + server.NewBucket(t) + "/out"}, "")
		check(t, err)
		t.Cleanup(func() { check(t, closer.Close()) })
		return s
	})
}
