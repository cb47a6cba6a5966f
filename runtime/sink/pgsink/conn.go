package pgsink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"tidemark.dev/tidemark/runtime/fault"
)

const (
	// answerTimeout bounds connecting and each statement.
	answerTimeout = 20 * time.Second
	// hostTimeout leaves time to try the next of several hosts.
	hostTimeout = 8 * time.Second
	// applicationName marks the transactions that a claim may end.
	applicationName = "tidemark"
)

// The SQLSTATE codes that are told apart.
const (
	lockNotAvailable      = "55P03"
	insufficientPrivilege = "42501"
	noMatchingConstraint  = "42P10"
	undefinedTable        = "42P01"
	unknownDatabase       = "3D000"
)

// beginSQL makes its settings for one transaction, so that they also hold behind a connection pooler.
// The server rolls back a writer that freezes between statements. A plan that was made for an empty
// table must not be kept for a full one.
const beginSQL = `BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL application_name = '` + applicationName + `';
SET LOCAL idle_in_transaction_session_timeout = '5s';
SET LOCAL lock_timeout = '2s';
SET LOCAL plan_cache_mode = force_custom_plan;
SET LOCAL jit = off;
SELECT set_config('synchronous_commit', 'on', true) WHERE current_setting('synchronous_commit') <> 'remote_apply'`

// conn is a connection on which every call has a deadline.
type conn struct{ pg *pgx.Conn }

// connect reads the Secret each time, and so follows a rotation.
func (s *Sink) connect(ctx context.Context) (conn, error) {
	text, err := s.secrets.Read(s.spec.Connection)
	if err != nil {
		return conn{}, err
	}
	// The parser's errors quote the string. An empty one would mean the local socket.
	config, err := pgx.ParseConfig(text)
	if err != nil || strings.TrimSpace(text) == "" {
		return conn{}, fault.Errorf(fault.InvalidSpec, "key %q of Secret %q is not a usable connection string; "+
			"write postgres://USER:PASSWORD@HOST/DATABASE with special characters percent-encoded, and check that any files it names exist",
			s.spec.Connection.Key, s.spec.Connection.Name)
	}
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, hostTimeout)
	config.RuntimeParams["client_encoding"] = "UTF8"
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	pg, err := pgx.ConnectConfig(ctx, config)
	if failure, ok := errors.AsType[*pgconn.ConnectError](err); ok {
		err = failure.Unwrap()
	}
	if err != nil {
		return conn{}, fmt.Errorf("connect with key %q of Secret %q: %w", s.spec.Connection.Key, s.spec.Connection.Name, err)
	}
	return conn{pg}, nil
}

func (c conn) close() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	// The socket is closed in any case, and the server rolls back what was open.
	_ = c.pg.Close(ctx)
}

func (c conn) exec(ctx context.Context, sql string, args ...any) error {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	_, err := c.pg.Exec(ctx, sql, args...)
	return err
}

// query returns a statement's rows, each made by scan.
func query[T any](ctx context.Context, c conn, scan pgx.RowToFunc[T], sql string, args ...any) ([]T, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	rows, err := c.pg.Query(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, scan)
}

// value returns the result of a statement that always gives one row of one column.
func value[T any](ctx context.Context, c conn, sql string, args ...any) (result T, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	err = c.pg.QueryRow(ctx, sql, args...).Scan(&result)
	return result, err
}

func (c conn) transact(ctx context.Context, work func() error) error {
	if err := c.exec(ctx, beginSQL); err != nil {
		return err
	}
	if err := work(); err != nil {
		if c.exec(ctx, "ROLLBACK") != nil {
			c.close()
		}
		return err
	}
	return c.exec(ctx, "COMMIT")
}

func sqlState(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

// classify marks the server's errors that only a person can resolve.
func classify(err error) error {
	code := sqlState(err)
	if code == "" || fault.ReasonOf(err) != "" {
		return err
	}
	switch class := code[:min(2, len(code))]; {
	case class == "28":
		return fault.Errorf(fault.AccessDenied, "%w; correct the connection Secret or the server's pg_hba.conf", err)
	case code == insufficientPrivilege:
		return fault.Errorf(fault.AccessDenied, "%w; grant the role what it lacks", err)
	case code == unknownDatabase:
		return fault.Errorf(fault.InvalidSpec, "%w; create the database or correct the connection Secret", err)
	case code == undefinedTable:
		// The next claim creates it.
		return err
	case class == "22", class == "23", class == "42", class == "54":
		return fault.Errorf(fault.SinkIncompatible, "%w; remove the constraint, index or change that keeps the table from taking the rows", err)
	default:
		return err
	}
}
