package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"

	"github.com/zeebo/xxh3"
)

// Info describes an object.
type Info struct {
	Size int64
	// Version changes when the object is written again.
	Version string
}

// Ranged is a Store whose objects can be read in parts. Every store that a URL names is one.
type Ranged interface {
	Store
	// GetRange reads length bytes, which is more than 0, from offset. It gives fewer if the object ends first.
	GetRange(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error)
	Stat(ctx context.Context, key string) (Info, error)
}

// GetRange implements Ranged.
func (d *Dir) GetRange(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if err := cmp.Or(ctx.Err(), CheckKey(key)); err != nil {
		return nil, err
	}
	file, err := openFile(d.path(key))
	if err != nil {
		return nil, d.failed("read", key, err)
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, offset, length), file}, nil
}

// Stat implements Ranged.
func (d *Dir) Stat(ctx context.Context, key string) (Info, error) {
	if err := cmp.Or(ctx.Err(), CheckKey(key)); err != nil {
		return Info{}, err
	}
	info, err := os.Stat(d.path(key))
	switch {
	case absent(err), err == nil && info.IsDir():
		err = ErrNotFound
	case err == nil && !info.Mode().IsRegular():
		err = errors.New("it is not a regular file")
	case err == nil:
		return Info{Size: info.Size(), Version: strconv.FormatInt(info.ModTime().UnixNano(), 10)}, nil
	}
	return Info{}, d.failed("read", key, err)
}

// GetRange implements Ranged.
func (m *Memory) GetRange(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	content, err := m.content(ctx, key)
	if err != nil {
		return nil, err
	}
	return io.NopCloser(io.NewSectionReader(bytes.NewReader(content), offset, length)), nil
}

// Stat implements Ranged.
func (m *Memory) Stat(ctx context.Context, key string) (Info, error) {
	content, err := m.content(ctx, key)
	return Info{Size: int64(len(content)), Version: fmt.Sprint(xxh3.Hash(content))}, err
}
