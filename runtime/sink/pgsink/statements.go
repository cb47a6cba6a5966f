package pgsink

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"tidemark.dev/tidemark/runtime/sink"
)

// sqlTypes are spelled as format_type spells them.
var sqlTypes = [...]string{
	sink.Text:      "text",
	sink.Integer:   "bigint",
	sink.Decimal:   "numeric",
	sink.Timestamp: "timestamp with time zone",
	sink.Boolean:   "boolean",
	sink.Object:    "jsonb",
}

func quote(name string) string { return pgx.Identifier{name}.Sanitize() }

// list quotes the names, puts prefix before each and joins them with commas.
func list(prefix string, names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = prefix + quote(name)
	}
	return strings.Join(quoted, ", ")
}

func (t table) createSQL() string {
	var columns strings.Builder
	for _, column := range t.output.Columns {
		fmt.Fprintf(&columns, "  %s %s,\n", quote(column.Name), sqlTypes[column.Type])
	}
	return fmt.Sprintf("CREATE TABLE %s (\n%s  PRIMARY KEY (%s)\n)", t, columns.String(), list("", t.primaryKey()))
}

// recounted returns the condition that a row, with a prefix for its columns, may replace one that is FINAL.
func (t table) recounted(prefix string) string {
	if !slices.Contains(t.columnNames(), sink.Recount) {
		return "false"
	}
	return prefix + quote(sink.Recount) + " IS TRUE"
}

// createViewSQL selects for each key its last recount, or else its first FINAL revision, or else its highest.
func (t table) createViewSQL() string {
	return fmt.Sprintf(`CREATE VIEW %[1]s AS
  SELECT DISTINCT ON (%[2]s) %[3]s
  FROM %[4]s
  ORDER BY %[2]s, CASE WHEN %[5]s THEN revision END DESC NULLS LAST,
    CASE WHEN result_state = 'FINAL' THEN revision END NULLS LAST, revision DESC`,
		t.view(), list("", t.output.Key), list("", t.columnNames()), t, t.recounted(""))
}

// writeSQL takes one array for each column, and returns how many rows the table accepted.
func (t table) writeSQL() string {
	arrays := make([]string, len(t.output.Columns))
	for i, column := range t.output.Columns {
		arrays[i] = fmt.Sprintf("$%d::%s[]", i+1, sqlTypes[column.Type])
		if column.Type == sink.Decimal {
			arrays[i] = fmt.Sprintf("$%d::text[]::numeric[]", i+1)
		}
	}
	columns, key := list("", t.columnNames()), list("", t.primaryKey())
	incoming := fmt.Sprintf("unnest(%s) WITH ORDINALITY AS incoming (%s, _place)", strings.Join(arrays, ", "), columns)
	if t.policy != keepLatest {
		return fmt.Sprintf(`WITH accepted AS (
  INSERT INTO %[1]s (%[2]s) SELECT %[2]s FROM %[3]s ON CONFLICT (%[4]s) DO NOTHING RETURNING 1
) SELECT count(*) FROM accepted`, t, columns, incoming, key)
	}
	// The outcome is that of offering the rows one by one: a row is accepted if it is above the stored
	// revision and every earlier row, and it is a recount or no FINAL was stored or accepted before it.
	earlier := fmt.Sprintf("(PARTITION BY %s ORDER BY _place ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)", key)
	return fmt.Sprintf(`WITH newer AS (
  SELECT incoming.*, max(revision) OVER %[1]s AS _highest FROM %[2]s
  WHERE NOT EXISTS (
    SELECT FROM %[3]s AS stored
    WHERE (%[4]s) = (%[5]s) AND (stored.revision >= incoming.revision OR stored.result_state = 'FINAL' AND NOT (%[7]s)))
), rising AS (
  SELECT *, bool_or(result_state = 'FINAL') OVER %[1]s AS _closed FROM newer WHERE _highest IS NULL OR revision > _highest
), accepted AS (
  SELECT * FROM rising WHERE _closed IS NOT TRUE OR %[8]s
), written AS (
  %[6]s
) SELECT count(*) FROM accepted`,
		earlier, incoming, t, list("stored.", t.output.Key), list("incoming.", t.output.Key),
		t.upsertSQL(fmt.Sprintf("SELECT DISTINCT ON (%[1]s) %[2]s FROM accepted ORDER BY %[1]s, revision DESC", key, columns)),
		t.recounted("incoming."), t.recounted(""))
}

// upsertSQL stores the rows of a query that has at most one for each key.
func (t table) upsertSQL(query string) string {
	values := slices.DeleteFunc(t.columnNames(), func(name string) bool { return slices.Contains(t.output.Key, name) })
	return fmt.Sprintf(`INSERT INTO %s AS stored (%s) %s
  ON CONFLICT (%s) DO UPDATE SET (%s) = ROW(%s)
  WHERE (stored.revision >= excluded.revision OR stored.result_state = 'FINAL' AND NOT (%s)) IS NOT TRUE`,
		t, list("", t.columnNames()), query, list("", t.output.Key), list("", values), list("excluded.", values), t.recounted("excluded."))
}

// catchUpSQL brings a changelog's serving table up to date for the pipeline $1.
func (t table) catchUpSQL() string {
	return t.serving.upsertSQL(fmt.Sprintf("SELECT %s FROM %s WHERE pipeline = $1", list("", t.columnNames()), t.view()))
}
