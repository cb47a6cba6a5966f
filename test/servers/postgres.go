package servers

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"
)

// The superuser of every Postgres.
const (
	PostgresUser     = "tidemark"
	PostgresPassword = "postgres-test-password"
)

// PostgresOptions configures a Postgres.
type PostgresOptions struct {
	// Host is the address to listen on. Default: 127.0.0.1.
	Host string
}

// Postgres is a PostgreSQL server. It does not fsync, so its data survives Kill
// but not a crash of the machine.
type Postgres struct {
	*Process
	// Addr is host:port.
	Addr string

	dir       string
	databases atomic.Int64
}

// NewPostgres starts a server and ends it with the test.
func NewPostgres(t testing.TB, o PostgresOptions) *Postgres {
	t.Helper()
	p, err := StartPostgres(o)
	if err != nil {
		t.Fatal(err)
	}
	cleanUp(t, p.Close, p.Process)
	return p
}

// StartPostgres starts a server and waits until it accepts connections.
func StartPostgres(o PostgresOptions) (_ *Postgres, err error) {
	bin, err := Installed("postgres", "bin")
	if err != nil {
		return nil, err
	}
	// The link may be in a home directory that the server's user cannot enter.
	if bin, err = filepath.EvalSymlinks(bin); err != nil {
		return nil, err
	}
	p := &Postgres{}
	if p.Addr, err = FreeAddr(o.Host); err != nil {
		return nil, err
	}
	host, port, err := net.SplitHostPort(p.Addr)
	if err != nil {
		return nil, err
	}
	if p.dir, err = os.MkdirTemp("", "tidemark-postgres-"); err != nil {
		return nil, err
	}
	defer closeOnError(&err, func() error { return os.RemoveAll(p.dir) })

	var user *syscall.Credential
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root.
		const nobody = 65534
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
		if err := os.Chown(p.dir, nobody, nobody); err != nil {
			return nil, err
		}
	}
	for name, text := range map[string]string{"password": PostgresPassword, "hba.conf": "host all all all scram-sha-256\n"} {
		if err := os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o644); err != nil {
			return nil, err
		}
	}
	err = runToEnd(Command{
		Name: "initdb", Path: filepath.Join(bin, "initdb"), Dir: p.dir, User: user,
		Args: []string{"-D", "data", "-U", PostgresUser, "--pwfile=password", "--auth=scram-sha-256", "--no-sync", "--no-locale", "-E", "UTF8"},
	})
	if err != nil {
		return nil, err
	}
	p.Process, err = StartProcess(Command{
		Name: "PostgreSQL", Path: filepath.Join(bin, "postgres"), Dir: p.dir, User: user,
		Args: []string{
			"-D", "data", "-h", host, "-p", port, "--unix_socket_directories=", "--hba_file=" + filepath.Join(p.dir, "hba.conf"),
			"--fsync=off", "--shared_buffers=32MB", "--dynamic_shared_memory_type=mmap",
		},
		Ready: func(ctx context.Context) error { return p.exec(ctx, "SELECT 1") },
	})
	if err != nil {
		return nil, err
	}
	return p, nil
}

// URL returns the connection string of a database.
func (p *Postgres) URL(database string) string {
	u := url.URL{Scheme: "postgres", User: url.UserPassword(PostgresUser, PostgresPassword), Host: p.Addr, Path: database, RawQuery: "sslmode=disable"}
	return u.String()
}

// CreateDatabase creates an empty database and returns its connection string.
func (p *Postgres) CreateDatabase(ctx context.Context, name string) (string, error) {
	if err := p.exec(ctx, "CREATE DATABASE "+pgx.Identifier{name}.Sanitize()); err != nil {
		return "", fmt.Errorf("create database %q: %w", name, err)
	}
	return p.URL(name), nil
}

// NewDatabase returns the connection string of an empty database of the test's own.
func (p *Postgres) NewDatabase(t testing.TB) string {
	t.Helper()
	dsn, err := p.CreateDatabase(t.Context(), fmt.Sprintf("test_%d", p.databases.Add(1)))
	if err != nil {
		t.Fatal(err)
	}
	return dsn
}

func (p *Postgres) exec(ctx context.Context, sql string) error {
	conn, err := pgx.Connect(ctx, p.URL("postgres"))
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, sql)
	return errors.Join(err, conn.Close(ctx))
}

// Close ends the server and deletes its data.
func (p *Postgres) Close() error {
	// SIGKILL alone would leave a System V shared memory segment on the host.
	if p.Thaw() == nil && p.Signal(syscall.SIGQUIT) == nil {
		ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
		defer cancel()
		_ = p.Wait(ctx) // whatever remains is killed below
	}
	return errors.Join(p.Process.Close(), os.RemoveAll(p.dir))
}
