package pgsink

import (
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/secret"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/sink/sinktest"
)

const (
	task     = "merger"
	identity = "tidemark.eu.revenue.shop"
)

type spec = v1alpha1.PostgresSink

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantFault(t *testing.T, err error, reason fault.Reason, text string) {
	t.Helper()
	if err == nil || fault.ReasonOf(err) != reason || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v (reason %q), want %q with %q", err, fault.ReasonOf(err), reason, text)
	}
}

func newSink(t testing.TB, connection string, s spec) *Sink {
	dir := t.TempDir()
	check(t, errors.Join(os.Mkdir(filepath.Join(dir, "db"), 0o700), os.WriteFile(filepath.Join(dir, "db", "url"), []byte(connection), 0o600)))
	s.Connection = v1alpha1.SecretKey{Name: "db", Key: "url"}
	return New(s, secret.Dir(dir), sinktest.Pipeline, identity, sinktest.Outputs)
}

func fixture(t *testing.T) string {
	sql, err := os.ReadFile("testdata/v1.sql")
	check(t, err)
	return string(sql)
}

func TestTablesMatchTheFixture(t *testing.T) {
	var created string
	for _, table := range newLayout("public", spec{}, sinktest.Outputs).allTables() {
		created += table.createSQL() + ";\n"
	}
	if golden, _, _ := strings.Cut(fixture(t), "INSERT"); created != golden {
		t.Errorf("the tables changed:\n%s", created)
	}
}

func TestBadSpecs(t *testing.T) {
	const changelog = v1alpha1.PostgresChangelog
	for want, s := range map[string]spec{
		"_too_late":               {Table: strings.Repeat("é", 28)},
		"63 bytes":                {Schema: strings.Repeat("s", 64)},
		`"a\x00b"`:                {Table: "a\x00b"},
		"use Upsert or Changelog": {Mode: "Append"},
		"needs mode Changelog":    {ServingTable: "serving"},
		`named "tidemark_marks"`:  {Table: "tidemark_marks"},
		`named "revenue"`:         {Mode: changelog, ServingTable: "revenue"},
		`named "revenue_latest"`:  {Mode: changelog, ServingTable: "revenue_latest"},
	} {
		_, err := newSink(t, "", s).Peek(t.Context(), task)
		wantFault(t, err, fault.InvalidSpec, want)
	}
}

func TestConnectionStringStaysOutOfErrors(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer func() { check(t, listener.Close()) }()
	go func() {
		for c, err := listener.Accept(); err == nil; c, err = listener.Accept() {
			_ = c.Close()
		}
	}()
	host := listener.Addr().String()
	for connection, reason := range map[string]fault.Reason{
		"":        fault.InvalidSpec,
		"hunter2": fault.InvalidSpec,
		"postgres://u:hunter2%zz@" + host + "/db":            fault.InvalidSpec,
		"postgres://u:hunter2@" + host + "/db?sslmode=maybe": fault.InvalidSpec,
		"password='hunter2":                                  fault.InvalidSpec,
		"postgres://hunter2:hunter2@" + host + "/hunter2":    "",
	} {
		_, err := newSink(t, connection, spec{}).Peek(t.Context(), task)
		if wantFault(t, err, reason, `key "url" of Secret "db"`); err != nil && strings.Contains(err.Error(), "hunter2") {
			t.Errorf("the error tells the secret: %v", err)
		}
	}
}

func TestErrorsLeaveTheSinksNameToTheCaller(t *testing.T) {
	s := newSink(t, "not a connection", spec{})
	_, peeked := s.Peek(t.Context(), task)
	_, _, claimed := s.Claim(t.Context(), task, sink.Owner{})
	for _, err := range []error{peeked, claimed} {
		if err == nil || strings.Contains(err.Error(), s.String()) {
			t.Errorf("got %v", err)
		}
	}
}
