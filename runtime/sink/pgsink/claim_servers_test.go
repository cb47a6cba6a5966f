//go:build servers

package pgsink

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/test/servers"
)

func TestConcurrentCreation(t *testing.T) {
	db := newDatabase(t)
	var group sync.WaitGroup
	for i := range 8 {
		s := db.sink(spec{Mode: changelog.Mode, Schema: "fresh", Table: fmt.Sprint("t", i%2)})
		group.Go(func() {
			if err := claimError(t, s, firstOwner); err != nil {
				t.Error(err)
			}
		})
	}
	group.Wait()
	db.want("SELECT concat(table_name, ' ', session) FROM fresh.tidemark_marks ORDER BY 1", "t0 4", "t1 4")
}

func TestTablesMadeBeforehand(t *testing.T) {
	db := newDatabase(t)
	db.exec("REVOKE CREATE ON SCHEMA public FROM PUBLIC")
	s := newSink(t, db.as("USAGE ON SCHEMA public"), spec{})
	owner := sink.Owner{Generation: 2, Epoch: 3}
	wantFault(t, claimError(t, s, owner), fault.AccessDenied, `create table "public"."tidemark_marks"`)

	db.exec(fixture(t) + `ALTER TABLE revenue ADD loaded timestamptz NOT NULL DEFAULT now(), ALTER revenue SET NOT NULL, ALTER pipeline TYPE varchar;
GRANT SELECT, INSERT, UPDATE ON tidemark_marks, revenue TO PUBLIC`)
	wantFault(t, claimError(t, s, owner), fault.AccessDenied, "revenue_too_late")
	db.exec("GRANT SELECT, INSERT ON revenue_too_late TO PUBLIC")
	w := claim(t, s, owner)
	if want := (sink.Mark{Owner: owner, Offset: 77, ClosedThrough: 1772362800000}); w.mark != want {
		t.Errorf("the fixture's mark is %+v, want %+v", w.mark, want)
	}
	w.write(result("DE", 1, "EARLY"))
	db.want(revisionsIn("revenue"), "DE 1 EARLY 1.25")
}

func TestUnfitTables(t *testing.T) {
	db := newDatabase(t)
	for change, want := range map[string]string{
		"ALTER TABLE revenue DROP partial":                               `column "partial" of table "public"."revenue" is missing`,
		"ALTER TABLE revenue ALTER revenue TYPE float8":                  `"revenue" has the type double precision`,
		"ALTER TABLE revenue ALTER revenue TYPE numeric(12, 2)":          `"revenue" has the type numeric(12,2)`,
		"ALTER TABLE revenue ALTER revision TYPE int":                    `column "revision"`,
		"ALTER TABLE revenue ALTER pipeline TYPE varchar(8)":             `column "pipeline"`,
		"ALTER TABLE revenue ADD owner text NOT NULL":                    `column "owner"`,
		"ALTER TABLE revenue_too_late ALTER raw SET NOT NULL":            `column "raw"`,
		"ALTER TABLE revenue DROP CONSTRAINT revenue_pkey":               `("pipeline", "window_start", "dimensions")`,
		"ALTER TABLE tidemark_marks DROP CONSTRAINT tidemark_marks_pkey": `("table_name", "pipeline", "task")`,
		"UPDATE tidemark_marks SET format = 2":                           "format 2",
	} {
		db.exec("DROP TABLE IF EXISTS revenue, revenue_too_late, tidemark_marks;" + fixture(t) + change)
		wantFault(t, claimError(t, db.sink(spec{}), sink.Owner{Generation: 9}), fault.SinkIncompatible, want)
	}
}

func TestChangingTheModeNeedsAnotherTable(t *testing.T) {
	db := newDatabase(t)
	claim(t, db.sink(spec{}), firstOwner)
	wantFault(t, claimError(t, db.sink(changelog), firstOwner), fault.SinkIncompatible, `"dimensions", "revision")`)
}

func TestConnectionFaults(t *testing.T) {
	db := newDatabase(t)
	db.exec("CREATE DATABASE latin ENCODING LATIN1 LOCALE 'C' TEMPLATE template0")
	for url, want := range map[string]fault.Reason{
		strings.Replace(db.url, servers.PostgresPassword, "wrong", 1): fault.AccessDenied,
		server.URL("missing"): fault.InvalidSpec,
		server.URL("latin"):   fault.SinkIncompatible,
	} {
		wantFault(t, claimError(t, newSink(t, url, spec{}), firstOwner), want, "claim: ")
	}
}

func TestPipelinesOfOneNameFenceEachOther(t *testing.T) {
	db := newDatabase(t)
	first := claim(t, db.sink(spec{}), firstOwner)
	namesake, stranger := db.sink(spec{}), db.sink(spec{})
	namesake.identity = "tidemark.us.revenue.shop"
	stranger.identity, stranger.pipeline = "tidemark.eu.revenue.other", "other"

	claim(t, stranger, sink.Owner{Generation: 5})
	wantFault(t, claimError(t, namesake, sink.Owner{Generation: 1, Epoch: 2}), fault.StateInUse, identity)
	first.write()
	claim(t, namesake, sink.Owner{Generation: 2})
	_, err := first.Write(t.Context(), nil, first.mark)
	if wantFault(t, err, fault.StateInUse, namesake.identity); !errors.Is(err, fault.ErrFenced) {
		t.Errorf("got %v, want ErrFenced", err)
	}
}

// freeze leaves a write half done, with the mark and a result locked.
func (w *writer) freeze(more string) {
	row := w.row
	check(w, row.exec(w.Context(), beginSQL+";"+more))
	check(w, row.advance(w.Context(), identity, w.number, sink.Mark{Owner: w.mark.Owner, Offset: 99}))
	check(w, row.exec(w.Context(), "UPDATE revenue SET revision = 99"))
}

func TestAFrozenWriterDoesNotBlockItsSuccessor(t *testing.T) {
	for name, test := range map[string]struct {
		settings  string
		otherRole bool
	}{
		"that the idle timeout misses":   {settings: "SET LOCAL idle_in_transaction_session_timeout = 0"},
		"that the successor may not end": {otherRole: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db := newDatabase(t)
			zombie := claim(t, db.sink(spec{}), firstOwner)
			zombie.write(result("DE", 1, "EARLY"))
			url := db.url
			if test.otherRole {
				url = db.as("SELECT, INSERT, UPDATE ON ALL TABLES IN SCHEMA public")
			}
			zombie.freeze(test.settings)
			w := claim(t, newSink(t, url, spec{}), sink.Owner{Generation: 1, Epoch: 2})
			w.write(result("DE", 2, "EARLY"))
			if err := zombie.row.exec(t.Context(), "COMMIT"); err == nil {
				t.Error("the zombie committed")
			}
			db.want("SELECT concat(revision, ' ', input_offset) FROM revenue, tidemark_marks", "2 2")
		})
	}
}

func TestAnOutdatedClaimEndsNoTransaction(t *testing.T) {
	t.Parallel()
	db := newDatabase(t)
	current := claim(t, db.sink(spec{}), sink.Owner{Generation: 2})
	current.freeze("SET LOCAL idle_in_transaction_session_timeout = 0")
	if err := claimError(t, db.sink(spec{}), firstOwner); !errors.Is(err, fault.ErrFenced) {
		t.Errorf("got %v, want ErrFenced", err)
	}
	check(t, current.row.exec(t.Context(), "COMMIT"))
}

func TestCommitsAreSynchronous(t *testing.T) {
	db := newDatabase(t)
	for configured, want := range map[string]string{"off": "on", "local": "on", "remote_apply": "remote_apply"} {
		db.exec(fmt.Sprintf("ALTER DATABASE %s SET synchronous_commit = %s", db.admin.Config().Database, configured))
		w := claim(t, db.sink(spec{Table: configured}), firstOwner)
		db.exec("ALTER TABLE " + quote(configured) + " ADD setting text DEFAULT current_setting('synchronous_commit')")
		w.write(result("DE", 1, "EARLY"))
		db.want("SELECT setting FROM "+quote(configured), want)
	}
}
