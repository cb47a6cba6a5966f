package world

import (
	"context"
	"errors"
	"fmt"

	"tidemark.dev/tidemark/runtime/sink"
)

// Sink is a destination with one mark. Like a Kafka topic it takes every row, and any claim, even one that is
// refused, ends the session before.
type Sink struct {
	// OnRow is told of each row that takes effect.
	OnRow func(owner sink.Owner, row sink.Row)

	mark     *sink.Mark
	sessions int
}

func (s *Sink) peek() sink.Mark {
	if s.mark == nil {
		return sink.NoMark
	}
	return *s.mark
}

type sinkClient struct {
	*Link
	*Sink
	service Service
}

// Sink returns a client of a sink.
func (l *Link) Sink(i int) sink.Sink { return sinkClient{l, &l.world.Sinks[i], FirstSink + Service(i)} }

func (c sinkClient) String() string { return fmt.Sprint("sink-", int(c.service-FirstSink)) }

func (c sinkClient) Peek(ctx context.Context, _ string) (mark sink.Mark, err error) {
	err = c.read(ctx, c.service, func() error { mark = c.peek(); return nil })
	return mark, err
}

func (c sinkClient) Claim(ctx context.Context, _ string, owner sink.Owner) (sink.Session, sink.Mark, error) {
	s, mark := &session{sinkClient: c}, sink.Mark{}
	err := c.write(ctx, c.service, fmt.Sprintf("claim %s for %v", c, owner), false, func() (err error) {
		c.sessions++
		if mark, err = c.peek().ClaimedBy(owner); err == nil {
			s.number, c.mark = c.sessions, new(mark)
		}
		return err
	})
	if err != nil {
		return nil, sink.Mark{}, err
	}
	return s, mark, nil
}

type session struct {
	sinkClient
	number int
}

func (s *session) Write(ctx context.Context, rows []sink.Row, mark sink.Mark) (int, error) {
	what := "write"
	if s.world.Trace != nil {
		what = fmt.Sprintf("write to %s with mark %v", s, mark)
	}
	return 0, s.write(ctx, s.service, what, false, func() error {
		if s.number != s.sessions {
			return errors.New("the session has been ended by a later claim")
		}
		s.mark = &mark
		for _, row := range rows {
			s.OnRow(mark.Owner, row)
		}
		return nil
	})
}

func (s *session) Close() {}
