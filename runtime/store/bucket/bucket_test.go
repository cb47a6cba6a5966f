package bucket

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/secret"
	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/runtime/store/storetest"
)

func eachCloud(t *testing.T, test func(*testing.T, cloud)) {
	for _, c := range clouds {
		t.Run(c.name, func(t *testing.T) { test(t, c) })
	}
}

// eachCall makes every kind of call at once, and passes on their errors.
func eachCall(ctx context.Context, s store.Store, judge func(call string, err error)) {
	var group sync.WaitGroup
	for name, call := range map[string]func() error{
		"Get":    func() error { _, err := store.Read(ctx, s, "a"); return err },
		"List":   func() error { _, err := s.List(ctx, ""); return err },
		"Put":    func() error { return s.Put(ctx, "a", strings.NewReader("1")) },
		"Create": func() error { return s.Create(ctx, "a", nil) },
		"Copy":   func() error { return s.Copy(ctx, "a", "b") },
		"Delete": func() error { return s.Delete(ctx, "a") },
	} {
		group.Go(func() { judge(name, call()) })
	}
	group.Wait()
}

func wantFault(t *testing.T, s store.Store, reason fault.Reason, text string) {
	eachCall(t.Context(), s, func(call string, err error) {
		if fault.ReasonOf(err) != reason || errors.Is(err, store.ErrNotFound) || !strings.Contains(err.Error(), text) {
			t.Errorf("%s: got %v, want %s with %q", call, err, reason, text)
		}
	})
}

func TestConformanceOnMocks(t *testing.T) {
	for _, c := range clouds[1:] {
		t.Run(c.name, func(t *testing.T) {
			storetest.Run(t, func(t *testing.T) store.Store { return c.open(t, direct) })
		})
	}
}

func TestMissingBucket(t *testing.T) {
	eachCloud(t, func(t *testing.T, c cloud) {
		s := openBucket(t, v1alpha1.ObjectStore{URL: c.point(t, c.start(t, direct), "other")}, "")
		wantFault(t, s, fault.InvalidSpec, c.name+"://other does not exist")
	})
}

func TestRefusedAccess(t *testing.T) {
	eachCloud(t, func(t *testing.T, c cloud) {
		s := c.open(t, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			refuse(w, http.StatusForbidden, "AccessDenied")
		})
		wantFault(t, s, fault.AccessDenied, "access is refused")
	})
}

func TestS3Refusals(t *testing.T) {
	for _, test := range []struct {
		status        int
		code, message string
		reason        fault.Reason
		text          string
	}{
		{301, "PermanentRedirect", "", fault.InvalidSpec, "another region"},
		{400, "AuthorizationHeaderMalformed", "the region 'a' is wrong", fault.InvalidSpec, "another region"},
		{400, "InvalidBucketName", "", fault.InvalidSpec, "does not exist"},
		{400, "ExpiredToken", "", fault.AccessDenied, "ExpiredToken"},
		{400, "BadDigest", "", "", "400 (BadDigest"},
		{501, "NotImplemented", "", fault.StoreUnsafe, "conditional writes"},
	} {
		err := store.Probe(t.Context(), clouds[0].open(t, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
			reply(w, test.status, "<Error><Code>%s</Code><Message>%s</Message></Error>", test.code, test.message)
		}))
		if err == nil || fault.ReasonOf(err) != test.reason || !strings.Contains(err.Error(), test.text) {
			t.Errorf("%s: got %v, want %q with %q", test.code, err, test.reason, test.text)
		}
	}
}

// frozen opens a bucket whose server stops answering after begin.
func (c cloud) frozen(t *testing.T, begin func(http.ResponseWriter)) *bucket {
	s := c.open(t, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		begin(w)
		<-t.Context().Done()
	})
	s.patience = 200 * time.Millisecond
	return s
}

func TestFrozenServer(t *testing.T) {
	eachCloud(t, func(t *testing.T, c cloud) {
		eachCall(t.Context(), c.frozen(t, func(http.ResponseWriter) {}), func(call string, err error) {
			if !errors.Is(err, errStalled) || errors.Is(err, context.Canceled) {
				t.Errorf("%s: got %v, want %v", call, err, errStalled)
			}
		})
	})
}

func TestServerFreezesDuringADownload(t *testing.T) {
	eachCloud(t, func(t *testing.T, c cloud) {
		s := c.frozen(t, func(w http.ResponseWriter) {
			w.Header().Set("Content-Length", "100")
			w.Header().Set("Last-Modified", mockDate)
			reply(w, http.StatusOK, "half")
			w.(http.Flusher).Flush()
		})
		if _, err := store.Read(t.Context(), s, "a"); !errors.Is(err, errStalled) {
			t.Errorf("got %v, want %v", err, errStalled)
		}
	})
}

func TestTruncatedDownloadIsAnError(t *testing.T) {
	s := clouds[0].open(t, func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.Header().Set("Content-Length", "100")
		reply(w, http.StatusOK, "half")
	})
	if got, err := store.Read(t.Context(), s, "a"); err == nil {
		t.Errorf("read %q without an error", got)
	}
}

// slow takes almost the whole timeout for each byte.
type slow struct{ io.Reader }

func (s slow) Read(p []byte) (int, error) {
	time.Sleep(stallTimeout - time.Second)
	return iotest.OneByteReader(s.Reader).Read(p)
}

func TestProgressKeepsACallAlive(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, w := watch(t.Context(), stallTimeout)
		defer w.stop()
		request := httptest.NewRequestWithContext(ctx, http.MethodPut, "/", strings.NewReader("a long upload"))
		response, err := transport(func(r *http.Request) (*http.Response, error) {
			_, err := io.ReadAll(slow{r.Body})
			return &http.Response{Body: io.NopCloser(slow{strings.NewReader("a long download")})}, err
		}).Do(request)
		check(t, err)
		_, err = io.CopyN(io.Discard, response.Body, 10)
		check(t, errors.Join(err, response.Body.Close()))

		// Nor does a caller that dawdles between reads count against the server.
		_, err = (&download{body: io.NopCloser(strings.NewReader("x")), watchdog: w}).Read(make([]byte, 1))
		time.Sleep(time.Hour)
		check(t, errors.Join(err, ctx.Err()))
		w.resume()
		time.Sleep(stallTimeout + time.Second)
		if cause := context.Cause(ctx); !errors.Is(cause, errStalled) {
			t.Errorf("after silence the context's cause is %v", cause)
		}
	})
}

// endless counts the uploads that have read past what Put buffers before it queues.
type endless struct {
	read   int
	active *atomic.Int64
}

func (e *endless) Read(p []byte) (int, error) {
	if e.read == smallUpload {
		e.active.Add(1)
	}
	e.read += len(p)
	return len(p), nil
}

func TestLargeUploadsQueueAndFailTogether(t *testing.T) {
	const uploads = 24
	s := clouds[0].frozen(t, func(http.ResponseWriter) {})
	s.patience = time.Second
	var active atomic.Int64
	var group sync.WaitGroup
	for i := range uploads {
		group.Go(func() {
			if err := s.Put(t.Context(), fmt.Sprint(i), &endless{active: &active}); !errors.Is(err, errStalled) {
				t.Errorf("got %v, want %v", err, errStalled)
			}
		})
	}
	group.Wait()
	if got := active.Load(); got != largeUploads {
		t.Errorf("%d of %d uploads took buffers, want %d", got, uploads, largeUploads)
	}
}

func TestSmallPutsAllocateLittle(t *testing.T) {
	eachCloud(t, func(t *testing.T, c cloud) {
		const puts = 20
		s := c.open(t, direct)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for range puts {
			check(t, s.Put(t.Context(), "a", bytes.NewReader(make([]byte, 1000))))
		}
		runtime.ReadMemStats(&after)
		if each := (after.TotalAlloc - before.TotalAlloc) / puts; each > 2<<20 {
			t.Errorf("a Put of 1,000 bytes allocates %d", each)
		}
	})
}

var staticSpec = &v1alpha1.S3Credentials{
	AccessKeyID: v1alpha1.SecretKey{Name: "s3", Key: "id"}, SecretAccessKey: v1alpha1.SecretKey{Name: "s3", Key: "key"},
}

func writeKeys(t *testing.T, secrets secret.Dir, id, key string) {
	dir := filepath.Join(string(secrets), "s3")
	check(t, errors.Join(os.MkdirAll(dir, 0o700), os.WriteFile(dir+"/id", []byte(id), 0o600), os.WriteFile(dir+"/key", []byte(key), 0o600)))
}

func TestEndpointFromTheEnvironmentAndRotatedKeys(t *testing.T) {
	var signature atomic.Value
	server := clouds[0].start(t, func(w http.ResponseWriter, r *http.Request, mock http.Handler) {
		signature.Store(r.Header.Get("Authorization"))
		mock.ServeHTTP(w, r)
	})
	// With a host name the SDK would put the bucket into the host, and the mock would not find it.
	t.Setenv("AWS_ENDPOINT_URL", strings.Replace(server, "127.0.0.1", "localhost", 1))
	secrets := secret.Dir(t.TempDir())
	s := openBucket(t, v1alpha1.ObjectStore{URL: "s3://books", S3: staticSpec}, secrets)
	wantFault(t, s, fault.AccessDenied, `key "id" of Secret "s3"`)
	for _, id := range []string{"OLD", "NEW"} {
		writeKeys(t, secrets, id, "secret")
		check(t, s.Create(t.Context(), id, nil))
		if got := signature.Load().(string); !strings.Contains(got, "Credential="+id+"/") || !strings.Contains(got, "/us-east-1/") {
			t.Errorf("the request is signed with %s, want the key %s in us-east-1", got, id)
		}
	}
}

func TestNoAWSCredentials(t *testing.T) {
	s := openBucket(t, v1alpha1.ObjectStore{URL: "s3://books?endpoint=" + clouds[0].start(t, direct)}, "")
	wantFault(t, s, fault.AccessDenied, "no AWS credentials")
}

func TestSASTokenStaysOutOfErrors(t *testing.T) {
	for _, answer := range []func(http.ResponseWriter){
		func(w http.ResponseWriter) { refuse(w, http.StatusBadRequest, "InvalidInput") },
		func(http.ResponseWriter) { panic(http.ErrAbortHandler) },
	} {
		var signed atomic.Bool
		server := clouds[2].start(t, func(w http.ResponseWriter, r *http.Request, _ http.Handler) {
			signed.Store(r.URL.Query().Get("sig") == "hunter2")
			answer(w)
		})
		t.Setenv("AZURE_STORAGE_SAS_TOKEN", "sig=hunter2")
		s := openBucket(t, v1alpha1.ObjectStore{URL: "azblob://books?storage_account=account&localemu=true&protocol=http&domain=" + server[len("http://"):]}, "")
		_, err := s.Get(policy.WithRetryOptions(t.Context(), policy.RetryOptions{MaxRetries: -1}), "a")
		if err == nil || strings.Contains(err.Error(), "hunter2") || !signed.Load() {
			t.Errorf("got the error %v; the token was sent: %t", err, signed.Load())
		}
	}
}
