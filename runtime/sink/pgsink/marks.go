package pgsink

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/sink"
)

const (
	marksTable    = "tidemark_marks"
	formatVersion = 1
	// catchUpTimeout bounds the one statement whose work grows with the size of a table.
	catchUpTimeout = 5 * time.Minute
)

// marksOutput is keyed as the rows are, without the identity: pipelines of one name in different
// namespaces would overwrite each other's rows, so they must fence each other.
var marksOutput = sink.Output{
	Key: []string{"table_name", "pipeline", "task"},
	Columns: []sink.Column{
		{Name: "table_name", Type: sink.Text},
		{Name: "pipeline", Type: sink.Text},
		{Name: "task", Type: sink.Text},
		{Name: "format", Type: sink.Integer},
		{Name: "identity", Type: sink.Text},
		{Name: "session", Type: sink.Integer},
		{Name: "generation", Type: sink.Integer},
		{Name: "epoch", Type: sink.Integer},
		{Name: "input_offset", Type: sink.Integer},
		{Name: "closed_through", Type: sink.Integer},
		{Name: "serving_table", Type: sink.Text},
	},
}

// storedMark is a row of the marks table.
type storedMark struct {
	sink.Mark
	format   int64
	identity string
	// session counts the claims. Only the latest may write.
	session int64
	// servingTable is the table that has been kept up to date with the changelog.
	servingTable string
}

// claimedBy also keeps two pipelines from sharing a generation, in which each would trust the other's offset.
func (m storedMark) claimedBy(identity string, owner sink.Owner) (sink.Mark, error) {
	if m.session > 0 && m.identity != identity && owner.Generation <= m.Generation {
		return m.Mark, fault.Errorf(fault.StateInUse, "%s writes rows with the same pipeline name to this table; "+
			"give one of the two another table: %w", m.identity, fault.ErrFenced)
	}
	return m.ClaimedBy(owner)
}

// markRow is the place of one task's mark.
type markRow struct {
	conn
	layout
	pipeline, task string
}

const whereMark = "table_name = $1 AND pipeline = $2 AND task = $3"

func (r markRow) args(more ...any) []any {
	return append([]any{r.tables[0].name, r.pipeline, r.task}, more...)
}

// read appends locking to its query.
func (r markRow) read(ctx context.Context, locking string) (storedMark, error) {
	found, err := query(ctx, r.conn, func(row pgx.CollectableRow) (m storedMark, err error) {
		err = row.Scan(&m.format, &m.identity, &m.session, &m.Generation, &m.Epoch, &m.Offset, &m.ClosedThrough, &m.servingTable)
		return m, err
	}, fmt.Sprintf(`SELECT format, identity, session, generation, epoch, input_offset, closed_through, serving_table
FROM %s WHERE %s %s`, r.marks, whereMark, locking), r.args()...)
	if err != nil || len(found) == 0 {
		return storedMark{Mark: sink.NoMark}, err
	}
	if found[0].format != formatVersion {
		return storedMark{}, fault.Errorf(fault.SinkIncompatible, "the mark in %s has format %d and this release reads format %d; run the release that wrote it",
			r.marks, found[0].format, formatVersion)
	}
	return found[0], nil
}

// claim begins a new session. It waits for the lock that every write holds from its first statement to its commit.
func (r markRow) claim(ctx context.Context, identity string, owner sink.Owner) (storedMark, error) {
	err := r.exec(ctx, fmt.Sprintf("INSERT INTO %s (%s) VALUES ($1, $2, $3, $4, '', 0, 0, 0, 0, $5, '') ON CONFLICT (%s) DO NOTHING",
		r.marks, list("", r.marks.columnNames()), list("", marksOutput.Key)), r.args(formatVersion, sink.NoMark.ClosedThrough)...)
	if err != nil {
		return storedMark{}, r.marks.explainKey(err)
	}
	old, err := r.read(ctx, "FOR UPDATE")
	if err != nil {
		return old, err
	}
	next := storedMark{session: old.session + 1}
	if next.Mark, err = old.claimedBy(identity, owner); err != nil {
		return old, err
	}
	if results := r.tables[0]; results.serving != nil {
		next.servingTable = results.serving.name
		if err := r.catchUp(ctx, results, old.servingTable); err != nil {
			return old, err
		}
	}
	return next, r.exec(ctx, fmt.Sprintf(`UPDATE %s
SET identity = $4, session = $5, generation = $6, epoch = $7, input_offset = $8, serving_table = $9 WHERE %s`, r.marks, whereMark),
		r.args(identity, next.session, next.Generation, next.Epoch, next.Offset, next.servingTable)...)
}

// catchUp fills a serving table that the last session did not keep, or that has been emptied since.
func (r markRow) catchUp(ctx context.Context, changelog table, kept string) error {
	filled, err := value[bool](ctx, r.conn, fmt.Sprintf("SELECT EXISTS (SELECT FROM %s WHERE pipeline = $1)", changelog.serving), r.pipeline)
	if err != nil || filled && kept == changelog.serving.name {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()
	if _, err := r.pg.Exec(ctx, changelog.catchUpSQL(), r.pipeline); err != nil {
		return fmt.Errorf("fill %s from %s: %w", changelog.serving, changelog.view(), err)
	}
	return nil
}

// evict ends the sink transaction that holds the mark's lock, unless the owner is out of date. The server's idle
// timeout misses a writer that froze within a statement.
func (r markRow) evict(ctx context.Context, identity string, owner sink.Owner) error {
	if ok, err := exists(ctx, r.conn, r.schema, marksTable); !ok {
		return err
	}
	current, err := r.read(ctx, "")
	if err != nil {
		return err
	}
	if _, err := current.claimedBy(identity, owner); err != nil {
		return err
	}
	return r.exec(ctx, fmt.Sprintf(`SELECT pg_terminate_backend(pid) FROM pg_stat_activity
WHERE application_name = $4 AND backend_xid = (SELECT xmax FROM %s WHERE %s)`, r.marks, whereMark), r.args(applicationName)...)
}

// advance stores the mark and locks it, if the session is still the latest.
func (r markRow) advance(ctx context.Context, identity string, session int64, mark sink.Mark) error {
	updated, err := query(ctx, r.conn, pgx.RowTo[bool], fmt.Sprintf(`UPDATE %s SET input_offset = $8, closed_through = $9
WHERE %s AND identity = $4 AND session = $5 AND generation = $6 AND epoch = $7 RETURNING true`, r.marks, whereMark),
		r.args(identity, session, mark.Generation, mark.Epoch, mark.Offset, mark.ClosedThrough)...)
	if err != nil || len(updated) > 0 {
		return err
	}
	current, err := r.read(ctx, "")
	if err != nil {
		return err
	}
	if _, err := current.claimedBy(identity, mark.Owner); err != nil {
		return err
	}
	return errors.New("a later claim has ended the session")
}
