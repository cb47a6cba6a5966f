package pgsink

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/sink"
)

// creationLock is the advisory lock under which tables are created: "tidemark" in ASCII.
const creationLock = 0x746964656d61726b

// layoutOn settles the schema, which by default depends on the connection.
func (s *Sink) layoutOn(ctx context.Context, c conn) (layout, error) {
	if encoding := c.pg.PgConn().ParameterStatus("server_encoding"); encoding != "UTF8" {
		return layout{}, fault.Errorf(fault.SinkIncompatible, "the database has the encoding %s, which cannot hold all text; use one with UTF8", encoding)
	}
	schema, err := value[string](ctx, c, "SELECT coalesce(nullif($1, ''), current_schema()::text, '')", s.spec.Schema)
	if err == nil && schema == "" {
		err = fault.Errorf(fault.InvalidSpec, "the role may use no schema of its search path; set postgres.schema")
	}
	return newLayout(schema, s.spec, s.outputs), err
}

// exists reads the catalog as a table, which unlike to_regclass sees what was committed while waiting for a lock.
func exists(ctx context.Context, c conn, schema, name string) (bool, error) {
	return value[bool](ctx, c, `SELECT EXISTS (
  SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE n.nspname = $1 AND c.relname = $2)`, schema, name)
}

// prepare creates what is missing and checks the rest. It needs no right to create if nothing is missing.
func (l layout) prepare(ctx context.Context, c conn) error {
	err := create(ctx, c, "CREATE SCHEMA "+quote(l.schema), "schema "+quote(l.schema), func() (bool, error) {
		return value[bool](ctx, c, "SELECT EXISTS (SELECT FROM pg_namespace WHERE nspname = $1)", l.schema)
	})
	if err != nil {
		return err
	}
	for _, t := range l.allTables() {
		if err := t.prepare(ctx, c); err != nil {
			return err
		}
	}
	for _, t := range l.rowTables() {
		if err := t.rehearse(ctx, c); err != nil {
			return err
		}
	}
	return nil
}

func (t table) prepare(ctx context.Context, c conn) error {
	if err := create(ctx, c, t.createSQL(), "table "+t.String(), func() (bool, error) { return exists(ctx, c, t.schema, t.name) }); err != nil {
		return err
	}
	if err := t.checkColumns(ctx, c); err != nil || t.policy != keepAll {
		return err
	}
	return create(ctx, c, t.createViewSQL(), "view "+t.view(), func() (bool, error) { return exists(ctx, c, t.schema, t.viewName()) })
}

// create takes a lock because concurrent CREATE statements collide even with IF NOT EXISTS.
func create(ctx context.Context, c conn, sql, what string, present func() (bool, error)) error {
	if ok, err := present(); ok || err != nil {
		return err
	}
	if err := c.exec(ctx, "SELECT pg_advisory_xact_lock($1)", int64(creationLock)); err != nil {
		return err
	}
	if ok, err := present(); ok || err != nil {
		return err
	}
	if err := c.exec(ctx, sql); err != nil {
		return fmt.Errorf("create %s: %w", what, err)
	}
	return nil
}

type storedColumn struct {
	Name, Type          string
	NotNull, HasDefault bool
}

// checkColumns refuses a table that would round, cut or reject some row.
func (t table) checkColumns(ctx context.Context, c conn) error {
	stored, err := query(ctx, c, pgx.RowToStructByPos[storedColumn], `
SELECT attname::text, format_type(atttypid, atttypmod), attnotnull, atthasdef OR attidentity <> ''
FROM pg_attribute WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped ORDER BY attnum`, t.String())
	if err != nil {
		return err
	}
	unfit := func(column, format string, args ...any) error {
		return fault.Errorf(fault.SinkIncompatible, "column %s of table %s %s, or name another table", quote(column), t, fmt.Sprintf(format, args...))
	}
	for _, column := range t.output.Columns {
		i := slices.IndexFunc(stored, func(s storedColumn) bool { return s.Name == column.Name })
		want := sqlTypes[column.Type]
		if i < 0 {
			return unfit(column.Name, "is missing; add it with the type %s", want)
		}
		if got := stored[i].Type; got != want && (column.Type != sink.Text || got != "character varying") {
			return unfit(column.Name, "has the type %s; change it to %s", got, want)
		}
		// Results and marks have all their columns; side outputs have only what is known of a record.
		if stored[i].NotNull && !t.output.Revised && t.name != marksTable && !slices.Contains(t.output.Key, column.Name) {
			return unfit(column.Name, "is NOT NULL, but a row may leave it out; drop the constraint")
		}
		stored = slices.Delete(stored, i, i+1)
	}
	for _, extra := range stored {
		if extra.NotNull && !extra.HasDefault {
			return unfit(extra.Name, "is NOT NULL, but the sink does not write it; give it a default")
		}
	}
	return nil
}

// rehearse writes no rows, so that a missing key or privilege shows before the first row does.
func (t table) rehearse(ctx context.Context, c conn) error {
	_, err := t.insert(ctx, c, newBatch(t.output))
	return t.explainKey(err)
}

// explainKey names the key that an ON CONFLICT clause did not find.
func (t table) explainKey(err error) error {
	if sqlState(err) == noMatchingConstraint {
		return fault.Errorf(fault.SinkIncompatible, "table %s has no primary key or unique index on exactly (%s); add one, or name another table",
			t, list("", t.primaryKey()))
	}
	return err
}
