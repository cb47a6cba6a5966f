package store

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"tidemark.dev/tidemark/runtime/fault"
)

const probePrefix = ".probe/"

// Probe checks that s refuses to create an object twice, on which all fencing rests. Some S3-compatible
// servers ignore the condition. Any number of probes may run at once.
func Probe(ctx context.Context, s Store) error {
	key := probePrefix + datedName()
	err := createTwice(ctx, s, key)
	// A write that failed may still have happened.
	cleanup := s.Delete(context.WithoutCancel(ctx), key)
	if err != nil {
		return err
	}
	if cleanup != nil {
		return cleanup
	}
	return sweepProbes(ctx, s)
}

func createTwice(ctx context.Context, s Store, key string) error {
	const first, second = "first", "second"
	if err := s.Create(ctx, key, []byte(first)); err != nil {
		return err
	}
	refusal := s.Create(ctx, key, []byte(second))
	if refusal != nil && !errors.Is(refusal, ErrExists) || errors.Is(refusal, ErrInferred) {
		return refusal
	}
	content, err := Read(ctx, s, key)
	if err != nil {
		return err
	}
	if refusal == nil || string(content) != first {
		return fault.Errorf(fault.StoreUnsafe, "the object store overwrote an object that was to be written only if absent, "+
			"so two workers could own one task; use a server that honours conditional writes (If-None-Match)")
	}
	return nil
}

// sweepProbes removes the objects of probes that were killed.
func sweepProbes(ctx context.Context, s Store) error {
	keys, err := s.List(ctx, probePrefix)
	if err != nil {
		return err
	}
	for _, key := range keys {
		if stale(strings.TrimPrefix(key, probePrefix)) {
			if err := s.Delete(ctx, key); err != nil {
				return fmt.Errorf("remove an old probe: %w", err)
			}
		}
	}
	return nil
}
