//go:build servers

package pgsink

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/sink/sinktest"
	"tidemark.dev/tidemark/test/servers"
)

var server *servers.Postgres

func TestMain(m *testing.M) {
	var err error
	if server, err = servers.StartPostgres(servers.PostgresOptions{}); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := server.Close(); err != nil {
		log.Fatal(err)
	}
}

var (
	firstOwner = sink.Owner{Generation: 1, Epoch: 1}
	changelog  = spec{Mode: v1alpha1.PostgresChangelog, ServingTable: "serving"}
)

// database is an empty database, with a superuser's connection to it.
type database struct {
	testing.TB
	url   string
	admin *pgx.Conn
}

func newDatabase(t testing.TB) database {
	url := server.NewDatabase(t)
	admin, err := pgx.Connect(t.Context(), url)
	check(t, err)
	t.Cleanup(func() { check(t, admin.Close(context.Background())) })
	return database{t, url, admin}
}

func (d database) exec(sql string) {
	d.Helper()
	_, err := d.admin.Exec(d.Context(), sql)
	check(d, err)
}

func (d database) column(sql string) []string {
	d.Helper()
	rows, err := d.admin.Query(d.Context(), sql)
	check(d, err)
	values, err := pgx.CollectRows(rows, pgx.RowTo[string])
	check(d, err)
	return values
}

func (d database) want(sql string, want ...string) {
	d.Helper()
	if got := d.column(sql); !slices.Equal(got, want) {
		d.Errorf("%s\n got %.200q\nwant %.200q", sql, got, want)
	}
}

// as returns the URL for a new role that has only the given privileges.
func (d database) as(grants string) string {
	role := "role_" + d.admin.Config().Database
	d.exec(fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'; GRANT %s TO %[1]s", role, servers.PostgresPassword, grants))
	return strings.Replace(d.url, servers.PostgresUser+":", role+":", 1)
}

func (d database) sink(s spec) *Sink { return newSink(d, d.url, s) }

// writer is a session whose every write succeeds.
type writer struct {
	testing.TB
	*session
	mark sink.Mark
}

func claim(t testing.TB, s *Sink, owner sink.Owner) *writer {
	t.Helper()
	claimed, mark, err := s.Claim(t.Context(), task, owner)
	check(t, err)
	t.Cleanup(claimed.Close)
	return &writer{t, claimed.(*session), mark}
}

func (w *writer) write(rows ...sink.Row) (rejected int) {
	w.Helper()
	w.mark.Offset++
	rejected, err := w.Write(w.Context(), rows, w.mark)
	check(w, err)
	return rejected
}

func claimError(t *testing.T, s *Sink, owner sink.Owner) error {
	session, _, err := s.Claim(t.Context(), task, owner)
	if err == nil {
		session.Close()
	}
	return err
}

func result(country string, revision int64, state string) sink.Row {
	return sinktest.NewResult(country, revision, state).Row()
}

func TestConformance(t *testing.T) {
	awkward := spec{Mode: v1alpha1.PostgresChangelog, Schema: `my "schema"`, Table: "Order; --$1", ServingTable: "select"}
	for name, s := range map[string]spec{"Upsert": {Schema: "public", Table: "revenue"}, "Changelog": awkward} {
		t.Run(name, func(t *testing.T) {
			sinktest.Run(t, func(t *testing.T) sinktest.Destination {
				db := newDatabase(t)
				return sinktest.Destination{
					Open:       func() sink.Sink { return db.sink(s) },
					LatestOnly: s.Mode == "",
					Read: func(output int) (rows [][]byte) {
						db.exec("SET TIME ZONE 'UTC'")
						table := pgx.Identifier{s.Schema, s.Table + []string{"", "_too_late"}[output]}.Sanitize()
						row := []string{"to_jsonb(t) || jsonb_build_object('revenue', revenue::text)", "to_jsonb(t)"}[output]
						for _, row := range db.column("SELECT (" + row + ")::text FROM " + table + " t") {
							rows = append(rows, []byte(row))
						}
						return rows
					},
				}
			})
		})
	}
}

func BenchmarkWrite100000(b *testing.B) {
	w := claim(b, newDatabase(b).sink(spec{}), firstOwner)
	rows := make([]sink.Row, 100_000)
	for b.Loop() {
		b.StopTimer()
		for i := range rows {
			rows[i] = result(fmt.Sprint(i), w.mark.Offset+1, "EARLY")
		}
		b.StartTimer()
		w.write(rows...)
	}
}
