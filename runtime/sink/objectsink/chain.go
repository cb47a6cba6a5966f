package objectsink

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/store"
)

const (
	// Query engines skip directories whose names begin with an underscore.
	commitsDir   = "_commits/"
	commitSuffix = ".commit"
	// A stop object asks the session with its number to end, so that a busy writer cannot outrun a claim for ever.
	stopSuffix = ".stop"

	// Commit n is deleted only once commit n+keep exists. A zombie can then fill the slot again, but whoever
	// lists the chain after writing or reading that impostor finds its end too far ahead, and disregards it.
	keep = 8
)

// errOvertaken means that the chain moved on during an operation.
var errOvertaken = errors.New("another session is writing")

// chain is a task's commits, numbered from 1 and each created if absent.
type chain struct {
	store store.Store
	// task is escaped for use in keys.
	task string
}

func newChain(s store.Store, task string) chain { return chain{s, url.PathEscape(task)} }

func (c chain) dir() string { return commitsDir + c.task + "/" }

func (c chain) key(n int64, suffix string) string {
	return fmt.Sprintf("%s%016d%s", c.dir(), n, suffix)
}

func (c chain) fileSuffix() string { return "." + c.task + ".jsonl" }

// listing holds the numbers of a chain's objects, in order.
type listing struct{ commits, stops []int64 }

// end returns the number of the last commit, or 0.
func (l listing) end() int64 {
	if len(l.commits) == 0 {
		return 0
	}
	return l.commits[len(l.commits)-1]
}

func (c chain) list(ctx context.Context) (listing, error) {
	keys, err := c.store.List(ctx, c.dir())
	numbers := func(suffix string) (found []int64) {
		for _, key := range keys {
			n, err := strconv.ParseInt(strings.TrimSuffix(strings.TrimPrefix(key, c.dir()), suffix), 10, 64)
			if err == nil && key == c.key(n, suffix) {
				found = append(found, n)
			}
		}
		return found
	}
	return listing{numbers(commitSuffix), numbers(stopSuffix)}, err
}

// last returns the commit that ended the chain at some moment of the call, and its number.
func (c chain) last(ctx context.Context) (commit, int64, error) {
	before, err := c.list(ctx)
	n := before.end()
	if err != nil || n == 0 {
		return commit{Mark: sink.NoMark}, 0, err
	}
	key := c.key(n, commitSuffix)
	data, err := store.Read(ctx, c.store, key)
	if errors.Is(err, store.ErrNotFound) {
		err = errOvertaken
	}
	if err != nil {
		return commit{}, 0, err
	}
	after, err := c.list(ctx)
	if err != nil {
		return commit{}, 0, err
	}
	if after.end() >= n+keep {
		return commit{}, 0, errOvertaken
	}
	last, err := decodeCommit(data)
	if err != nil {
		return commit{}, 0, fault.Errorf(fault.SinkIncompatible, "the commit %s cannot be read: %w", key, err)
	}
	return last, n, nil
}

// extend makes next commit n and publishes its files. Those of commit n-1 must have been published.
func (c chain) extend(ctx context.Context, n int64, next commit) error {
	data, err := next.encode()
	if err != nil {
		return err
	}
	if err = c.store.Create(ctx, c.key(n, commitSuffix), data); errors.Is(err, store.ErrExists) {
		return errOvertaken
	} else if err != nil {
		return err
	}
	now, err := c.list(ctx)
	if err != nil {
		return err
	}
	// Either the commit is an impostor, or the claim that follows it has published it.
	if now.end() != n {
		return errOvertaken
	}
	if err := c.publish(ctx, n, next); err != nil {
		return err
	}
	if slices.Contains(now.stops, next.Session) {
		return errOvertaken
	}
	return c.clean(ctx, now, next.Session)
}

// publish creates the files of commit n. Anyone may repeat it, since their names and content are fixed.
func (c chain) publish(ctx context.Context, n int64, from commit) error {
	for _, f := range from.Files {
		err := c.store.Create(ctx, fmt.Sprintf("%s/%016d%s", f.Output, n, c.fileSuffix()), f.content)
		if err != nil && !errors.Is(err, store.ErrExists) {
			return err
		}
	}
	return nil
}

// clean deletes old commits, and the stop objects of earlier sessions.
func (c chain) clean(ctx context.Context, now listing, session int64) error {
	deleteThrough := func(numbers []int64, limit int64, suffix string) error {
		for _, n := range numbers {
			if n > limit {
				break
			}
			if err := c.store.Delete(ctx, c.key(n, suffix)); err != nil {
				return err
			}
		}
		return nil
	}
	if err := deleteThrough(now.commits, now.end()-keep, commitSuffix); err != nil {
		return err
	}
	return deleteThrough(now.stops, session-1, stopSuffix)
}

// checkUnused refuses to begin a chain among the files of a lost one, whose names it would take for its own.
func (c chain) checkUnused(ctx context.Context, outputs []sink.Output) error {
	for _, output := range outputs {
		keys, err := c.store.List(ctx, output.Name+"/")
		if err != nil {
			return err
		}
		i := slices.IndexFunc(keys, func(key string) bool { return strings.HasSuffix(key, c.fileSuffix()) })
		if i < 0 {
			continue
		}
		now, err := c.list(ctx)
		if err != nil {
			return err
		}
		if now.end() > 0 {
			return errOvertaken
		}
		return fault.Errorf(fault.SinkIncompatible, "%s exists but %s is empty, so it is unknown which rows were written; "+
			"restore the commits, move the files away, or give the sink a new URL", keys[i], c.dir())
	}
	return nil
}
