// Package objectsink writes rows to an object store as JSON Lines files, each row exactly once.
//
// A write takes effect by creating the next commit of its task's chain, which holds the mark and the rows.
// The files follow from the commit, so if the writer dies the next claim creates them.
package objectsink

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/store"
)

// Sink is a sink.Sink in an object store.
type Sink struct {
	store   store.Store
	name    string
	outputs []sink.Output
}

// New returns the sink that has all of s to itself. The name is what String returns.
func New(s store.Store, name string, outputs []sink.Output) *Sink {
	return &Sink{store: s, name: name, outputs: outputs}
}

func (s *Sink) String() string { return s.name }

// Peek implements sink.Sink.
func (s *Sink) Peek(ctx context.Context, task string) (sink.Mark, error) {
	var last commit
	err := untilSettled(func() (err error) {
		last, _, err = newChain(s.store, task).last(ctx)
		return err
	})
	if err != nil {
		return sink.NoMark, fmt.Errorf("read the mark: %w", err)
	}
	return last.Mark, nil
}

// Claim implements sink.Sink. It refuses a store in which the chain could fork.
func (s *Sink) Claim(ctx context.Context, task string, owner sink.Owner) (sink.Session, sink.Mark, error) {
	if err := store.Probe(ctx, s.store); err != nil {
		return nil, sink.NoMark, fmt.Errorf("claim: %w", err)
	}
	session := &session{sink: s, chain: newChain(s.store, task)}
	var mark sink.Mark
	err := untilSettled(func() (err error) {
		mark, err = session.begin(ctx, owner)
		return err
	})
	if err != nil {
		return nil, sink.NoMark, fmt.Errorf("claim: %w", err)
	}
	return session, mark, nil
}

func untilSettled(try func() error) (err error) {
	const attempts = 50
	for range attempts {
		if err = try(); !errors.Is(err, errOvertaken) {
			break
		}
	}
	return err
}

type session struct {
	sink  *Sink
	chain chain
	// first and last are the numbers of the session's commits.
	first, last int64
}

// begin finishes the last commit and takes the slot in which its writer would go on.
func (s *session) begin(ctx context.Context, owner sink.Owner) (sink.Mark, error) {
	previous, n, err := s.chain.last(ctx)
	if err != nil {
		return sink.NoMark, err
	}
	mark, err := previous.Mark.ClaimedBy(owner)
	if err != nil {
		return mark, err
	}
	if n == 0 {
		err = s.chain.checkUnused(ctx, s.sink.outputs)
	} else {
		err = s.chain.publish(ctx, n, previous)
	}
	if err != nil {
		return mark, err
	}
	s.first, s.last = n+1, n+1
	err = s.chain.extend(ctx, s.first, commit{Session: s.first, Mark: mark})
	if errors.Is(err, errOvertaken) {
		if err := s.chain.store.Put(ctx, s.chain.key(previous.Session, stopSuffix), bytes.NewReader(nil)); err != nil {
			return mark, err
		}
	}
	return mark, err
}

func (s *session) Write(ctx context.Context, rows []sink.Row, mark sink.Mark) (int, error) {
	err := s.chain.extend(ctx, s.last+1, commit{Session: s.first, Mark: mark, Files: filesOf(s.sink.outputs, rows)})
	if errors.Is(err, errOvertaken) {
		// The caller's next claim would find out the same, so a failure to look does no harm.
		if last, _, unread := s.chain.last(ctx); unread == nil {
			if _, fenced := last.Mark.ClaimedBy(mark.Owner); fenced != nil {
				err = fenced
			}
		}
	}
	if err != nil {
		return 0, fmt.Errorf("write: %w", err)
	}
	s.last++
	return 0, nil
}

func (s *session) Close() {}
