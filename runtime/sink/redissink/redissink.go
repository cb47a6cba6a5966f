// Package redissink keeps a pipeline's newest list in a Redis sorted set, and its side outputs in streams.
// Each write is one script, so a reader sees all of it or none. docs/trending.md describes the keys.
package redissink

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"strconv"

	"github.com/redis/go-redis/v9"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/secret"
	"tidemark.dev/tidemark/runtime/sink"
)

const marksVersion = "1"

var (
	//go:embed claim.lua
	claimScript string
	//go:embed write.lua
	writeScript string
)

// Sink is a sink.Volatile. The rows of its first output have window_start, window_end and top.
type Sink struct {
	spec     v1alpha1.RedisSink
	secrets  secret.Dir
	identity string
	// keys are the marks, each list's set and window, and then the streams, as the scripts take them.
	keys []string
}

// New returns the sink of the pipeline with an identity.
func New(spec v1alpha1.RedisSink, secrets secret.Dir, identity string, outputs []sink.Output) *Sink {
	s := &Sink{spec: spec, secrets: secrets, identity: identity}
	for _, suffix := range []string{":marks", "", ":window", ":final", ":final:window"} {
		s.keys = append(s.keys, spec.Key+suffix)
	}
	for _, side := range outputs[1:] {
		s.keys = append(s.keys, spec.Key+":"+side.Name)
	}
	return s
}

func (s *Sink) String() string { return fmt.Sprintf("Redis key %q", s.spec.Key) }

// MayForget implements sink.Volatile.
func (s *Sink) MayForget() {}

// Peek implements sink.Sink.
func (s *Sink) Peek(ctx context.Context, task string) (sink.Mark, error) {
	client, err := s.connect()
	if err != nil {
		return sink.NoMark, err
	}
	defer func() { _ = client.Close() }()
	return s.readMark(client.Eval(ctx, claimScript, s.keys[:1], marksVersion, s.identity, task))
}

// Claim implements sink.Sink.
func (s *Sink) Claim(ctx context.Context, task string, owner sink.Owner) (sink.Session, sink.Mark, error) {
	client, err := s.connect()
	if err != nil {
		return nil, sink.NoMark, err
	}
	claimed := &session{Sink: s, client: client, task: task, token: rand.Text()}
	mark, err := s.readMark(client.Eval(ctx, claimScript, s.keys[:1], marksVersion, s.identity, task, claimed.token, owner.Generation, owner.Epoch))
	if err == nil {
		mark, err = mark.ClaimedBy(owner)
	}
	if err != nil {
		claimed.Close()
		return nil, mark, err
	}
	return claimed, mark, nil
}

// readMark reads the answer of claimScript.
func (s *Sink) readMark(answer *redis.Cmd) (sink.Mark, error) {
	mark := sink.NoMark
	fields, err := answer.Slice()
	switch {
	case err != nil:
		return mark, explain(err)
	case fields[0] == nil:
		return mark, nil
	case fields[0] != marksVersion:
		return mark, fault.Errorf(fault.SinkIncompatible, "%s has format %v, but this release knows %s: run the release that wrote it", s.keys[0], fields[0], marksVersion)
	case fields[1] != s.identity:
		return mark, fault.Errorf(fault.SinkIncompatible, "it belongs to the pipeline %v: choose another key, or stop that pipeline and delete %s", fields[1], s.keys[0])
	}
	for i, number := range []*int64{&mark.Generation, &mark.Epoch, &mark.Offset, &mark.ClosedThrough} {
		if text, ok := fields[2+i].(string); ok {
			if *number, err = strconv.ParseInt(text, 10, 64); err != nil {
				return mark, fault.Errorf(fault.SinkIncompatible, "%s has been edited (%w): delete it", s.keys[0], err)
			}
		}
	}
	return mark, nil
}

type session struct {
	*Sink
	client      *redis.Client
	task, token string
}

var errEnded = errors.New("the session has ended: another has claimed the sink, or Redis has lost its data")

// Write implements sink.Session. No reader could see the lists between the rows' newest, so it sends only those.
func (s *session) Write(ctx context.Context, rows []sink.Row, mark sink.Mark) (int, error) {
	var current, final *list
	var sides []any
	for _, row := range rows {
		if row.Output > 0 {
			sides = append(sides, row.Output-1, row.Value)
			continue
		}
		l, err := readList(row.Value)
		if err != nil {
			return 0, err
		}
		if current = newer(current, l); l.State == "FINAL" {
			final = newer(final, l)
		}
	}
	arguments := append([]any{s.task, s.token, mark.Offset, mark.ClosedThrough, s.spec.MaxSideRows, current, final}, sides...)
	rejected, err := s.client.Eval(ctx, writeScript, s.keys, arguments...).Int()
	if rejected < 0 {
		return 0, errEnded
	}
	return rejected, explain(err)
}

// Close implements sink.Session.
func (s *session) Close() { _ = s.client.Close() } // Every write has been answered or given up.
