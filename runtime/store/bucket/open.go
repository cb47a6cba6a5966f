// Package bucket opens the object store that a URL names: S3, Google Cloud Storage, Azure Blob Storage or a
// directory. It is the only package that imports their SDKs.
package bucket

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/secret"
	"tidemark.dev/tidemark/runtime/store"
)

// stallTimeout is how long a call may wait for the server without a byte moving.
const stallTimeout = 15 * time.Second

// Open returns the store below spec.URL. It does not contact the store; store.Probe does.
// The store outlives ctx.
func Open(ctx context.Context, spec v1alpha1.ObjectStore, secrets secret.Dir) (store.Store, io.Closer, error) {
	u, err := parse(spec)
	if err != nil {
		return nil, nil, &fault.Error{Reason: fault.InvalidSpec, Err: err}
	}
	if u.Scheme == "file" {
		return store.NewDir(u.Path), io.NopCloser(nil), nil
	}
	var p provider
	switch ctx = context.WithoutCancel(ctx); u.Scheme {
	case "s3":
		p, err = openS3(ctx, u, spec.S3, secrets)
	case "gs":
		p, err = openGCS(ctx, u)
	default:
		p, err = openAzure(ctx, u)
	}
	name := u.Scheme + "://" + u.Host
	if err != nil {
		if fault.ReasonOf(err) == "" {
			err = &fault.Error{Reason: fault.InvalidSpec, Err: err}
		}
		return nil, nil, fmt.Errorf("open %s: %w", name, err)
	}
	b := &bucket{provider: p, name: name, patience: stallTimeout, uploads: make(chan struct{}, largeUploads)}
	if prefix := strings.Trim(u.Path, "/"); prefix != "" {
		b.prefix = prefix + "/"
	}
	return b, p.blobs, nil
}

// parse never quotes the URL, in case someone put a password into it.
func parse(spec v1alpha1.ObjectStore) (*url.URL, error) {
	u, err := url.Parse(spec.URL)
	if err == nil {
		_, err = url.ParseQuery(u.RawQuery)
	}
	if err != nil || u.Fragment != "" {
		return nil, errors.New("the object store's URL is malformed; percent-encode special characters, and keep credentials out of it")
	}
	prefix := strings.Trim(u.Path, "/")
	switch {
	case u.User != nil:
		return nil, errors.New("the object store's URL holds credentials; put them into a Secret or use workload identity")
	case spec.S3 != nil && u.Scheme != "s3":
		return nil, errors.New("the object store has s3 keys, but its URL does not start with s3://")
	case u.Scheme == "file":
		if u.Host != "" || u.Path == "" || u.RawQuery != "" {
			return nil, errors.New("a directory's URL is file:///ABSOLUTE/PATH, with three slashes and no parameters")
		}
	case u.Scheme != "s3" && u.Scheme != "gs" && u.Scheme != "azblob":
		return nil, errors.New("the object store's URL must start with s3://, gs://, azblob:// or file:///")
	case u.Host == "" || u.Port() != "":
		return nil, fmt.Errorf("the object store's URL must name a bucket, as in %s://BUCKET/PREFIX; an S3 server's address goes into ?endpoint=", u.Scheme)
	case prefix != "":
		if err := store.CheckKey(prefix); err != nil {
			return nil, fmt.Errorf("the path of the object store's URL: %w", err)
		}
	}
	return u, nil
}

// Join returns the URL of prefix below base, with base's query.
func Join(base, prefix string) string {
	location, query, hasQuery := strings.Cut(base, "?")
	joined := strings.TrimSuffix(location, "/") + (&url.URL{Path: "/" + strings.TrimPrefix(prefix, "/")}).EscapedPath()
	if hasQuery {
		return joined + "?" + query
	}
	return joined
}
