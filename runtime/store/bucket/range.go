package bucket

import (
	"context"
	"io"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/secret"
	"tidemark.dev/tidemark/runtime/store"
)

// OpenRanged is Open for a caller that reads parts of objects.
func OpenRanged(ctx context.Context, spec v1alpha1.ObjectStore, secrets secret.Dir) (store.Ranged, io.Closer, error) {
	s, closer, err := Open(ctx, spec, secrets)
	if err != nil {
		return nil, nil, err
	}
	return s.(store.Ranged), closer, nil
}

func (b *bucket) GetRange(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	if err := store.CheckKey(key); err != nil {
		return nil, err
	}
	ctx, w := watch(ctx, b.patience)
	body, err := b.blobs.NewRangeReader(ctx, b.prefix+key, offset, length, nil)
	if err != nil {
		defer w.stop()
		return nil, b.failed(ctx, "read", key, err)
	}
	w.pause()
	return &download{body: body, watchdog: w, failed: func(err error) error { return b.failed(ctx, "read", key, err) }}, nil
}

func (b *bucket) Stat(ctx context.Context, key string) (store.Info, error) {
	if err := store.CheckKey(key); err != nil {
		return store.Info{}, err
	}
	attributes, err := b.attributes(ctx, key)
	if err != nil {
		return store.Info{}, err
	}
	return store.Info{Size: attributes.Size, Version: attributes.ETag}, nil
}
