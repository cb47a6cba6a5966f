package rig

import (
	"bytes"
	"context"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// Proxy passes requests on to an S3 server. It can hold a write at either side of its taking effect.
type Proxy struct {
	URL string

	next     *httputil.ReverseProxy
	uploaded atomic.Int64
	mu       sync.Mutex
	holds    []*Hold
}

// Hold keeps some writes waiting until it is released or their sender has gone.
type Hold struct {
	fragments []string
	answers   bool
	waiting   atomic.Int64
	lifted    atomic.Bool
	released  chan struct{}
}

func newProxy(t testing.TB, endpoint string) *Proxy {
	target, err := url.Parse(endpoint)
	Must(t, err)
	// It leaves the Host header alone, which the signature covers.
	p := &Proxy{next: httputil.NewSingleHostReverseProxy(target)}
	p.next.Transport = &http.Transport{MaxIdleConnsPerHost: 16, DisableCompression: true}
	p.next.ErrorLog = log.New(io.Discard, "", 0)
	// The worker sees a broken connection, as it would without a proxy.
	p.next.ErrorHandler = func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) }
	p.next.ModifyResponse = func(response *http.Response) error { return p.wait(response.Request, true) }
	server := httptest.NewServer(http.HandlerFunc(p.serve))
	t.Cleanup(server.Close)
	p.URL = server.URL
	return p
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	// The server notices that a sender has gone only once the body has been read.
	body, err := io.ReadAll(r.Body)
	if err != nil || p.wait(r, false) != nil {
		panic(http.ErrAbortHandler)
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	if !strings.Contains(r.URL.Path, "/manifest-") {
		p.uploaded.Add(int64(len(body)))
	}
	p.next.ServeHTTP(w, r)
}

func (p *Proxy) wait(r *http.Request, answer bool) error {
	p.mu.Lock()
	holds := slices.Clone(p.holds)
	p.mu.Unlock()
	for _, h := range holds {
		lacks := func(fragment string) bool { return !strings.Contains(r.URL.Path, fragment) }
		if r.Method == http.MethodPut && h.answers == answer && !h.lifted.Load() && !slices.ContainsFunc(h.fragments, lacks) {
			h.wait(r.Context())
		}
	}
	return r.Context().Err()
}

// HoldWrites keeps the writes of the keys that contain all the fragments from reaching the store.
func (p *Proxy) HoldWrites(fragments ...string) *Hold { return p.hold(fragments, false) }

// HoldAnswers lets such writes take effect, but keeps their senders from learning so.
func (p *Proxy) HoldAnswers(fragments ...string) *Hold { return p.hold(fragments, true) }

func (p *Proxy) hold(fragments []string, answers bool) *Hold {
	h := &Hold{fragments: fragments, answers: answers, released: make(chan struct{})}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.holds = append(p.holds, h)
	return h
}

// Uploaded returns the bytes that have been sent to the store, other than manifests.
func (p *Proxy) Uploaded() int64 { return p.uploaded.Load() }

func (h *Hold) wait(ctx context.Context) {
	h.waiting.Add(1)
	defer h.waiting.Add(-1)
	select {
	case <-ctx.Done():
	case <-h.released:
	}
}

// Waiting returns how many writes are being held.
func (h *Hold) Waiting() int { return int(h.waiting.Load()) }

// Lift lets later writes pass, while those that are held stay so.
func (h *Hold) Lift() { h.lifted.Store(true) }

// Release lets the held writes, and all later ones, go on.
func (h *Hold) Release() { close(h.released) }
