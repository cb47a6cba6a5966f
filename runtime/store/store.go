// Package store is the object store that holds checkpoints, savepoints and the files sink.
package store

import (
	"context"
	"errors"
	"io"
	"strings"
)

// Errors that every Store wraps.
var (
	ErrNotFound = errors.New("no such object")
	ErrExists   = errors.New("the object exists")
)

// ErrInferred accompanies ErrExists if the write failed for another reason, and the object was then seen to be
// someone else's. It shows who won, but not that the server would have refused.
var ErrInferred = errors.New("the write failed")

// Store is a strongly consistent set of objects with slash-separated keys, safe for concurrent use.
// An object appears whole or not at all, and is durable once its write returns. A write that returns
// an error may still have happened, or happen later. No call hangs: each has a deadline of its own.
type Store interface {
	Get(ctx context.Context, key string) (io.ReadCloser, error)
	// Put stores nothing if content returns an error.
	Put(ctx context.Context, key string, content io.Reader) error
	// Create writes an object only if it is absent, and otherwise returns ErrExists.
	Create(ctx context.Context, key string, content []byte) error
	Copy(ctx context.Context, from, to string) error
	// List returns, in order, every key that starts with prefix.
	List(ctx context.Context, prefix string) ([]string, error)
	// Delete succeeds if the object is absent.
	Delete(ctx context.Context, key string) error
}

// Read returns an object's content.
func Read(ctx context.Context, s Store, key string) ([]byte, error) {
	r, err := s.Get(ctx, key)
	if err != nil {
		return nil, err
	}
	content, err := io.ReadAll(r)
	return content, errors.Join(err, r.Close())
}

// DeleteAll removes every object whose key starts with prefix.
func DeleteAll(ctx context.Context, s Store, prefix string) error {
	keys, err := s.List(ctx, prefix)
	if err != nil {
		return err
	}
	for _, key := range keys {
		if err := s.Delete(ctx, key); err != nil {
			return err
		}
	}
	return nil
}

// Sub returns the part of s below prefix, which ends in a slash.
func Sub(s Store, prefix string) Store { return sub{s, prefix} }

type sub struct {
	store  Store
	prefix string
}

func (s sub) Get(ctx context.Context, key string) (io.ReadCloser, error) {
	return s.store.Get(ctx, s.prefix+key)
}

func (s sub) Put(ctx context.Context, key string, content io.Reader) error {
	return s.store.Put(ctx, s.prefix+key, content)
}

func (s sub) Create(ctx context.Context, key string, content []byte) error {
	return s.store.Create(ctx, s.prefix+key, content)
}

func (s sub) Copy(ctx context.Context, from, to string) error {
	return s.store.Copy(ctx, s.prefix+from, s.prefix+to)
}

func (s sub) Delete(ctx context.Context, key string) error { return s.store.Delete(ctx, s.prefix+key) }

func (s sub) List(ctx context.Context, prefix string) ([]string, error) {
	keys, err := s.store.List(ctx, s.prefix+prefix)
	for i, key := range keys {
		keys[i] = strings.TrimPrefix(key, s.prefix)
	}
	return keys, err
}
