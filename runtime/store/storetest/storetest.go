// Package storetest checks that an implementation keeps the contract of store.Store.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/iotest"

	"tidemark.dev/tidemark/runtime/store"
)

// Run runs the suite. It calls create for an empty store in each test.
func Run(t *testing.T, create func(t *testing.T) store.Store) {
	for _, test := range []struct {
		name string
		run  func(harness)
	}{
		{"objects of every size come back", sizes},
		{"an absent object", absent},
		{"failing content stores nothing", failingContent},
		{"one creator wins", oneCreatorWins},
		{"a copy is independent", copies},
		{"listing is by prefix and in order", listing},
		{"keys stay text", awkwardKeys},
		{"bad keys are refused", badKeys},
		{"a replaced object is never torn", neverTorn},
		{"a cancelled call fails", cancelled},
		{"probes run together and leave nothing", probes},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(harness{t, create(t), t.Context()}) })
	}
}

type harness struct {
	*testing.T
	store store.Store
	ctx   context.Context
}

func (h harness) want(err, want error) {
	h.Helper()
	if !errors.Is(err, want) {
		h.Errorf("got the error %v, want %v", err, want)
	}
}

func (h harness) put(key, content string) {
	h.Helper()
	h.want(h.store.Put(h.ctx, key, strings.NewReader(content)), nil)
}

func (h harness) wantContent(key, want string) {
	h.Helper()
	if got, err := store.Read(h.ctx, h.store, key); err != nil || string(got) != want {
		h.Errorf("%q holds %d bytes, %.40q (error %v); want %d bytes, %.40q", key, len(got), got, err, len(want), want)
	}
}

func (h harness) wantKeys(prefix string, want ...string) {
	h.Helper()
	if got, err := h.store.List(h.ctx, prefix); err != nil || !slices.Equal(got, want) {
		h.Errorf("List(%q) = %q, %v; want %q", prefix, got, err, want)
	}
}

func together(n int, work func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { work(i) })
	}
	group.Wait()
}

func noise(size int) string {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(content) // It never fails.
	return string(content)
}

// sizes tries the boundaries at which uploads change their method.
func sizes(h harness) {
	for _, size := range []int{0, 1, 1<<20 - 1, 1 << 20, 5 << 20, 10<<20 + 1} {
		content := noise(size)
		h.put("replaced", content)
		h.wantContent("replaced", content)
		created := fmt.Sprint("created/", size)
		h.want(h.store.Create(h.ctx, created, []byte(content)), nil)
		h.want(h.store.Create(h.ctx, created, make([]byte, size)), store.ErrExists)
		h.wantContent(created, content)
	}
}

func absent(h harness) {
	h.wantKeys("")
	h.want(h.store.Delete(h.ctx, "a"), nil)
	h.put("a/b", "1")
	for _, key := range []string{"x", "x/y", "a", "a/b/c"} {
		_, err := h.store.Get(h.ctx, key)
		h.want(err, store.ErrNotFound)
		h.want(h.store.Copy(h.ctx, key, "copy"), store.ErrNotFound)
		h.want(h.store.Delete(h.ctx, key), nil)
	}
	h.wantKeys("", "a/b")
	h.want(h.store.Delete(h.ctx, "a/b"), nil)
	h.wantKeys("")
	h.want(h.store.Create(h.ctx, "a", nil), nil)
}

func failingContent(h harness) {
	h.put("old", "kept")
	for _, failure := range []error{errors.New("the disk failed"), io.ErrUnexpectedEOF} {
		for _, size := range []int{10, 2 << 20, 6 << 20} {
			for _, key := range []string{"old", "new"} {
				h.want(h.store.Put(h.ctx, key, io.MultiReader(bytes.NewReader(make([]byte, size)), iotest.ErrReader(failure))), failure)
			}
		}
	}
	h.wantKeys("", "old")
	h.wantContent("old", "kept")
}

func oneCreatorWins(h harness) {
	// Equal content must not make a loser think that it won.
	for _, kinds := range []int{8, 1} {
		key, outcomes := fmt.Sprint("race/", kinds), make([]error, 8)
		together(len(outcomes), func(i int) { outcomes[i] = h.store.Create(h.ctx, key, fmt.Append(nil, i%kinds)) })
		winner := slices.Index(outcomes, nil)
		h.wantContent(key, fmt.Sprint(winner%kinds))
		for i, err := range outcomes {
			if i != winner {
				h.want(err, store.ErrExists)
			}
		}
	}
}

func copies(h harness) {
	h.put("a/original", "first")
	h.put("b/copy", "replaced")
	for _, to := range []string{"b/copy", "b/copy", "c/copy", "a/original"} {
		h.want(h.store.Copy(h.ctx, "a/original", to), nil)
	}
	h.put("a/original", "second")
	h.wantContent("b/copy", "first")
	h.want(h.store.Delete(h.ctx, "b/copy"), nil)
	h.wantContent("c/copy", "first")
	h.wantKeys("", "a/original", "c/copy")
}

func listing(h harness) {
	keys := []string{".hidden", "B", "a-1", "a.1", "a/1", "a/10", "a/2/x", "a0", "ab/c"}
	for _, key := range slices.Backward(keys) {
		h.put(key, "")
	}
	h.wantKeys("", keys...)
	h.wantKeys("a", keys[2:]...)
	h.wantKeys("a/", "a/1", "a/10", "a/2/x")
	h.wantKeys("a/1", "a/1", "a/10")
	h.wantKeys("a/1/")
	h.wantKeys("z/")
}

func awkwardKeys(h harness) {
	for _, key := range []string{"a b", "a+b", "a%2Fb", "a?b=c&d#e", "<'\">", "日本語/\U0001F9FE", "a..b/..c", "line\nbreak", "*"} {
		h.put("in/"+key, key)
		h.want(h.store.Copy(h.ctx, "in/"+key, "out/"+key), nil)
		h.wantContent("out/"+key, key)
		h.wantKeys("", "in/"+key, "out/"+key)
		h.want(store.DeleteAll(h.ctx, h.store, ""), nil)
	}
}

func badKeys(h harness) {
	h.put("good", "1")
	for _, key := range []string{"", ".", "..", "../out", "a/../../out", "/abs", "a//b", "a/", "a/./b", "nul\x00", "\xff"} {
		_, errGet := h.store.Get(h.ctx, key)
		for i, err := range []error{
			errGet, h.store.Put(h.ctx, key, strings.NewReader("x")), h.store.Create(h.ctx, key, nil),
			h.store.Copy(h.ctx, "good", key), h.store.Copy(h.ctx, key, "copy"), h.store.Delete(h.ctx, key),
		} {
			if err == nil || errors.Is(err, store.ErrNotFound) {
				h.Errorf("call %d with the key %q: got %v, want a refusal", i, key, err)
			}
		}
	}
	h.wantKeys("", "good")
}

func neverTorn(h harness) {
	const size = 64 << 10
	h.put("shared", strings.Repeat("a", size))
	together(4, func(i int) {
		for range 10 {
			h.put("shared", strings.Repeat(fmt.Sprint(i), size))
			got, err := store.Read(h.ctx, h.store, "shared")
			if err != nil || len(got) != size || bytes.Count(got, got[:1]) != size {
				h.Errorf("read %d bytes (error %v) that no writer wrote", len(got), err)
			}
		}
	})
}

func cancelled(h harness) {
	h.put("a", "1")
	ctx, cancel := context.WithCancel(h.ctx)
	cancel()
	_, errGet := h.store.Get(ctx, "a")
	_, errList := h.store.List(ctx, "")
	for _, err := range []error{
		errGet, errList, h.store.Put(ctx, "b", strings.NewReader("x")), h.store.Create(ctx, "b", nil), h.store.Copy(ctx, "a", "b"), h.store.Delete(ctx, "a"),
	} {
		h.want(err, context.Canceled)
	}
	h.wantKeys("", "a")
}

func probes(h harness) {
	together(8, func(int) { h.want(store.Probe(h.ctx, h.store), nil) })
	h.wantKeys("")
}
