package store

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
)

// Memory is a Store that lasts as long as the process.
type Memory struct {
	mu sync.RWMutex
	// Contents never change, so readers and copies share them.
	objects map[string][]byte
}

// NewMemory returns an empty store.
func NewMemory() *Memory { return &Memory{objects: map[string][]byte{}} }

// Get implements Store.
func (m *Memory) Get(ctx context.Context, key string) (io.ReadCloser, error) {
	content, err := m.content(ctx, key)
	if err != nil {
		return nil, err
	}
	return io.NopCloser(bytes.NewReader(content)), nil
}

// Put implements Store.
func (m *Memory) Put(ctx context.Context, key string, content io.Reader) error {
	all, err := io.ReadAll(content)
	if err != nil {
		return fmt.Errorf("write %s: %w", key, err)
	}
	return m.set(ctx, key, all, true)
}

// Create implements Store.
func (m *Memory) Create(ctx context.Context, key string, content []byte) error {
	return m.set(ctx, key, bytes.Clone(content), false)
}

// Copy implements Store.
func (m *Memory) Copy(ctx context.Context, from, to string) error {
	content, err := m.content(ctx, from)
	if err != nil {
		return err
	}
	return m.set(ctx, to, content, true)
}

// List implements Store.
func (m *Memory) List(ctx context.Context, prefix string) ([]string, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	var keys []string
	for key := range m.objects {
		if strings.HasPrefix(key, prefix) {
			keys = append(keys, key)
		}
	}
	slices.Sort(keys)
	return keys, nil
}

// Delete implements Store.
func (m *Memory) Delete(ctx context.Context, key string) error {
	if err := cmp.Or(ctx.Err(), CheckKey(key)); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.objects, key)
	return nil
}

func (m *Memory) content(ctx context.Context, key string) ([]byte, error) {
	if err := cmp.Or(ctx.Err(), CheckKey(key)); err != nil {
		return nil, err
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	content, ok := m.objects[key]
	if !ok {
		return nil, fmt.Errorf("read %s: %w", key, ErrNotFound)
	}
	return content, nil
}

func (m *Memory) set(ctx context.Context, key string, content []byte, replace bool) error {
	if err := cmp.Or(ctx.Err(), CheckKey(key)); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if _, ok := m.objects[key]; ok && !replace {
		return fmt.Errorf("create %s: %w", key, ErrExists)
	}
	m.objects[key] = content
	return nil
}
