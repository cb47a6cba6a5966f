package bucket

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"

	"gocloud.dev/blob"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/store"
)

const (
	// An upload below smallUpload is buffered at its own size. A larger one takes about three parts of memory,
	// and only largeUploads of them run at once.
	smallUpload  = 1 << 20
	partSize     = 5 << 20
	largeUploads = 4

	// writerTag is the metadata that tells which Create made an object.
	writerTag = "tidemarkwrite"
)

func (b *bucket) Put(ctx context.Context, key string, content io.Reader) error {
	if err := store.CheckKey(key); err != nil {
		return err
	}
	head, err := io.ReadAll(io.LimitReader(content, smallUpload))
	if err != nil {
		return fmt.Errorf("read the content of %s: %w", key, err)
	}
	if len(head) < smallUpload {
		return b.upload(ctx, key, bytes.NewReader(head), &blob.WriterOptions{BufferSize: len(head) + 1})
	}
	stalls := b.stalls.Load()
	select {
	case b.uploads <- struct{}{}:
		defer func() { <-b.uploads }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// Otherwise each upload in the queue would wait out a frozen server in turn.
	if b.stalls.Load() != stalls {
		return b.failed(ctx, "write", key, errStalled)
	}
	err = b.upload(ctx, key, io.MultiReader(bytes.NewReader(head), content), &blob.WriterOptions{BufferSize: partSize})
	if errors.Is(err, errStalled) {
		b.stalls.Add(1)
	}
	return err
}

// Create sends one request whatever the size, since that is the kind of conditional write that store.Probe tests.
func (b *bucket) Create(ctx context.Context, key string, content []byte) error {
	if err := store.CheckKey(key); err != nil {
		return err
	}
	tag := rand.Text()
	failure := b.upload(ctx, key, bytes.NewReader(content),
		&blob.WriterOptions{IfNotExist: true, BufferSize: len(content) + 1, Metadata: map[string]string{writerTag: tag}})
	if failure == nil || fault.ReasonOf(failure) != "" || errors.Is(failure, errStalled) || ctx.Err() != nil {
		return failure
	}
	// Only the object tells who won. A broken connection loses a refusal as well as a success, and the SDK
	// then repeats the request and is refused because of its own first try. Comparing content would not do:
	// two writers may offer the same.
	existing, err := b.attributes(ctx, key)
	switch refused := errors.Is(failure, store.ErrExists); {
	case err == nil && existing.Metadata[writerTag] == tag:
		return nil
	case err == nil && !refused:
		return fmt.Errorf("%w and %w: %w", store.ErrInferred, store.ErrExists, failure)
	case err == nil, !refused:
		return failure
	case errors.Is(err, store.ErrNotFound):
		return fmt.Errorf("create %s/%s%s: the object was deleted before its writer could be told", b.name, b.prefix, key)
	default:
		return err
	}
}

func (b *bucket) upload(ctx context.Context, key string, content io.Reader, options *blob.WriterOptions) error {
	ctx, w := watch(ctx, b.patience)
	defer w.stop()
	options.ContentType, options.MaxConcurrency = "application/octet-stream", 1
	if b.tune != nil {
		b.tune(options)
	}
	source := &source{content: content, watchdog: w}
	err := b.blobs.Upload(ctx, b.prefix+key, source, options)
	if source.err != nil {
		return fmt.Errorf("read the content of %s: %w", key, source.err)
	}
	if err = b.failed(ctx, "write", key, err); errors.Is(err, store.ErrNotFound) {
		return fmt.Errorf("write %s/%s%s: the server lost the upload", b.name, b.prefix, key)
	}
	return err
}

// source cancels the upload if its content fails. Left alone, the GCS driver would store what it has
// read, and the Azure SDK would take io.ErrUnexpectedEOF for the end.
type source struct {
	content  io.Reader
	watchdog *watchdog
	err      error
}

func (s *source) Read(p []byte) (int, error) {
	s.watchdog.pause()
	defer s.watchdog.resume()
	n, err := s.content.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // Only a bare EOF ends a reader.
		s.err = err
		s.watchdog.cancel(err)
		return n, context.Canceled
	}
	return n, err
}
