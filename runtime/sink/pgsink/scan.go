package pgsink

import (
	"context"
	"fmt"
	"strings"
	"time"

	"tidemark.dev/tidemark/runtime/sink"
)

// scanTimeout is how long a scan may go without a row. The first may have to wait for a whole table to be read.
const scanTimeout = 5 * time.Minute

// Scan implements sink.Scanner.
func (s *Sink) Scan(ctx context.Context, output int, span sink.Span, visit func(row []byte) error) error {
	row, err := s.open(ctx, "")
	if err != nil {
		return failed("read "+s.String(), err)
	}
	defer row.close()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stalled := time.AfterFunc(scanTimeout, cancel)
	defer stalled.Stop()
	rows, err := row.pg.Query(ctx, row.tables[output].scanSQL(span.Column), s.pipeline, span.From)
	if err != nil {
		return failed("read "+s.String(), err)
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows.RawValues()[0]); err != nil {
			return err
		}
		stalled.Reset(scanTimeout)
	}
	if err := rows.Err(); err != nil {
		return failed("read "+s.String(), err)
	}
	return nil
}

// scanSQL selects the rows of the pipeline $1 from the time $2, as JSON with the types that they were written with.
func (t table) scanSQL(timeColumn string) string {
	columns := make([]string, len(t.output.Columns))
	for i, column := range t.output.Columns {
		switch name := quote(column.Name); column.Type {
		case sink.Decimal:
			columns[i] = fmt.Sprintf("%[1]s::text AS %[1]s", name)
		case sink.Timestamp:
			columns[i] = fmt.Sprintf(`to_char(%[1]s AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"') AS %[1]s`, name)
		default:
			columns[i] = name
		}
	}
	return fmt.Sprintf("SELECT row_to_json(selected)::text FROM (SELECT %s FROM %s WHERE pipeline = $1 AND %s >= $2) AS selected",
		strings.Join(columns, ", "), t, quote(timeColumn))
}
