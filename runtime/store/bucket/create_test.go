package bucket

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"

	"tidemark.dev/tidemark/runtime/store"
)

func TestCreateKnowsItsOwnFirstTry(t *testing.T) {
	eachCloud(t, func(t *testing.T, c cloud) {
		var lost atomic.Bool
		s := c.open(t, func(w http.ResponseWriter, r *http.Request, mock http.Handler) {
			if lost.Swap(true) {
				mock.ServeHTTP(w, r)
				return
			}
			mock.ServeHTTP(httptest.NewRecorder(), r)
			w.Header().Set("Retry-After-Ms", "1")
			refuse(w, http.StatusServiceUnavailable, "SlowDown")
		})
		check(t, s.Create(t.Context(), "a", []byte("same")))
		if err := s.Create(t.Context(), "a", []byte("same")); !errors.Is(err, store.ErrExists) {
			t.Errorf("a second Create: got %v, want ErrExists", err)
		}
	})
}

func TestCreateWithoutAnAnswerLooksAtTheObject(t *testing.T) {
	eachCloud(t, func(t *testing.T, c cloud) {
		var hangUp atomic.Bool
		s := c.open(t, func(w http.ResponseWriter, r *http.Request, mock http.Handler) {
			if !hangUp.Load() || r.Method == http.MethodGet || r.Method == http.MethodHead {
				mock.ServeHTTP(w, r)
				return
			}
			if !strings.Contains(r.RequestURI, "dropped") {
				mock.ServeHTTP(httptest.NewRecorder(), r)
			}
			panic(http.ErrAbortHandler)
		})
		ctx := policy.WithRetryOptions(t.Context(), policy.RetryOptions{MaxRetries: -1})
		create := func(key string) error { return s.Create(ctx, key, []byte("same")) }
		check(t, create("taken"))
		hangUp.Store(true)

		// Together, since the SDKs pause between their tries.
		var free, taken, dropped error
		var group sync.WaitGroup
		group.Go(func() { free = create("free") })
		group.Go(func() { taken = create("taken") })
		group.Go(func() { dropped = create("dropped") })
		group.Wait()
		if free != nil {
			t.Errorf("a write that happened: got %v, want success", free)
		}
		if !errors.Is(taken, store.ErrExists) {
			t.Errorf("a write that was refused: got %v, want ErrExists", taken)
		}
		if dropped == nil || errors.Is(dropped, store.ErrExists) || errors.Is(dropped, store.ErrNotFound) {
			t.Errorf("a write that never arrived: got %v, want the broken connection", dropped)
		}
	})
}

func TestAFailedWriteDoesNotSatisfyTheProbe(t *testing.T) {
	eachCloud(t, func(t *testing.T, c cloud) {
		var writes atomic.Int64
		s := c.open(t, func(w http.ResponseWriter, r *http.Request, mock http.Handler) {
			if (r.Method == http.MethodPut || r.Method == http.MethodPost) && writes.Add(1) > 1 {
				refuse(w, http.StatusBadRequest, "InvalidInput")
				return
			}
			mock.ServeHTTP(w, r)
		})
		if err := store.Probe(t.Context(), s); err == nil || !strings.Contains(err.Error(), "answered 400") {
			t.Errorf("got %v, want the failure of the second write", err)
		}
	})
}

func TestALargeUploadToS3WaitsForConsent(t *testing.T) {
	var waited atomic.Bool
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Wait100Continue: func() { waited.Store(true) }})
	check(t, clouds[0].open(t, direct).Create(ctx, "a", make([]byte, partSize)))
	if !waited.Load() {
		t.Error("the content was sent before the server could refuse it")
	}
}
