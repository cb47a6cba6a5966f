package objectsink_test

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/sink/objectsink"
	"tidemark.dev/tidemark/runtime/sink/sinktest"
	"tidemark.dev/tidemark/runtime/store"
)

const task = "merger"

func open(s store.Store) sink.Sink { return objectsink.New(s, "the files", sinktest.Outputs) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// contents returns the objects below prefix.
func contents(t *testing.T, s store.Store, prefix string) map[string]string {
	keys, err := s.List(t.Context(), prefix)
	check(t, err)
	objects := map[string]string{}
	for _, key := range keys {
		content, err := store.Read(t.Context(), s, key)
		check(t, err)
		objects[key] = string(content)
	}
	return objects
}

// lines reads an output as a user would: file by file, in the order of their names.
func lines(t *testing.T, s store.Store, output int) [][]byte {
	keys, err := s.List(t.Context(), sinktest.Outputs[output].Name+"/")
	check(t, err)
	var all [][]byte
	for _, key := range keys {
		content, err := store.Read(t.Context(), s, key)
		check(t, err)
		all = slices.AppendSeq(all, bytes.Lines(content))
	}
	return all
}

func conform(t *testing.T, create func(*testing.T) store.Store) {
	sinktest.Run(t, func(t *testing.T) sinktest.Destination {
		s := create(t)
		return sinktest.Destination{
			Open: func() sink.Sink { return open(s) },
			Read: func(output int) [][]byte { return lines(t, s, output) },
		}
	})
}

func TestConformanceInADirectory(t *testing.T) {
	conform(t, func(t *testing.T) store.Store { return store.NewDir(t.TempDir()) })
}

func rowsAt(offset int64) []sink.Row {
	return []sink.Row{sinktest.NewResult("DE", offset+1, "EARLY").Row(), sinktest.NewRecord(offset).Row()}
}

// write claims the sink and writes n times.
func write(t *testing.T, s store.Store, owner sink.Owner, n int) (sink.Session, sink.Mark) {
	session, mark, err := open(s).Claim(t.Context(), task, owner)
	check(t, err)
	for range n {
		mark.Offset++
		_, err := session.Write(t.Context(), rowsAt(mark.Offset-1), mark)
		check(t, err)
	}
	return session, mark
}

func TestFormat(t *testing.T) {
	fixture := os.DirFS("testdata/v1")
	golden := contents(t, store.NewDir("testdata/v1"), "")
	written := store.NewMemory()
	_, mark := write(t, written, sink.Owner{Generation: 2, Epoch: 3}, 1)
	if diff := cmp.Diff(golden, contents(t, written, "")); diff != "" {
		t.Errorf("the format changed (-golden +written):\n%s", diff)
	}

	commits, err := fs.Sub(fixture, "_commits")
	check(t, err)
	dir := t.TempDir()
	check(t, os.CopyFS(dir+"/_commits", commits))
	recovered := store.NewDir(dir)
	if _, got := write(t, recovered, mark.Owner, 0); got != mark {
		t.Errorf("the fixture's mark is %+v, want %+v", got, mark)
	}
	check(t, recovered.Delete(t.Context(), "_commits/merger/0000000000000003.commit"))
	if diff := cmp.Diff(golden, contents(t, recovered, "")); diff != "" {
		t.Errorf("a claim did not finish the fixture's commit (-golden +recovered):\n%s", diff)
	}
}

func TestUnreadableCommitsAreRefused(t *testing.T) {
	for content, want := range map[string]string{
		`{"version":2,"mark":"new"}`: "format 2",
		``:                           "damaged",
		`{}`:                         "damaged",
		`{"version":1,"files":[{"output":"results","size":9}]}` + "\n{}\n":  "damaged",
		`{"version":1,"files":[{"output":"results","size":-1}]}` + "\n{}\n": "damaged",
		`{"version":1}` + "\n{}\n": "damaged",
	} {
		s := store.NewMemory()
		check(t, s.Create(t.Context(), "_commits/merger/0000000000000001.commit", []byte(content)))
		_, _, err := open(s).Claim(t.Context(), task, sink.Owner{Generation: 1})
		if fault.ReasonOf(err) != fault.SinkIncompatible || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want SinkIncompatible with %q", content, err, want)
		}
	}
}

func TestFilesWithoutCommitsAreRefused(t *testing.T) {
	s := store.NewMemory()
	write(t, s, sink.Owner{Generation: 1}, 1)
	check(t, store.DeleteAll(t.Context(), s, "_commits/"))
	if _, _, err := open(s).Claim(t.Context(), task, sink.Owner{Generation: 2}); fault.ReasonOf(err) != fault.SinkIncompatible {
		t.Errorf("got %v, want SinkIncompatible", err)
	}
}

type overwriting struct{ store.Store }

func (o overwriting) Create(ctx context.Context, key string, content []byte) error {
	return o.Put(ctx, key, bytes.NewReader(content))
}

func TestAStoreThatOverwritesIsRefused(t *testing.T) {
	if _, _, err := open(overwriting{store.NewMemory()}).Claim(t.Context(), task, sink.Owner{Generation: 1}); fault.ReasonOf(err) != fault.StoreUnsafe {
		t.Errorf("got %v, want StoreUnsafe", err)
	}
}

func TestOldCommitsGoAndAZombieStaysFenced(t *testing.T) {
	s := store.NewMemory()
	zombie, mark := write(t, s, sink.Owner{Generation: 1, Epoch: 1}, 1)
	write(t, s, sink.Owner{Generation: 1, Epoch: 2}, 30)
	if _, err := zombie.Write(t.Context(), rowsAt(99), mark); !errors.Is(err, fault.ErrFenced) {
		t.Errorf("the zombie's write: got %v, want ErrFenced", err)
	}
	write(t, s, sink.Owner{Generation: 1, Epoch: 2}, 0)
	if commits := contents(t, s, "_commits/"); len(commits) != 8 {
		t.Errorf("%d commits remain, want 8", len(commits))
	}
	wantRowsThrough(t, s, 31)
}

// wantRowsThrough checks that the files hold, in order, the rows of the offsets below end.
func wantRowsThrough(t *testing.T, s store.Store, end int64) {
	t.Helper()
	for output := range sinktest.Outputs {
		var want []byte
		for offset := range end {
			want = append(append(want, rowsAt(offset)[output].Value...), '\n')
		}
		if got := bytes.Join(lines(t, s, output), nil); !bytes.Equal(got, want) {
			t.Fatalf("the files hold\n%s\nwant\n%s", got, want)
		}
	}
}

func TestErrorsLeaveTheSinksNameToTheCaller(t *testing.T) {
	s := store.NewMemory()
	zombie, mark := write(t, s, sink.Owner{Generation: 1}, 1)
	write(t, s, sink.Owner{Generation: 2}, 1)
	_, written := zombie.Write(t.Context(), nil, mark)
	_, _, claimed := open(s).Claim(t.Context(), task, mark.Owner)
	for _, err := range []error{written, claimed} {
		if err == nil || strings.Contains(err.Error(), open(s).String()) {
			t.Errorf("got %v", err)
		}
	}
}
