package store_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/runtime/store/storetest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantKeys(t *testing.T, s store.Store, prefix string, want ...string) {
	t.Helper()
	if got, err := s.List(t.Context(), prefix); err != nil || !slices.Equal(got, want) {
		t.Errorf("List(%q) = %q, %v; want %q", prefix, got, err, want)
	}
}

func TestMemory(t *testing.T) {
	storetest.Run(t, func(*testing.T) store.Store { return store.NewMemory() })
}

func TestDir(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store { return store.NewDir(filepath.Join(t.TempDir(), "not", "yet")) })
}

func TestSub(t *testing.T) {
	storetest.Run(t, func(t *testing.T) store.Store {
		s := store.NewMemory()
		check(t, s.Create(t.Context(), "outside", nil))
		return store.Sub(s, "inside/")
	})
}

func TestDirListsNothingOutsideItsRoot(t *testing.T) {
	parent := t.TempDir()
	check(t, store.NewDir(parent).Create(t.Context(), "outside", nil))
	inner := store.NewDir(filepath.Join(parent, "inner"))
	check(t, inner.Create(t.Context(), "a", nil))
	for _, prefix := range []string{"../", "../out", "..", "/", "a/../../"} {
		wantKeys(t, inner, prefix)
	}
}

func TestLinkAndCopyShareTheFile(t *testing.T) {
	root := t.TempDir()
	local := filepath.Join(root, "local")
	check(t, os.WriteFile(local, []byte("table"), 0o600))
	original, err := os.Stat(local)
	check(t, err)
	dir := store.NewDir(filepath.Join(root, "store"))
	check(t, dir.Link("a/linked", local))
	check(t, dir.Link("a/linked", local))
	check(t, dir.Copy(t.Context(), "a/linked", "copied"))
	check(t, os.Remove(local))
	if copied, err := os.Stat(filepath.Join(root, "store", "copied")); err != nil || !os.SameFile(original, copied) {
		t.Errorf("the copy is not a link to the local file (error %v)", err)
	}
	if left, err := os.ReadDir(filepath.Join(root, "store", ".tidemark-tmp")); err != nil || len(left) > 0 {
		t.Errorf("temporary files remain: %v, %v", left, err)
	}
	if err := dir.Link("b", local); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("linking a missing file: got %v, want ErrNotFound", err)
	}
}

func TestLinkCopiesWhatItCannotLink(t *testing.T) {
	root := t.TempDir()
	check(t, os.WriteFile(filepath.Join(root, "target"), []byte("table"), 0o600))
	check(t, os.Symlink("target", filepath.Join(root, "local")))
	dir := store.NewDir(filepath.Join(root, "store"))
	check(t, dir.Link("a", filepath.Join(root, "local")))
	check(t, os.Remove(filepath.Join(root, "target")))
	if got, err := store.Read(t.Context(), dir, "a"); err != nil || string(got) != "table" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestOnlyStaleTemporaryFilesAreSwept(t *testing.T) {
	root := t.TempDir()
	temp := filepath.Join(root, ".tidemark-tmp")
	check(t, os.Mkdir(temp, 0o700))
	now, old := time.Now(), time.Now().Add(-2*time.Hour)
	leave := func(name string, begun, modified time.Time) string {
		path := filepath.Join(temp, fmt.Sprintf("%d-%s", begun.Unix(), name))
		check(t, os.WriteFile(path, nil, 0o600))
		check(t, os.Chtimes(path, modified, modified))
		return path
	}
	leave("dead", old, old)
	want := []string{leave("slow", old, now), leave("link", now, old)}
	dir := store.NewDir(root)
	check(t, dir.Create(t.Context(), "a", nil))
	if got, err := filepath.Glob(filepath.Join(temp, "*")); err != nil || !slices.Equal(got, want) {
		t.Errorf("%q remain (error %v), want %q", got, err, want)
	}
	wantKeys(t, dir, "", "a")
	wantKeys(t, dir, ".tidemark-tmp/")
	wantKeys(t, store.NewDir(filepath.Dir(root)), "", filepath.Base(root)+"/a")
}

func TestWritesSurviveTheRemovalOfEmptyDirectories(t *testing.T) {
	root := t.TempDir()
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			dir, key := store.NewDir(root), fmt.Sprint("a/b/c/", worker)
			for range 50 {
				if err := errors.Join(dir.Create(t.Context(), key, nil), dir.Delete(t.Context(), key)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	group.Wait()
	if _, err := os.Stat(filepath.Join(root, "a")); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("an empty directory remains: %v", err)
	}
}

// careless overwrites, and then reports what it was told to.
type careless struct {
	store.Store
	second error
}

func (c careless) Create(ctx context.Context, key string, content []byte) error {
	_, absent := store.Read(ctx, c.Store, key)
	if err := c.Put(ctx, key, bytes.NewReader(content)); err != nil || absent != nil {
		return err
	}
	return c.second
}

func TestProbeTellsUnsafeFromUnreachable(t *testing.T) {
	for answer, want := range map[error]fault.Reason{nil: fault.StoreUnsafe, store.ErrExists: fault.StoreUnsafe, os.ErrDeadlineExceeded: ""} {
		s := careless{store.NewMemory(), answer}
		if err := store.Probe(t.Context(), s); err == nil || fault.ReasonOf(err) != want {
			t.Errorf("a second Create that returns %v: got %v, want an error with the reason %q", answer, err, want)
		}
		wantKeys(t, s, "")
	}
}

func TestProbeRemovesWhatKilledProbesLeft(t *testing.T) {
	s := store.NewMemory()
	live := fmt.Sprintf(".probe/%d-LIVE", time.Now().Unix())
	for _, key := range []string{".probe/1000-DEAD", live} {
		check(t, s.Put(t.Context(), key, strings.NewReader("first")))
	}
	check(t, store.Probe(t.Context(), s))
	wantKeys(t, s, "", live)
}
