package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"tidemark.dev/tidemark/runtime/fault"
)

// Dir is a Store in a directory, which several processes may share. Each object is a file that is
// written under a temporary name and never changes, so objects may be hard links to one another.
// As in any file system, one key cannot be a directory of another.
type Dir struct {
	root string
	// swept is when temporary files were last swept, in Unix seconds.
	swept atomic.Int64
}

// NewDir returns the store at path. The first write creates the directory.
func NewDir(path string) *Dir { return &Dir{root: filepath.Clean(path)} }

// Get implements Store.
func (d *Dir) Get(ctx context.Context, key string) (io.ReadCloser, error) {
	if err := cmp.Or(ctx.Err(), CheckKey(key)); err != nil {
		return nil, err
	}
	file, err := openFile(d.path(key))
	if err != nil {
		return nil, d.failed("read", key, err)
	}
	return file, nil
}

// Put implements Store.
func (d *Dir) Put(ctx context.Context, key string, content io.Reader) error {
	return d.write(ctx, key, os.Rename, func(temp string) error { return writeFile(temp, content) })
}

// Create implements Store.
func (d *Dir) Create(ctx context.Context, key string, content []byte) error {
	return d.write(ctx, key, linkIfAbsent, func(temp string) error { return writeFile(temp, bytes.NewReader(content)) })
}

// Copy implements Store.
func (d *Dir) Copy(ctx context.Context, from, to string) error {
	if err := CheckKey(from); err != nil {
		return err
	}
	return d.write(ctx, to, os.Rename, func(temp string) error { return linkOrCopy(d.path(from), temp) })
}

// Link stores a local file that will never change again. It shares the file's blocks where a hard link is possible.
func (d *Dir) Link(key, localPath string) error {
	return d.write(context.Background(), key, os.Rename, func(temp string) error { return linkOrCopy(localPath, temp) })
}

// List implements Store.
func (d *Dir) List(ctx context.Context, prefix string) ([]string, error) {
	dir, start := path.Split(prefix)
	if dir != "" && CheckKey(strings.TrimSuffix(dir, "/")) != nil {
		return nil, ctx.Err()
	}
	keys, err := d.walk(ctx, nil, dir, start)
	if err != nil {
		return nil, d.failed("list", prefix, err)
	}
	slices.Sort(keys)
	return keys, nil
}

// walk appends the keys at or below the entries of dir whose names begin with start.
func (d *Dir) walk(ctx context.Context, keys []string, dir, start string) ([]string, error) {
	entries, err := os.ReadDir(d.path(dir))
	if absent(err) {
		return keys, ctx.Err()
	}
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	for _, entry := range entries {
		switch name := entry.Name(); {
		case name == tempDir || !strings.HasPrefix(name, start):
		case entry.IsDir():
			if keys, err = d.walk(ctx, keys, dir+name+"/", ""); err != nil {
				return nil, err
			}
		default:
			keys = append(keys, dir+name)
		}
	}
	return keys, nil
}

// Delete implements Store. It also removes the directories that it leaves empty.
func (d *Dir) Delete(ctx context.Context, key string) error {
	if err := cmp.Or(ctx.Err(), CheckKey(key)); err != nil {
		return err
	}
	info, err := os.Lstat(d.path(key))
	if err == nil && !info.IsDir() {
		err = os.Remove(d.path(key))
	}
	if err != nil && !absent(err) {
		return d.failed("delete", key, err)
	}
	dir := path.Dir(key)
	for dir != "." && syscall.Rmdir(d.path(dir)) == nil {
		dir = path.Dir(dir)
	}
	return d.failed("delete", key, d.syncParents(key))
}

// write has fill make a durable temporary file, and publish give it the key's name.
func (d *Dir) write(ctx context.Context, key string, publish func(temp, name string) error, fill func(temp string) error) error {
	if err := cmp.Or(ctx.Err(), CheckKey(key)); err != nil {
		return err
	}
	temp, err := d.tempName()
	if err != nil {
		return d.failed("write", key, err)
	}
	// What cannot be removed now is swept later.
	defer func() { _ = os.Remove(temp) }()
	if err := cmp.Or(fill(temp), ctx.Err()); err != nil {
		return d.failed("write", key, err)
	}
	// A Delete may remove the directory while it is still empty.
	const attempts = 100
	for range attempts {
		if err = os.MkdirAll(filepath.Dir(d.path(key)), dirMode); err == nil {
			err = publish(temp, d.path(key))
		}
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrExist) {
			break
		}
	}
	// A caller that is refused relies on the other writer's object, so that must be durable too.
	if err == nil || errors.Is(err, ErrExists) {
		err = cmp.Or(d.syncParents(key), err)
	}
	return d.failed("write", key, err)
}

// syncParents syncs every directory above key, since whoever made one may not have synced it yet.
func (d *Dir) syncParents(key string) error {
	for key != "." {
		key = path.Dir(key)
		if err := syncPath(d.path(key)); err != nil && !absent(err) {
			return err
		}
	}
	return nil
}

func (d *Dir) path(key string) string { return filepath.Join(d.root, filepath.FromSlash(key)) }

func (d *Dir) failed(verb, key string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, fs.ErrPermission), errors.Is(err, syscall.EROFS):
		return fault.Errorf(fault.AccessDenied, "%s %s: %w; let this user read and write %s", verb, d.path(key), err, d.root)
	default:
		return fmt.Errorf("%s %s: %w", verb, d.path(key), err)
	}
}
