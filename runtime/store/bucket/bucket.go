package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"gocloud.dev/blob"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/store"
)

// provider is what differs between the clouds.
type provider struct {
	blobs *blob.Bucket
	// refusal returns the server's answer within err, if it has one. The codes of gocloud.dev will not do:
	// they report refused access, a missing bucket and an unknown host as a missing object.
	refusal func(err error) refusal
	// tune, if set, adjusts an upload.
	tune        func(*blob.WriterOptions)
	copyOptions *blob.CopyOptions
	// maxServerCopy is the size from which an object is copied through this process.
	maxServerCopy int64
}

// refusal is an HTTP error response.
type refusal struct {
	status int
	text   string
	// noObject says that the bucket is there and the object is not. A bare 404 may mean either is missing.
	noObject bool
	exists   bool
}

// bucket is a store.Store in a cloud.
type bucket struct {
	provider
	name, prefix string
	patience     time.Duration

	// uploads has a token for each large upload under way, and stalls counts those that the watchdog ended.
	uploads chan struct{}
	stalls  atomic.Int64
}

func (b *bucket) Get(ctx context.Context, key string) (io.ReadCloser, error) {
	if err := store.CheckKey(key); err != nil {
		return nil, err
	}
	ctx, w := watch(ctx, b.patience)
	body, err := b.blobs.NewReader(ctx, b.prefix+key, nil)
	if err != nil {
		defer w.stop()
		return nil, b.failed(ctx, "read", key, err)
	}
	w.pause()
	return &download{body: body, watchdog: w, failed: func(err error) error { return b.failed(ctx, "read", key, err) }}, nil
}

// download lets its caller take any time between reads.
type download struct {
	body     io.ReadCloser
	watchdog *watchdog
	failed   func(error) error
}

func (d *download) Read(p []byte) (int, error) {
	d.watchdog.resume()
	defer d.watchdog.pause()
	n, err := d.body.Read(p)
	if err != nil && err != io.EOF { //nolint:errorlint // A wrapped EOF is a broken connection.
		err = d.failed(err)
	}
	return n, err
}

func (d *download) Close() error {
	defer d.watchdog.stop()
	return d.body.Close()
}

// slowestCopy, in bytes a second, sets how long a server may stay silent while it copies.
const slowestCopy = 8 << 20

func (b *bucket) Copy(ctx context.Context, from, to string) error {
	if err := errors.Join(store.CheckKey(from), store.CheckKey(to)); err != nil {
		return err
	}
	source, err := b.attributes(ctx, from)
	if err != nil || from == to {
		return err
	}
	if source.Size >= b.maxServerCopy {
		content, err := b.Get(ctx, from)
		if err != nil {
			return err
		}
		return errors.Join(b.Put(ctx, to, content), content.Close())
	}
	ctx, w := watch(ctx, b.patience+time.Duration(source.Size/slowestCopy)*time.Second)
	defer w.stop()
	return b.failed(ctx, "copy "+from+" to", to, b.blobs.Copy(ctx, b.prefix+to, b.prefix+from, b.copyOptions))
}

func (b *bucket) attributes(ctx context.Context, key string) (*blob.Attributes, error) {
	ctx, w := watch(ctx, b.patience)
	defer w.stop()
	attributes, err := b.blobs.Attributes(ctx, b.prefix+key)
	return attributes, b.failed(ctx, "read", key, err)
}

func (b *bucket) List(ctx context.Context, prefix string) ([]string, error) {
	ctx, w := watch(ctx, b.patience)
	defer w.stop()
	const pageSize = 1000
	var keys []string
	for token := blob.FirstPageToken; len(token) > 0; {
		objects, next, err := b.blobs.ListPage(ctx, token, pageSize, &blob.ListOptions{Prefix: b.prefix + prefix})
		if err != nil {
			return nil, b.failed(ctx, "list", prefix, err)
		}
		for _, object := range objects {
			// Consoles make objects such as "folder/", which are not ours.
			if key := strings.TrimPrefix(object.Key, b.prefix); store.CheckKey(key) == nil {
				keys = append(keys, key)
			}
		}
		token = next
	}
	slices.Sort(keys)
	return keys, nil
}

func (b *bucket) Delete(ctx context.Context, key string) error {
	if err := store.CheckKey(key); err != nil {
		return err
	}
	ctx, w := watch(ctx, b.patience)
	defer w.stop()
	if err := b.failed(ctx, "delete", key, b.blobs.Delete(ctx, b.prefix+key)); !errors.Is(err, store.ErrNotFound) {
		return err
	}
	return nil
}

// failed puts an SDK's error into the terms of store and fault. The context is the call's own.
func (b *bucket) failed(ctx context.Context, verb, key string, err error) error {
	if err == nil {
		return nil
	}
	if answer := b.refusal(err); answer.noObject {
		err = store.ErrNotFound
	} else if answer.status != http.StatusNotFound {
		err = b.explain(ctx, err)
	} else if _, _, err = b.blobs.ListPage(ctx, blob.FirstPageToken, 1, &blob.ListOptions{Prefix: b.prefix + key}); err == nil {
		err = store.ErrNotFound
	} else {
		err = b.explain(ctx, err)
	}
	return fmt.Errorf("%s %s/%s%s: %w", verb, b.name, b.prefix, key, err)
}

// explain takes 404 to be about the bucket.
func (b *bucket) explain(ctx context.Context, err error) error {
	switch answer := b.refusal(err); {
	case answer.exists:
		return store.ErrExists
	case answer.status == http.StatusNotFound:
		return fault.Errorf(fault.InvalidSpec, "the bucket %s does not exist; create it or correct the URL", b.name)
	case answer.status == http.StatusMovedPermanently:
		return fault.Errorf(fault.InvalidSpec, "the bucket %s is in another region; set ?region= in the URL", b.name)
	case answer.status == http.StatusNotImplemented:
		return fault.Errorf(fault.StoreUnsafe, "the server lacks a feature (%s); use one that has conditional writes (If-None-Match) and copies", answer.text)
	case answer.status == http.StatusUnauthorized, answer.status == http.StatusForbidden:
		return fault.Errorf(fault.AccessDenied, "access is refused (%s); check the credentials, and that they may list, read, write and delete there", answer.text)
	case errors.Is(context.Cause(ctx), errStalled):
		return errStalled
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case answer.status != 0:
		return fmt.Errorf("the server answered %d (%s)", answer.status, answer.text)
	default:
		return err
	}
}
