package checkpoint

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/runtime/store"
)

func claim(t *testing.T, s store.Store, owner Owner) *Chain {
	t.Helper()
	head, err := Head(t.Context(), s)
	must(t, err)
	chain, err := Claim(t.Context(), s, head, owner, example.Time)
	must(t, err)
	return chain
}

// commit returns the files that had to be uploaded.
func commit(t *testing.T, c *Chain, names ...string) (uploaded []string, err error) {
	var files []statedir.File
	for _, name := range names {
		files = append(files, statedir.File{Name: name})
	}
	err = c.Commit(t.Context(), []byte("state"), files, example.Time, func(f statedir.File) error {
		uploaded = append(uploaded, f.Name)
		return c.store.Put(t.Context(), f.Name, strings.NewReader("content"))
	})
	return uploaded, err
}

func TestACommitUploadsWhatIsNewAndDeletesWhatItReleases(t *testing.T) {
	s := store.NewMemory()
	chain := claim(t, s, Owner{Name: "a"})
	_, err := commit(t, chain, "1-1-a", "1-2-b")
	must(t, err)
	// A successor may upload while its predecessor is still cleaning up.
	must(t, s.Put(t.Context(), "9-1-d", strings.NewReader("content")))
	uploaded, err := commit(t, chain, "1-2-b", "1-3-c")
	must(t, err)
	keys, err := s.List(t.Context(), "")
	must(t, err)
	if !slices.Equal(uploaded, []string{"1-3-c"}) || !slices.Equal(keys, []string{"1-2-b", "1-3-c", "9-1-d", manifestKey(3)}) {
		t.Errorf("uploaded %v, leaving %v", uploaded, keys)
	}
}

func TestAFileDeletedFromTheStoreIsUploadedAgain(t *testing.T) {
	s := store.NewMemory()
	chain := claim(t, s, Owner{Name: "a"})
	_, err := commit(t, chain, "1-1-a")
	must(t, err)
	must(t, s.Delete(t.Context(), "1-1-a"))
	if _, err := commit(t, chain, "1-1-a"); err == nil {
		t.Fatal("a checkpoint without its file counts as taken")
	}
	if uploaded, err := commit(t, chain, "1-1-a"); err != nil || len(uploaded) != 1 {
		t.Errorf("the retry uploaded %v: %v", uploaded, err)
	}
}

func TestAnOustedOwnerIsFencedHoweverLongItSlept(t *testing.T) {
	for commits := range 3 {
		s := store.NewMemory()
		old := claim(t, s, Owner{Name: "a"})
		successor := claim(t, s, Owner{Name: "b"})
		for range commits {
			_, err := commit(t, successor)
			must(t, err)
		}
		if _, err := commit(t, old); !errors.Is(err, fault.ErrFenced) {
			t.Errorf("after %d commits of its successor: %v", commits, err)
		}
		lost := fault.Errorf(fault.CheckpointMissing, "a file is gone")
		if err := old.Confirm(t.Context(), lost); !errors.Is(err, fault.ErrFenced) {
			t.Errorf("the old owner reports %v", err)
		}
		if err := successor.Confirm(t.Context(), lost); !errors.Is(err, lost) {
			t.Errorf("the new owner reports %v", err)
		}
	}
}

func TestAnOutdatedOwnerCannotClaim(t *testing.T) {
	s := store.NewMemory()
	head := claim(t, s, Owner{Generation: 2, Serial: 5}).Head()
	for _, owner := range []Owner{{Generation: 1, Serial: 9}, {Generation: 2, Serial: 4}} {
		if _, err := Claim(t.Context(), s, head, owner, example.Time); !errors.Is(err, fault.ErrFenced) {
			t.Errorf("%+v: %v", owner, err)
		}
	}
}
