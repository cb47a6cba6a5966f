package pgsink

import (
	"cmp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/sink"
)

const (
	defaultTable = "revenue"
	// PostgreSQL cuts longer names short without an error.
	maxNameBytes = 63
)

// policy says what a table does with a row whose key it already has.
type policy uint8

const (
	keepFirst  policy = iota // a side output
	keepLatest               // results in Upsert mode, and the serving table
	keepAll                  // results in Changelog mode
)

// table is where the rows of an output go.
type table struct {
	schema, name string
	output       sink.Output
	policy       policy
	// serving, if set, follows a changelog.
	serving *table
}

// primaryKey names the columns that no two rows share.
func (t table) primaryKey() []string {
	if t.policy == keepAll {
		return append(slices.Clone(t.output.Key), "revision")
	}
	return t.output.Key
}

func (t table) columnNames() []string {
	names := make([]string, len(t.output.Columns))
	for i, column := range t.output.Columns {
		names[i] = column.Name
	}
	return names
}

func (t table) viewName() string { return t.name + "_latest" }

// String and view return names as SQL needs them.
func (t table) String() string { return pgx.Identifier{t.schema, t.name}.Sanitize() }
func (t table) view() string   { return pgx.Identifier{t.schema, t.viewName()}.Sanitize() }

// layout is the tables of a sink.
type layout struct {
	schema string
	marks  table
	// tables has one table for each output.
	tables []table
}

func tableName(spec v1alpha1.PostgresSink) string { return cmp.Or(spec.Table, defaultTable) }

func newLayout(schema string, spec v1alpha1.PostgresSink, outputs []sink.Output) layout {
	l := layout{schema: schema, marks: table{schema: schema, name: marksTable, output: marksOutput}}
	for i, output := range outputs {
		t := table{schema: schema, name: tableName(spec), output: output}
		if i > 0 {
			t.name += "_" + strings.ReplaceAll(output.Name, "-", "_")
		}
		if output.Revised {
			t.policy = keepLatest
			if spec.Mode == v1alpha1.PostgresChangelog {
				t.policy = keepAll
			}
		}
		if i == 0 && t.policy == keepAll && spec.ServingTable != "" {
			t.serving = &table{schema: schema, name: spec.ServingTable, output: output, policy: keepLatest}
		}
		l.tables = append(l.tables, t)
	}
	return l
}

// rowTables returns the tables that hold rows.
func (l layout) rowTables() []table {
	if serving := l.tables[0].serving; serving != nil {
		return append(slices.Clone(l.tables), *serving)
	}
	return l.tables
}

func (l layout) allTables() []table { return append([]table{l.marks}, l.rowTables()...) }

func checkSpec(spec v1alpha1.PostgresSink, outputs []sink.Output) error {
	if !slices.Contains([]v1alpha1.PostgresMode{"", v1alpha1.PostgresUpsert, v1alpha1.PostgresChangelog}, spec.Mode) {
		return fault.Errorf(fault.InvalidSpec, "postgres.mode is %q; use Upsert or Changelog", spec.Mode)
	}
	l := newLayout(spec.Schema, spec, outputs)
	if spec.ServingTable != "" && l.tables[0].serving == nil {
		return fault.Errorf(fault.InvalidSpec, "postgres.servingTable needs mode Changelog and results that have revisions")
	}
	names := []string{spec.Schema}
	relations := map[string]bool{}
	for _, t := range l.allTables() {
		own := []string{t.name}
		if t.policy == keepAll {
			own = append(own, t.viewName())
		}
		for _, name := range own {
			if relations[name] {
				return fault.Errorf(fault.InvalidSpec, "the sink would have two tables named %q; change postgres.table or postgres.servingTable", name)
			}
			relations[name] = true
		}
		names = slices.Concat(names, own, t.columnNames())
	}
	for _, name := range names {
		if len(name) > maxNameBytes || strings.ContainsRune(name, 0) || !utf8.ValidString(name) {
			return fault.Errorf(fault.InvalidSpec, "the name %q does not fit PostgreSQL, which allows %d bytes of UTF-8 without NUL; "+
				"change postgres.schema, table or servingTable", name, maxNameBytes)
		}
	}
	return nil
}
