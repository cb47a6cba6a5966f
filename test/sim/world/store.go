package world

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing/iotest"

	"tidemark.dev/tidemark/runtime/store"
)

// Store is the object store.
type Store struct {
	// OnChange is told of each key after it has been written or deleted.
	OnChange func(key string)

	keys    []string
	objects map[string][]byte
}

// Object returns an object's content, or nil.
func (s *Store) Object(key string) []byte { return s.objects[key] }

// Keys returns, in order, the keys with a prefix. They are valid until the next change.
func (s *Store) Keys(prefix string) []string {
	first, _ := slices.BinarySearch(s.keys, prefix)
	end := first
	for end < len(s.keys) && strings.HasPrefix(s.keys[end], prefix) {
		end++
	}
	return s.keys[first:end]
}

// Set writes an object, or with nil deletes it.
func (s *Store) Set(key string, content []byte) {
	if s.objects == nil {
		s.objects = map[string][]byte{}
	}
	switch i, found := slices.BinarySearch(s.keys, key); {
	case content == nil && found:
		s.keys = slices.Delete(s.keys, i, i+1)
		delete(s.objects, key)
	case content == nil:
		return
	case !found:
		s.keys = slices.Insert(s.keys, i, key)
		fallthrough
	default:
		s.objects[key] = content
	}
	s.OnChange(key)
}

// ProbePrefix holds the objects of store.Probe, whose names are random and so stay out of the trace.
const ProbePrefix = ".probe/"

type storeClient struct {
	*Link
	*Store
}

// Store returns a client of the store.
func (l *Link) Store() store.Store { return storeClient{l, &l.world.Store} }

func (c storeClient) change(ctx context.Context, verb, key string, effect func() error) error {
	if strings.HasPrefix(key, ProbePrefix) {
		key = ProbePrefix
	}
	if c.world.Trace != nil {
		verb += " " + key
	}
	return c.write(ctx, StoreService, verb, true, effect)
}

func (c storeClient) Get(ctx context.Context, key string) (io.ReadCloser, error) {
	var content []byte
	err := c.read(ctx, StoreService, func() error {
		if content = c.objects[key]; content == nil {
			return fmt.Errorf("read %s: %w", key, store.ErrNotFound)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	if c.world.mishap(c.world.Weather.Failing) {
		return io.NopCloser(io.MultiReader(bytes.NewReader(content[:len(content)/2]), iotest.ErrReader(errUnreachable))), nil
	}
	return io.NopCloser(bytes.NewReader(content)), nil
}

func (c storeClient) Put(ctx context.Context, key string, content io.Reader) error {
	if c.world.mishap(c.world.Weather.Failing) {
		_, _ = io.CopyN(io.Discard, content, 100) // The upload breaks off part of the way.
		return errUnreachable
	}
	all, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	return c.change(ctx, "put", key, func() error {
		c.Set(key, all)
		return nil
	})
}

func (c storeClient) Create(ctx context.Context, key string, content []byte) error {
	return c.change(ctx, "create", key, func() error {
		if c.objects[key] != nil {
			return store.ErrExists
		}
		c.Set(key, content)
		return nil
	})
}

func (c storeClient) Copy(ctx context.Context, from, to string) error {
	return c.change(ctx, "copy to", to, func() error {
		if c.objects[from] == nil {
			return store.ErrNotFound
		}
		c.Set(to, c.objects[from])
		return nil
	})
}

func (c storeClient) List(ctx context.Context, prefix string) ([]string, error) {
	var keys []string
	if err := c.read(ctx, StoreService, func() error { keys = slices.Clone(c.Keys(prefix)); return nil }); err != nil {
		return nil, err
	}
	return keys, nil
}

func (c storeClient) Delete(ctx context.Context, key string) error {
	return c.change(ctx, "delete", key, func() error {
		c.Set(key, nil)
		return nil
	})
}
