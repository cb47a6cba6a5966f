// Package checkpoint keeps a task's checkpoints as a numbered chain of manifests in a store.
// Each manifest is created only if absent, so the store decides who owns the task.
package checkpoint

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/runtime/store"
)

const manifestPrefix = "manifest-"

func manifestKey(sequence int64) string { return fmt.Sprintf("%s%012d", manifestPrefix, sequence) }

// newest returns the highest sequence among keys, or 0.
func newest(keys []string) (highest int64) {
	for _, key := range keys {
		if digits, ok := strings.CutPrefix(key, manifestPrefix); ok {
			sequence, _ := strconv.ParseInt(digits, 10, 64) // a foreign key counts as 0
			highest = max(highest, sequence)
		}
	}
	return highest
}

// Head returns the newest manifest. An empty chain gives the zero Manifest, and a damaged head only its Sequence.
func Head(ctx context.Context, s store.Store) (Manifest, error) {
	for vanished := int64(0); ; {
		keys, err := s.List(ctx, manifestPrefix)
		sequence := newest(keys)
		if err != nil || sequence == 0 {
			return Manifest{}, err
		}
		data, err := store.Read(ctx, s, manifestKey(sequence))
		if errors.Is(err, store.ErrNotFound) && sequence != vanished {
			vanished = sequence // Its owner has just written the next.
			continue
		} else if err != nil {
			return Manifest{}, err
		}
		head, err := Decode(data)
		if err != nil {
			return Manifest{Sequence: sequence}, fmt.Errorf("%s cannot be read: %w", manifestKey(sequence), err)
		}
		head.Sequence = sequence
		return head, nil
	}
}

// Prune deletes every manifest but the newest. Anyone may call it at any time.
func Prune(ctx context.Context, s store.Store) error {
	keys, err := s.List(ctx, manifestPrefix)
	head := manifestKey(newest(keys))
	for _, key := range keys {
		if err == nil && key != head {
			err = s.Delete(ctx, key)
		}
	}
	return err
}

// Chain is the right to extend a chain, until someone else claims it. One activity uses it at a time.
type Chain struct {
	store store.Store
	head  Manifest
	// unsure is a manifest whose write failed and may yet have happened.
	unsure *Manifest
}

// Claim takes over a chain by repeating its head, which the caller has read, under a new owner.
// It returns fault.ErrFenced if the owner is out of date, and ErrMoved if the chain has grown meanwhile.
func Claim(ctx context.Context, s store.Store, head Manifest, owner Owner, now time.Time) (*Chain, error) {
	if cmp.Or(cmp.Compare(owner.Generation, head.Owner.Generation), cmp.Compare(owner.Serial, head.Owner.Serial)) < 0 {
		return nil, fmt.Errorf("claimed by %s in generation %d: %w", head.Owner.Name, head.Owner.Generation, fault.ErrFenced)
	}
	head.Sequence++
	head.Epoch, head.Owner, head.Time = head.Sequence, owner, now.UTC()
	chain := &Chain{store: s}
	if _, err := chain.extend(ctx, head); errors.Is(err, fault.ErrFenced) {
		return nil, ErrMoved
	} else if err != nil {
		return nil, err
	}
	return chain, nil
}

// ErrMoved says that a claim lost a race. Read the head again.
var ErrMoved = errors.New("another checkpoint was written during the claim")

// ErrDisappeared says that files of a checkpoint are not in the store. The next Commit uploads them.
var ErrDisappeared = errors.New("state files have disappeared from the store")

// Head returns the last manifest that the chain is known to have written.
func (c *Chain) Head() Manifest { return c.head }

// Confirm returns err, unless that is a fault and someone else has claimed the chain. What an ousted owner finds
// missing may only have been cleaned up by its successor, and a fault tells the user to give up state.
func (c *Chain) Confirm(ctx context.Context, err error) error {
	if fault.ReasonOf(err) == "" {
		return err
	}
	switch head, headErr := Head(ctx, c.store); {
	case headErr != nil && fault.ReasonOf(headErr) == "":
		return headErr
	case head.Epoch > c.head.Epoch, headErr != nil && head.Sequence > c.head.Sequence:
		return fmt.Errorf("%s is another owner's: %w", manifestKey(head.Sequence), fault.ErrFenced)
	}
	return err
}

// Commit stores a checkpoint, having called upload for each file that its predecessor does not name.
// It then deletes what that has released. After any error but fault.ErrFenced it may be called again.
func (c *Chain) Commit(ctx context.Context, state []byte, files []statedir.File, now time.Time, upload func(statedir.File) error) error {
	if c.unsure != nil {
		if _, err := c.extend(ctx, *c.unsure); err != nil {
			return err
		}
	}
	for _, f := range files {
		if !slices.Contains(c.head.Files, f) {
			if err := upload(f); err != nil {
				return fmt.Errorf("upload state file %s: %w", f.Name, err)
			}
		}
	}
	next := c.head
	next.Sequence, next.State, next.Files, next.Time = next.Sequence+1, state, files, now.UTC()
	keys, err := c.extend(ctx, next)
	if err != nil {
		return err
	}
	// If someone has deleted a file from the store, the local copy is the only one: have the retry upload it.
	c.head.Files = slices.DeleteFunc(slices.Clone(files), func(f statedir.File) bool { return !slices.Contains(keys, f.Name) })
	if missing := len(files) - len(c.head.Files); missing > 0 {
		return fmt.Errorf("%d %w", missing, ErrDisappeared)
	}
	return c.sweep(ctx, keys)
}

// extend creates a manifest, and returns the chain's keys as they were afterwards.
func (c *Chain) extend(ctx context.Context, next Manifest) ([]string, error) {
	key, data := manifestKey(next.Sequence), next.Encode()
	c.unsure = &next
	err := c.store.Create(ctx, key, data)
	if errors.Is(err, store.ErrExists) {
		var found []byte
		found, err = store.Read(ctx, c.store, key)
		if errors.Is(err, store.ErrNotFound) || err == nil && !bytes.Equal(found, data) {
			err = fault.ErrFenced
		}
	}
	if err != nil {
		return nil, fmt.Errorf("write %s: %w", key, err)
	}
	// Old manifests are deleted, so a free number alone does not show that nobody has come since.
	keys, err := c.store.List(ctx, "")
	if err != nil {
		return nil, err
	} else if newest(keys) != next.Sequence {
		return nil, fmt.Errorf("write %s: %w", key, fault.ErrFenced)
	}
	c.head, c.unsure = next, nil
	return keys, nil
}

// sweep deletes earlier manifests, and the files of this and earlier owners that the head does not name.
// No later manifest can name those: it names only the head's files and its own writer's uploads.
func (c *Chain) sweep(ctx context.Context, keys []string) error {
	for _, key := range keys {
		needed := key == manifestKey(c.head.Sequence) || statedir.Epoch(key) > c.head.Epoch ||
			slices.ContainsFunc(c.head.Files, func(f statedir.File) bool { return f.Name == key })
		if !needed {
			if err := c.store.Delete(ctx, key); err != nil {
				return fmt.Errorf("delete %s: %w", key, err)
			}
		}
	}
	return nil
}
