package ledger

import (
	"context"
	"errors"
	"io"
	"net/url"
	"path"
	"reflect"
	"strings"
	"time"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/secret"
	"tidemark.dev/tidemark/runtime/store/bucket"
)

// Open returns the job of one day, and a function that closes its stores. It contacts none of them.
func Open(ctx context.Context, data v1alpha1.LedgerData, date string, secrets secret.Dir) (*Job, func(), error) {
	if _, err := time.Parse(time.DateOnly, date); err != nil {
		return nil, nil, fault.Errorf(fault.InvalidSpec, "the date %q is not a day such as 2026-01-31", date)
	}
	if data.Left.URL == data.Right.URL && reflect.DeepEqual(data.Left.LedgerFormat, data.Right.LedgerFormat) {
		return nil, nil, fault.Errorf(fault.InvalidSpec, "the left and the right ledger are the same, so they would always match; name both")
	}
	job := &Job{Date: date, Workers: DefaultWorkers(), Now: time.Now, Observe: func(Progress) {}}
	var closers [3]io.Closer
	var errs [3]error
	for side, source := range [...]v1alpha1.LedgerSource{data.Left, data.Right} {
		input := &job.Inputs[side]
		input.Marker, input.Format = source.Marker, source.LedgerFormat
		source.URL, input.Path, input.Name = locate(strings.ReplaceAll(source.URL, "{date}", date))
		input.Store, closers[side], errs[side] = bucket.OpenRanged(ctx, source.ObjectStore, secrets)
	}
	job.Output, closers[2], errs[2] = bucket.OpenRanged(ctx, data.Output, secrets)
	closeAll := func() {
		for _, closer := range closers {
			if closer != nil {
				_ = closer.Close() // Every write has returned.
			}
		}
	}
	if err := errors.Join(errs[:]...); err != nil {
		closeAll()
		return nil, nil, err
	}
	return job, closeAll, nil
}

// locate splits the URL of a file or a directory into that of its parent and its last name, and says how to
// call it in errors. A malformed URL is passed on, for the store to refuse.
func locate(location string) (parent, last, name string) {
	u, err := url.Parse(location)
	if err != nil {
		return location, "", ""
	}
	if name = u.Path; u.Scheme != "file" {
		name = u.Scheme + "://" + u.Host + u.Path
	}
	u.Path, last = path.Split(strings.TrimRight(u.Path, "/"))
	return u.String(), last, name
}
