package statedir_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/runtime/store"
)

// objects is the part of a Store that a Dir uses.
type objects struct {
	store.Store
	content map[string][]byte
	gets    []string
	cut     error // ends every download
}

func (o *objects) Put(_ context.Context, key string, content io.Reader) error {
	data, err := io.ReadAll(content)
	if err == nil {
		o.content[key] = data
	}
	return err
}

func (o *objects) Get(_ context.Context, key string) (io.ReadCloser, error) {
	o.gets = append(o.gets, key)
	data, ok := o.content[key]
	if !ok {
		return nil, store.ErrNotFound
	}
	if o.cut != nil {
		return io.NopCloser(io.MultiReader(bytes.NewReader(data[:1]), iotest.ErrReader(o.cut))), nil
	}
	return io.NopCloser(bytes.NewReader(data)), nil
}

type fixture struct {
	*statedir.Dir
	t     *testing.T
	fs    vfs.FS
	store *objects
}

func newFixture(t *testing.T) *fixture {
	f := &fixture{t: t, fs: vfs.NewMem(), store: &objects{content: map[string][]byte{}}}
	var err error
	f.Dir, err = statedir.New(f.fs, "tasks/0", 7)
	f.check(err)
	return f
}

func (f *fixture) check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func (f *fixture) start(content string) *statedir.Writer {
	w, err := f.Create()
	f.check(err)
	_, err = io.WriteString(w, content)
	f.check(err)
	return w
}

func (f *fixture) write(content string) statedir.File {
	file, err := f.start(content).Finish()
	f.check(err)
	return file
}

func (f *fixture) upload(content string) statedir.File {
	file := f.write(content)
	f.check(f.Upload(f.t.Context(), file, f.store))
	return file
}

func (f *fixture) overwrite(file statedir.File, content string) {
	w, err := f.fs.Create("tasks/0/"+file.Name, vfs.WriteCategoryUnspecified)
	f.check(err)
	_, err = io.WriteString(w, content)
	f.check(errors.Join(err, w.Close()))
}

// wantFiles fails unless the directory holds exactly the files, intact. They are in the order of their names.
func (f *fixture) wantFiles(files ...statedir.File) {
	f.t.Helper()
	var want []string
	for _, file := range files {
		r, err := f.Open(file)
		f.check(err)
		_, err = io.Copy(io.Discard, statedir.Verify(file, r))
		f.check(errors.Join(err, r.Close()))
		want = append(want, file.Name)
	}
	got, err := f.fs.List("tasks/0")
	f.check(err)
	if slices.Sort(got); !slices.Equal(got, want) {
		f.t.Errorf("the directory holds %v, want %v", got, want)
	}
}

func TestNames(t *testing.T) {
	f := newFixture(t)
	f.start("abandoned").Abort()
	first, second := f.write("hello"), f.write("hello")
	// The checksum is XXH3-64. Stored checkpoints depend on it.
	if want := (statedir.File{Name: "7-2-9555e8555c62dcfd", Size: 5}); first != want {
		t.Errorf("got %v, want %v", first, want)
	}
	if statedir.Epoch(first.Name) != 7 || statedir.Epoch("notes.txt") != 0 {
		t.Error("want epoch 7 for the file and 0 for a foreign name")
	}
	f.wantFiles(first, second)
	f.check(errors.Join(f.Remove(first), f.Remove(first)))
	f.wantFiles(second)
}

func TestFetchLeavesExactlyTheGivenFiles(t *testing.T) {
	f := newFixture(t)
	kept, missing, short := f.upload("kept"), f.upload("missing"), f.upload("short")
	f.check(f.Remove(missing))
	f.overwrite(short, "sho")
	f.write("stray")
	f.start("unfinished")

	f.check(f.Fetch(t.Context(), []statedir.File{kept, missing, short}, f.store))
	f.wantFiles(kept, missing, short)
	if want := []string{missing.Name, short.Name}; !slices.Equal(f.store.gets, want) {
		t.Errorf("downloaded %v, want %v", f.store.gets, want)
	}
}

func TestDamagedFileIsNotUploaded(t *testing.T) {
	for name, damage := range map[string]func(*fixture, statedir.File){
		"changed":   func(f *fixture, file statedir.File) { f.overwrite(file, "jello") },
		"truncated": func(f *fixture, file statedir.File) { f.overwrite(file, "") },
		"missing":   func(f *fixture, file statedir.File) { f.check(f.Remove(file)) },
	} {
		f := newFixture(t)
		file := f.write("hello")
		damage(f, file)
		err := f.Upload(t.Context(), file, f.store)
		if corrupt, ok := errors.AsType[*statedir.CorruptError](err); !ok || corrupt.File != file || len(f.store.content) > 0 {
			t.Errorf("%s: got %v and %d objects, want a CorruptError and none", name, err, len(f.store.content))
		}
	}
}

func TestFailedFetchLeavesNoFile(t *testing.T) {
	for _, c := range []struct {
		name   string
		damage func(*objects, *statedir.File)
		reason fault.Reason
		cause  error
	}{
		{"changed", func(o *objects, f *statedir.File) { o.content[f.Name][0]++ }, fault.CheckpointCorrupt, nil},
		{"truncated", func(o *objects, f *statedir.File) { o.content[f.Name] = nil }, fault.CheckpointCorrupt, nil},
		{"wrong size", func(_ *objects, f *statedir.File) { f.Size++ }, fault.CheckpointCorrupt, nil},
		{"a path for a name", func(_ *objects, f *statedir.File) { f.Name = "../" + f.Name }, fault.CheckpointCorrupt, nil},
		{"missing", func(o *objects, _ *statedir.File) { clear(o.content) }, "", store.ErrNotFound},
		{"connection lost", func(o *objects, _ *statedir.File) { o.cut = io.ErrUnexpectedEOF }, "", io.ErrUnexpectedEOF},
	} {
		t.Run(c.name, func(t *testing.T) {
			f := newFixture(t)
			file := f.upload("hello")
			f.check(f.Remove(file))
			c.damage(f.store, &file)
			err := f.Fetch(t.Context(), []statedir.File{file}, f.store)
			if err == nil || fault.ReasonOf(err) != c.reason || c.cause != nil && !errors.Is(err, c.cause) ||
				!strings.Contains(err.Error(), file.Name) {
				t.Errorf("got %v, want the file's name, reason %q and cause %v", err, c.reason, c.cause)
			}
			f.wantFiles()
		})
	}
}
