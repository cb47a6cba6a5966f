// Package statedir keeps a task's immutable state files on the local disk, as a cache of the object store.
package statedir

import (
	"context"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/store"
)

// File is an immutable state file. Its name is EPOCH-NUMBER-CHECKSUM, so a name never has two contents.
type File struct {
	Name string `json:"name"`
	Size int64  `json:"size"`
}

var validName = regexp.MustCompile(`^\d+-\d+-[0-9a-f]{16}$`)

// Epoch returns the epoch of the owner that wrote the named file.
func Epoch(name string) int64 {
	epoch, _, _ := strings.Cut(name, "-")
	n, _ := strconv.ParseInt(epoch, 10, 64) // a foreign name has epoch 0
	return n
}

// CorruptError says that the local copy of a file cannot be trusted. Discard it and fetch it again.
type CorruptError struct {
	File File
	Err  error
}

func (e *CorruptError) Error() string {
	return fmt.Sprintf("the local state file %s is damaged: %v", e.File.Name, e.Err)
}
func (e *CorruptError) Unwrap() error { return e.Err }

var errChecksum = errors.New("its content does not match its checksum")

// Dir is the directory of one task. Nothing in it is synced: readers check what they read, and the store has the rest.
type Dir struct {
	fs    vfs.FS
	path  string
	epoch int64
	next  atomic.Int64
}

// New opens a directory for the owner with the given epoch.
func New(fs vfs.FS, path string, epoch int64) (*Dir, error) {
	return &Dir{fs: fs, path: path, epoch: epoch}, fs.MkdirAll(path, 0o750)
}

func (d *Dir) pathOf(name string) string { return d.fs.PathJoin(d.path, name) }

// Writer writes a new file. End it with Finish or Abort.
type Writer struct {
	dir  *Dir
	stem string
	file vfs.File
	sum  *xxh3.Hasher
	size int64
}

const partial = ".partial"

// Create starts a file. It is safe for concurrent use.
func (d *Dir) Create() (*Writer, error) {
	return d.create(fmt.Sprintf("%d-%d", d.epoch, d.next.Add(1)))
}

func (d *Dir) create(stem string) (*Writer, error) {
	file, err := d.fs.Create(d.pathOf(stem+partial), vfs.WriteCategoryUnspecified)
	if err != nil {
		return nil, err
	}
	return &Writer{dir: d, stem: stem, file: file, sum: xxh3.New()}, nil
}

func (w *Writer) Write(p []byte) (int, error) {
	_, _ = w.sum.Write(p) // never fails
	w.size += int64(len(p))
	return w.file.Write(p)
}

// Finish closes the file and gives it its name.
func (w *Writer) Finish() (File, error) {
	file := File{Name: w.stem + checksumSuffix(w.sum), Size: w.size}
	if err := w.file.Close(); err != nil {
		return file, err
	}
	return file, w.dir.fs.Rename(w.dir.pathOf(w.stem+partial), w.dir.pathOf(file.Name))
}

// Abort discards the file. What it fails to remove goes at the next Fetch.
func (w *Writer) Abort() {
	_ = w.file.Close()
	_ = w.dir.fs.Remove(w.dir.pathOf(w.stem + partial))
}

func checksumSuffix(sum *xxh3.Hasher) string { return fmt.Sprintf("-%016x", sum.Sum64()) }

// Open opens a file for reading.
func (d *Dir) Open(f File) (vfs.File, error) { return d.fs.Open(d.pathOf(f.Name)) }

// Remove deletes a file's local copy.
func (d *Dir) Remove(f File) error { return d.fs.RemoveAll(d.pathOf(f.Name)) }

// Upload copies a file to the store, unless it turns out to be damaged.
func (d *Dir) Upload(ctx context.Context, f File, to store.Store) error {
	file, err := d.Open(f)
	if err != nil {
		return &CorruptError{f, err}
	}
	defer func() { _ = file.Close() }()
	content := Verify(f, file)
	if err = to.Put(ctx, f.Name, content); content.Damaged() {
		return &CorruptError{f, errChecksum}
	}
	return err
}

// Fetch makes the directory hold exactly the given files. Nothing else may be using it.
func (d *Dir) Fetch(ctx context.Context, files []File, from store.Store) error {
	for _, f := range files {
		// Names come from the store and become paths.
		if !validName.MatchString(f.Name) {
			return fault.Errorf(fault.CheckpointCorrupt, "the checkpoint lists %q, which is not the name of a state file", f.Name)
		}
	}
	names, err := d.fs.List(d.path)
	if err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		if !slices.ContainsFunc(files, func(f File) bool { return f.Name == name }) {
			if err := d.fs.RemoveAll(d.pathOf(name)); err != nil {
				return err
			}
		}
	}
	for _, f := range files {
		if info, err := d.fs.Stat(d.pathOf(f.Name)); err == nil && info.Size() == f.Size {
			continue
		}
		if err := d.download(ctx, f, from); err != nil {
			return fmt.Errorf("fetch state file %s: %w", f.Name, err)
		}
	}
	return nil
}

func (d *Dir) download(ctx context.Context, f File, from store.Store) error {
	object, err := from.Get(ctx, f.Name)
	if err != nil {
		return err
	}
	defer func() { _ = object.Close() }()
	w, err := d.create(f.Name[:strings.LastIndexByte(f.Name, '-')])
	if err != nil {
		return err
	}
	content := Verify(f, object)
	if _, err := io.Copy(w, content); err != nil {
		w.Abort()
		if content.Damaged() {
			return fault.Errorf(fault.CheckpointCorrupt, "the copy in the store is damaged: %w", err)
		}
		return err
	}
	if w.size != f.Size {
		// Kept, the file would be found damaged and fetched again for ever.
		w.Abort()
		return fault.Errorf(fault.CheckpointCorrupt, "it has %d bytes, but the checkpoint says %d", w.size, f.Size)
	}
	_, err = w.Finish()
	return err
}

// Verifier reads a file, and fails in place of ending if the content does not match the name.
type Verifier struct {
	file    File
	content io.Reader
	sum     *xxh3.Hasher
	damaged atomic.Bool
}

// Verify wraps the content of f.
func Verify(f File, content io.Reader) *Verifier {
	return &Verifier{file: f, content: content, sum: xxh3.New()}
}

func (v *Verifier) Read(p []byte) (int, error) {
	n, err := v.content.Read(p)
	_, _ = v.sum.Write(p[:n]) // never fails
	if errors.Is(err, io.EOF) && !strings.HasSuffix(v.file.Name, checksumSuffix(v.sum)) {
		v.damaged.Store(true)
		return n, errChecksum
	}
	return n, err
}

// Damaged reports whether the content was read to its end and did not match.
func (v *Verifier) Damaged() bool { return v.damaged.Load() }
