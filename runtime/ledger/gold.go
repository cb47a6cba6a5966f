package ledger

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/parquet-go/parquet-go"

	"tidemark.dev/tidemark/runtime/columnar"
	"tidemark.dev/tidemark/runtime/delta"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/ledger/match"
	"tidemark.dev/tidemark/runtime/money"
	"tidemark.dev/tidemark/runtime/store"
)

const (
	statusOpen = "OPEN"
	// cleared is the reason of a reviewed flag that no longer holds.
	cleared match.Reason = "CLEARED"
	// maxReviews is how many of a day's rows a merge holds in memory.
	maxReviews = 1_000_000
)

// review is the part of a gold row that belongs to people.
type review struct {
	Status *string `parquet:"review_status,optional"`
	Note   *string `parquet:"review_note,optional"`
}

func (r review) untouched() bool { return r.Status != nil && *r.Status == statusOpen && r.Note == nil }

// goldRow is a row as any writer may have left it.
type goldRow struct {
	review
	Key         string                 `parquet:"flag_key,optional"`
	ID          string                 `parquet:"transaction_id,optional"`
	Reason      match.Reason           `parquet:"reason,optional"`
	LeftAmount  *[money.FixedSize]byte `parquet:"left_amount,optional"`
	RightAmount *[money.FixedSize]byte `parquet:"right_amount,optional"`
	LeftCount   int64                  `parquet:"left_count,optional"`
	RightCount  int64                  `parquet:"right_count,optional"`
}

func (g *goldRow) writeTo(w *columnar.Writer) {
	pair := match.Pair{{Sum: match.Sum{Rows: g.LeftCount}}, {Sum: match.Sum{Rows: g.RightCount}}}
	for side, amount := range [...]*[money.FixedSize]byte{g.LeftAmount, g.RightAmount} {
		if amount != nil {
			pair[side].Amount = money.FromFixed(*amount)
		}
	}
	writeGold(w, []byte(g.ID), &pair, g.Reason, []byte(g.Key), g.review)
}

func writeGold(w *columnar.Writer, id []byte, pair *match.Pair, reason match.Reason, key []byte, r review) {
	writeShared(w.Columns, id, pair, reason)
	w.Columns[goldKey].Text(key)
	for i, text := range [...]*string{r.Status, r.Note} {
		if column := &w.Columns[goldStatus+i]; text != nil {
			column.Text([]byte(*text))
		} else {
			column.Null()
		}
	}
}

// mergeGold returns the day's gold: the fresh flags, each with the review that the old files have under its key.
// An old flag that no longer holds is dropped, unless somebody has reviewed it: then it stays, as cleared.
func (r *Run) mergeGold(ctx context.Context, old, fresh []delta.File) ([]delta.File, error) {
	reviewed, err := r.reviewed(ctx, old)
	if err != nil {
		return nil, err
	}
	merged, w := written{}, columnar.NewWriter(goldFields)
	for _, file := range fresh {
		changed := false
		if len(reviewed) > 0 {
			err = r.readGold(ctx, file, func(row *goldRow) error {
				if earlier := reviewed[row.Key]; earlier != nil {
					row.review, changed = earlier.review, true
					delete(reviewed, row.Key)
				}
				row.writeTo(w)
				return nil
			})
		}
		if err == nil && changed {
			err = r.put(ctx, gold, w, merged)
		} else {
			merged[gold] = append(merged[gold], file)
			w.Reset()
		}
		if err != nil {
			return nil, err
		}
	}
	for _, key := range slices.Sorted(maps.Keys(reviewed)) {
		reviewed[key].Reason = cleared
		reviewed[key].writeTo(w)
	}
	err = r.put(ctx, gold, w, merged)
	return merged[gold], err
}

// reviewed returns, by key, the rows whose review is not that of a new flag.
func (r *Run) reviewed(ctx context.Context, files []delta.File) (map[string]*goldRow, error) {
	rows := map[string]*goldRow{}
	for _, file := range files {
		err := r.readGold(ctx, file, func(row *goldRow) error {
			switch {
			case row.untouched():
			case rows[row.Key] != nil:
				return fault.Errorf(fault.SinkIncompatible, "gold has two reviewed rows with the flag_key %q on %s; delete one", row.Key, r.job.Date)
			case len(rows) == maxReviews:
				return fault.Errorf(fault.SinkIncompatible, "gold has more than %d reviewed rows on %s, which is more than can be merged; delete those that need not be kept", maxReviews, r.job.Date)
			default:
				rows[row.Key] = new(*row)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
	}
	return rows, nil
}

func (r *Run) readGold(ctx context.Context, file delta.File, visit func(*goldRow) error) error {
	content, err := store.Read(ctx, r.job.table(gold).Store, file.Key)
	if err != nil {
		return err
	}
	unreadable := func(err error) error { return fmt.Errorf("read %s/%s: %w", gold, file.Key, err) }
	opened, err := parquet.OpenFile(bytes.NewReader(content), int64(len(content)))
	if err != nil {
		return unreadable(err)
	}
	// The reader panics on a schema that it cannot convert.
	if _, err := parquet.Convert(parquet.SchemaOf(goldRow{}), opened.Schema()); err != nil {
		return unreadable(err)
	}
	reader := parquet.NewGenericReader[goldRow](opened)
	defer func() { _ = reader.Close() }() // It holds only memory.
	for rows := make([]goldRow, 1024); ; clear(rows) {
		n, err := reader.Read(rows)
		for i := range n {
			if err := visit(&rows[i]); err != nil {
				return err
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return unreadable(err)
		}
	}
}
