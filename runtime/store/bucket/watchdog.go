package bucket

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"
)

var errStalled = errors.New("the server stopped answering")

// watchdog cancels a call for which no byte has moved for a while. A fixed deadline would either cut
// a large transfer or be too long for a small one.
type watchdog struct {
	cancel context.CancelCauseFunc

	mu       sync.Mutex
	timer    *time.Timer
	patience time.Duration
	paused   bool
}

type watchdogKey struct{}

// watch returns a context whose HTTP requests feed the watchdog.
func watch(ctx context.Context, patience time.Duration) (context.Context, *watchdog) {
	ctx, cancel := context.WithCancelCause(ctx)
	w := &watchdog{cancel: cancel, patience: patience, timer: time.AfterFunc(patience, func() { cancel(errStalled) })}
	return context.WithValue(ctx, watchdogKey{}, w), w
}

func (w *watchdog) feed() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.paused {
		w.timer.Reset(w.patience)
	}
}

// pause covers time that is spent waiting for something other than the server.
func (w *watchdog) pause() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.paused = true
	w.timer.Stop()
}

func (w *watchdog) resume() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.paused = false
	w.timer.Reset(w.patience)
}

func (w *watchdog) stop() {
	w.pause()
	w.cancel(nil)
}

// transport reports the bytes that a request moves to the watchdog in its context. It has the methods
// that the three SDKs ask for.
type transport func(*http.Request) (*http.Response, error)

func (send transport) Do(request *http.Request) (*http.Response, error) {
	return send.RoundTrip(request)
}

func (send transport) RoundTrip(request *http.Request) (*http.Response, error) {
	w, ok := request.Context().Value(watchdogKey{}).(*watchdog)
	if !ok {
		return send(request)
	}
	if request.Body != nil && request.Body != http.NoBody {
		request = request.Clone(request.Context())
		request.Body = watchedBody{request.Body, w}
	}
	response, err := send(request)
	if err == nil {
		w.feed()
		response.Body = watchedBody{response.Body, w}
	}
	return response, err
}

type watchedBody struct {
	io.ReadCloser
	watchdog *watchdog
}

func (b watchedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if n > 0 {
		b.watchdog.feed()
	}
	return n, err
}
