package servers

import (
	"os/exec"
	"strings"
	"testing"
)

// pythonPrelude opens DuckDB so that it downloads nothing, and gives scripts query, which asks delta-rs and
// prints each row as its values joined by |.
const pythonPrelude = `
import os, sys, duckdb
from deltalake import DeltaTable, QueryBuilder, write_deltalake
duck = duckdb.connect(config={"autoinstall_known_extensions": False, "autoload_known_extensions": False})
def show(rows):
    for row in rows:
        print("|".join(str(value) for value in row))
def query(table, sql):
    result = QueryBuilder().register("t", table).execute(sql).read_all()
    show(zip(*(column.to_pylist() for column in result.columns)))
`

// DeltaScript runs Python that has delta-rs and DuckDB, and returns what it prints.
func DeltaScript(t testing.TB, script string, args ...string) string {
	t.Helper()
	python, err := Installed("delta", "bin/python")
	if err != nil {
		t.Fatal(err)
	}
	var stderr strings.Builder
	command := exec.CommandContext(t.Context(), python, append([]string{"-c", pythonPrelude + script}, args...)...)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("python: %v\n%s", err, &stderr)
	}
	return string(output)
}
