package ledger

import (
	"context"
	"crypto/rand"
	"fmt"
	"path"

	"tidemark.dev/tidemark/runtime/columnar"
	"tidemark.dev/tidemark/runtime/delta"
	"tidemark.dev/tidemark/runtime/ledger/match"
	"tidemark.dev/tidemark/runtime/store"
)

// table is a table's directory in the output.
type table string

const (
	bronzeLeft  table = "bronze/left"
	bronzeRight table = "bronze/right"
	silver      table = "silver"
	gold        table = "gold"
)

// tables are in the order of their commits, so that what a row refers to is there before it.
var tables = []table{bronzeLeft, bronzeRight, silver, gold}

func bronze(side match.Side) table { return tables[side] }

// The columns of bronze.
const (
	bronzeFile = iota
	bronzeRow
	bronzeRecord
	bronzeHeader
	bronzeError
)

var bronzeFields = []columnar.Field{
	bronzeFile:   {Name: "file", Type: columnar.Label},
	bronzeRow:    {Name: "row", Type: columnar.Long},
	bronzeRecord: {Name: "record", Type: columnar.Text},
	bronzeHeader: {Name: "header", Type: columnar.Label},
	bronzeError:  {Name: "error", Type: columnar.Text},
}

// The columns that silver and gold share, and then those of each. A side's column is the left one plus the side.
const (
	columnID = iota
	columnReason
	columnAmount
	_
	columnCount
	_
	sharedColumns
)

const (
	silverStatus = sharedColumns + iota
	silverFile
	_
	silverRow
)

const (
	goldKey = sharedColumns + iota
	goldStatus
	goldNote
)

func withShared(fields ...columnar.Field) []columnar.Field {
	return append([]columnar.Field{
		{Name: "transaction_id", Type: columnar.Text}, {Name: "reason", Type: columnar.Label},
		{Name: "left_amount", Type: columnar.Amount}, {Name: "right_amount", Type: columnar.Amount},
		{Name: "left_count", Type: columnar.Long}, {Name: "right_count", Type: columnar.Long},
	}, fields...)
}

var silverFields = withShared(
	columnar.Field{Name: "status", Type: columnar.Label},
	columnar.Field{Name: "left_file", Type: columnar.Label}, columnar.Field{Name: "right_file", Type: columnar.Label},
	columnar.Field{Name: "left_row", Type: columnar.Long}, columnar.Field{Name: "right_row", Type: columnar.Long},
)

var goldFields = withShared(
	columnar.Field{Name: "flag_key", Type: columnar.Text},
	columnar.Field{Name: "review_status", Type: columnar.Text}, columnar.Field{Name: "review_note", Type: columnar.Text},
)

func (t table) fields() []columnar.Field {
	switch t {
	case silver:
		return silverFields
	case gold:
		return goldFields
	default:
		return bronzeFields
	}
}

func (j *Job) table(t table) delta.Table {
	return delta.Table{Name: string(t), Store: store.Sub(j.Output, string(t)+"/"), Fields: t.fields()}
}

// fileName holds the run's ID, by which an abandoned file is known, and a random part, so that no name is used twice.
const fileName = "tidemark-%d-%s"

// runOf returns the ID of the run that wrote a data file, if one did.
func runOf(key string) (id int64, ours bool) {
	var rest string
	_, err := fmt.Sscanf(path.Base(key), fileName, &id, &rest)
	return id, err == nil
}

// written holds the files that are to be committed.
type written map[table][]delta.File

// put stores the rows of w, if it has any, as a file of t, and empties w.
func (r *Run) put(ctx context.Context, t table, w *columnar.Writer, into written) error {
	if w.Rows() == 0 {
		return nil
	}
	defer w.Reset()
	content, size, err := w.Finish()
	if err != nil {
		return err
	}
	key := delta.Directory(r.job.Date) + fmt.Sprintf(fileName, r.ID, rand.Text()+".parquet")
	into[t] = append(into[t], delta.File{Key: key, Size: size, Rows: w.Rows()})
	key = string(t) + "/" + key
	defer store.Evict(r.job.Output, key)
	return r.job.Output.Put(ctx, key, content)
}
