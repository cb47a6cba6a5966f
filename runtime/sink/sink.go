// Package sink defines where a pipeline's results and side outputs go, and the mark that makes each appear once.
package sink

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"time"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/wire"
)

// Output describes one stream of rows. A pipeline's first output is its results; the rest are side outputs.
type Output struct {
	// Name is results, too-late, conflicts, invalid or verdicts.
	Name string
	// Columns are the fields of a row. A row may leave out a column that is not in Key.
	Columns []Column
	// Key names the columns that identify a row.
	Key []string
	// Revised says that rows have the columns revision and result_state, and that a higher revision replaces
	// a lower one unless that is FINAL. Otherwise rows with one key are the same row, and one copy is enough.
	Revised bool
}

// Recount names a Boolean column that a revised output may have. A row in which it is true also replaces a
// lower revision that is FINAL.
const Recount = "recount"

// Column is a field of a row.
type Column struct {
	Name string
	Type Type
}

// Type says how a column's JSON value is to be stored.
type Type uint8

// The column types.
const (
	Text      Type = iota // a string without NUL
	Integer               // a number that fits 64 bits
	Decimal               // a string that holds an exact decimal
	Timestamp             // an RFC 3339 string
	Boolean
	Object // a JSON object or array, of at most 2 KiB if it is in the key
)

// Row is one line of an output.
type Row struct {
	// Output indexes the pipeline's outputs.
	Output int
	// Offset is that of the input that caused the row. Rows come in the order of their offsets.
	Offset int64
	// Key is the same for rows whose Key columns are the same. It is the key of a Kafka record.
	Key []byte
	// Value is a JSON object on one line, without the line break, of under 900 KiB.
	Value []byte
	// Headers are those that the row's record passes on, as AppendHeader writes them. Only Kafka has a place for them.
	Headers []byte
}

// AppendHeader adds to a row's headers.
func AppendHeader[T string | []byte](headers []byte, name T, value []byte) []byte {
	return wire.AppendBytes(wire.AppendBytes(headers, name), value)
}

// EachHeader yields the name and the value of each of the row's headers.
func (r *Row) EachHeader(yield func(name, value []byte) bool) {
	for in := wire.NewReader(r.Headers); len(in.Rest()) > 0; {
		if !yield(in.Bytes(), in.Bytes()) {
			return
		}
	}
}

// Owner identifies one claim on a task. A later claim compares greater.
type Owner struct {
	Generation int64 `json:"generation"`
	Epoch      int64 `json:"epoch"`
}

// Compare orders owners by generation, then epoch.
func (o Owner) Compare(other Owner) int {
	return cmp.Or(cmp.Compare(o.Generation, other.Generation), cmp.Compare(o.Epoch, other.Epoch))
}

// Mark is what a sink stores per pipeline and task, in the same transaction as the rows.
type Mark struct {
	Owner
	// Offset says that the sink has every row of this generation that a lower input offset caused, and no other.
	Offset int64 `json:"offset"`
	// ClosedThrough is the time, in Unix milliseconds, through which any generation has made windows FINAL.
	ClosedThrough int64 `json:"closedThrough"`
}

// NoMark is the mark of a sink that was never claimed.
var NoMark = Mark{ClosedThrough: math.MinInt64}

// ClaimedBy returns the mark that a claim stores, or fault.ErrFenced if the owner is out of date.
func (m Mark) ClaimedBy(owner Owner) (Mark, error) {
	if owner.Compare(m.Owner) < 0 {
		return m, fmt.Errorf("the sink belongs to generation %d, epoch %d: %w", m.Generation, m.Epoch, fault.ErrFenced)
	}
	if owner.Generation > m.Generation {
		m.Offset = 0
	}
	m.Owner = owner
	return m, nil
}

// Sink is one destination of one pipeline. It connects on demand, and no call hangs.
type Sink interface {
	// String names the destination, without secrets. Errors leave it to the caller to say that.
	String() string
	// Peek returns a task's mark, or NoMark, and disturbs no session.
	Peek(ctx context.Context, task string) (Mark, error)
	// Claim creates what the sink needs, stores Mark.ClaimedBy(owner) and returns it. From then on no write
	// of an earlier session takes effect, even one of the same owner that is still under way.
	Claim(ctx context.Context, task string, owner Owner) (Session, Mark, error)
}

// Volatile is a Sink that serves only the newest results, and may lose them and its marks, as a cache does.
// The pipeline then carries on from where it is.
type Volatile interface{ MayForget() }

// Scanner is a Sink that can read back what it holds.
type Scanner interface {
	// Scan visits, in any order, at least the rows of an output that a span selects and that were written before
	// the call. It may leave out revisions that have been replaced, repeat rows, and pass those of other pipelines.
	// A row is valid only during its visit.
	Scan(ctx context.Context, output int, span Span, visit func(row []byte) error) error
}

// Span selects the rows in which a Timestamp column is at From or later.
type Span struct {
	Column string
	From   time.Time
}

// Session writes for one owner. After any error the caller closes it and claims again, and the mark
// then tells whether the write happened.
type Session interface {
	// Write stores rows and the mark atomically. It returns how many revisions it rejected as out of date.
	Write(ctx context.Context, rows []Row, mark Mark) (rejected int, err error)
	Close()
}
