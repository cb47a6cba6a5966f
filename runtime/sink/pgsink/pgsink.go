// Package pgsink writes rows to PostgreSQL tables, in one transaction with their mark.
package pgsink

import (
	"context"
	"fmt"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/secret"
	"tidemark.dev/tidemark/runtime/sink"
)

// Sink is a sink.Sink in a PostgreSQL database.
type Sink struct {
	spec               v1alpha1.PostgresSink
	secrets            secret.Dir
	pipeline, identity string
	outputs            []sink.Output
}

// New returns the sink of the pipeline whose rows have the given name in their pipeline column.
// The identity tells it from pipelines of the same name elsewhere.
func New(spec v1alpha1.PostgresSink, secrets secret.Dir, pipeline, identity string, outputs []sink.Output) *Sink {
	return &Sink{spec: spec, secrets: secrets, pipeline: pipeline, identity: identity, outputs: outputs}
}

func (s *Sink) String() string {
	name := tableName(s.spec)
	if s.spec.Schema != "" {
		name = s.spec.Schema + "." + name
	}
	return "PostgreSQL table " + name
}

// open connects. The caller closes the row's connection.
func (s *Sink) open(ctx context.Context, task string) (markRow, error) {
	if err := checkSpec(s.spec, s.outputs); err != nil {
		return markRow{}, err
	}
	c, err := s.connect(ctx)
	if err != nil {
		return markRow{}, err
	}
	l, err := s.layoutOn(ctx, c)
	if err != nil {
		c.close()
		return markRow{}, err
	}
	return markRow{conn: c, layout: l, pipeline: s.pipeline, task: task}, nil
}

// failed leaves the sink's name to those who claim and write, which add it for every kind of sink.
func failed(step string, err error) error {
	return fmt.Errorf("%s: %w", step, classify(err))
}

// Peek implements sink.Sink.
func (s *Sink) Peek(ctx context.Context, task string) (sink.Mark, error) {
	mark, err := s.peek(ctx, task)
	if err != nil {
		return sink.NoMark, failed("read the mark", err)
	}
	return mark, nil
}

func (s *Sink) peek(ctx context.Context, task string) (sink.Mark, error) {
	row, err := s.open(ctx, task)
	if err != nil {
		return sink.NoMark, err
	}
	defer row.close()
	if ok, err := exists(ctx, row.conn, row.schema, marksTable); !ok {
		return sink.NoMark, err
	}
	stored, err := row.read(ctx, "")
	return stored.Mark, err
}

// Claim implements sink.Sink.
func (s *Sink) Claim(ctx context.Context, task string, owner sink.Owner) (sink.Session, sink.Mark, error) {
	row, err := s.open(ctx, task)
	if err != nil {
		return nil, sink.NoMark, failed("claim", err)
	}
	claimed, err := s.claim(ctx, row, owner)
	if err != nil {
		row.close()
		return nil, sink.NoMark, failed("claim", err)
	}
	return &session{sink: s, row: row, number: claimed.session}, claimed.Mark, nil
}

func (s *Sink) claim(ctx context.Context, row markRow, owner sink.Owner) (claimed storedMark, err error) {
	// Enough lock timeouts to outlast the idle timeout of a writer that this role may not end.
	const attempts = 5
	for range attempts {
		err = row.transact(ctx, func() (err error) {
			if err := row.prepare(ctx, row.conn); err != nil {
				return err
			}
			claimed, err = row.claim(ctx, s.identity, owner)
			return err
		})
		if sqlState(err) != lockNotAvailable {
			return claimed, err
		}
		refusal := row.transact(ctx, func() error { return row.evict(ctx, s.identity, owner) })
		if code := sqlState(refusal); refusal != nil && code != insufficientPrivilege && code != lockNotAvailable {
			return claimed, refusal
		}
	}
	return claimed, fmt.Errorf("another transaction keeps the sink's tables locked; see pg_stat_activity: %w", err)
}

type session struct {
	sink   *Sink
	row    markRow
	number int64
}

func (s *session) Write(ctx context.Context, rows []sink.Row, mark sink.Mark) (rejected int, err error) {
	err = s.row.transact(ctx, func() error {
		if err := s.row.advance(ctx, s.sink.identity, s.number, mark); err != nil {
			return err
		}
		for output, t := range s.row.tables {
			for batch, err := range batches(t.output, output, rows) {
				if err != nil {
					return err
				}
				refused, err := t.write(ctx, s.row.conn, batch)
				if err != nil {
					return err
				}
				rejected += refused
			}
		}
		return nil
	})
	if err != nil {
		return 0, failed("write", err)
	}
	return rejected, nil
}

func (s *session) Close() { s.row.close() }

// write returns how many revisions it rejected. A repeated row of a side output is not one.
func (t table) write(ctx context.Context, c conn, b *batch) (rejected int, err error) {
	accepted, err := t.insert(ctx, c, b)
	if err == nil && t.serving != nil {
		_, err = t.serving.insert(ctx, c, b)
	}
	if !t.output.Revised {
		return 0, err
	}
	return b.rows - accepted, err
}

func (t table) insert(ctx context.Context, c conn, b *batch) (accepted int, err error) {
	if accepted, err = value[int](ctx, c, t.writeSQL(), b.arrays()...); err != nil {
		return 0, fmt.Errorf("insert into %s: %w", t, err)
	}
	return accepted, nil
}
