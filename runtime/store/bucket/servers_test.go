//go:build servers

package bucket

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/secret"
	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/runtime/store/storetest"
	"tidemark.dev/tidemark/test/servers"
)

func TestS3(t *testing.T) {
	server := servers.NewS3(t, servers.S3Options{})
	open := func(t *testing.T, name, key string) *bucket {
		secrets := secret.Dir(t.TempDir())
		writeKeys(t, secrets, servers.S3AccessKey, key)
		return openBucket(t, v1alpha1.ObjectStore{URL: "s3://" + name + "/some/prefix?endpoint=" + server.Endpoint, S3: staticSpec}, secrets)
	}
	fresh := func(t *testing.T) *bucket { return open(t, server.NewBucket(t), servers.S3SecretKey) }

	t.Run("conformance", func(t *testing.T) {
		storetest.Run(t, func(t *testing.T) store.Store { return fresh(t) })
	})
	t.Run("a missing bucket", func(t *testing.T) {
		wantFault(t, open(t, "missing", servers.S3SecretKey), fault.InvalidSpec, "s3://missing does not exist")
	})
	t.Run("a wrong key", func(t *testing.T) {
		wantFault(t, open(t, server.NewBucket(t), "wrong"), fault.AccessDenied, "access is refused")
	})
	t.Run("a refusal that comes before the content is sent", func(t *testing.T) {
		name, content := server.NewBucket(t), make([]byte, partSize)
		s, stranger := open(t, name, servers.S3SecretKey), open(t, name, "wrong")
		check(t, s.Create(t.Context(), "a", content))
		// Whether the answer or the reset reaches the client first is a race.
		for range 30 {
			if err := s.Create(t.Context(), "a", content); !errors.Is(err, store.ErrExists) {
				t.Fatalf("Create: got %v, want ErrExists", err)
			}
			if err := stranger.Put(t.Context(), "a", bytes.NewReader(content[1:])); fault.ReasonOf(err) != fault.AccessDenied {
				t.Fatalf("Put with a wrong key: got %v, want AccessDenied", err)
			}
		}
	})
	t.Run("a listing of several pages", func(t *testing.T) {
		const objects = 1010
		s := fresh(t)
		for i := range objects {
			check(t, s.Create(t.Context(), fmt.Sprint(i), nil))
		}
		if keys, err := s.List(t.Context(), ""); err != nil || len(keys) != objects {
			t.Errorf("got %d keys (error %v), want %d", len(keys), err, objects)
		}
	})
	t.Run("a failed upload leaves no parts", func(t *testing.T) {
		name := server.NewBucket(t)
		content := io.MultiReader(bytes.NewReader(make([]byte, 3*partSize)), iotest.ErrReader(io.ErrNoProgress))
		if err := open(t, name, servers.S3SecretKey).Put(t.Context(), "a", content); !errors.Is(err, io.ErrNoProgress) {
			t.Fatal(err)
		}
		left, err := server.Client().ListMultipartUploads(t.Context(), &s3.ListMultipartUploadsInput{Bucket: &name, Prefix: aws.String("some/prefix/a")})
		if check(t, err); len(left.Uploads) > 0 {
			t.Errorf("%d uploads remain", len(left.Uploads))
		}
	})
	t.Run("concurrent uploads take bounded memory", func(t *testing.T) {
		// What others allocate during a collection counts as live, so the figure varies from 80 to 135 MiB.
		// Without the queue it is 230 or more.
		const uploads, size, limit = 24, 16 << 20, 180 << 20
		s := fresh(t)
		var group sync.WaitGroup
		var peak uint64
		var measuring sync.Mutex
		for i := range uploads {
			group.Go(func() {
				if err := s.Put(t.Context(), fmt.Sprint(i), io.LimitReader(&endless{active: new(atomic.Int64)}, size)); err != nil {
					t.Error(err)
				}
				measuring.Lock()
				defer measuring.Unlock()
				var stats runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&stats)
				peak = max(peak, stats.HeapAlloc)
			})
		}
		group.Wait()
		if t.Logf("the live heap reached %d MiB", peak>>20); peak > limit {
			t.Errorf("that is over %d MiB", limit>>20)
		}
	})
	t.Run("a frozen server", func(t *testing.T) {
		s := fresh(t)
		s.patience = time.Second
		check(t, server.Freeze())
		eachCall(t.Context(), s, func(call string, err error) {
			if !errors.Is(err, errStalled) {
				t.Errorf("%s: got %v, want %v", call, err, errStalled)
			}
		})
		check(t, server.Thaw())
		s.patience = stallTimeout
		check(t, s.Put(t.Context(), "after", strings.NewReader("1")))
	})
}
