package ledger

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/event"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/files"
	"tidemark.dev/tidemark/runtime/ledger/match"
	"tidemark.dev/tidemark/runtime/store"
)

// Rules checks a ledger's format.
func Rules(side match.Side, format v1alpha1.LedgerFormat) (*event.Rules, error) {
	spec := event.Spec{
		Input:  v1alpha1.Input{Amount: format.Input.Amount},
		ID:     event.Field{Name: fmt.Sprintf("%s.fields.transactionID", side), Path: format.Fields.TransactionID},
		Fields: []event.Field{{Name: fmt.Sprintf("%s.fields.amount", side), Path: format.Fields.Amount}},
	}
	if csv := format.Input.CSV; csv != nil {
		spec.Input.CSV = &v1alpha1.CSVFormat{DecimalMark: csv.DecimalMark}
	}
	return event.New(spec)
}

// row is valid only while it is being visited.
type row struct {
	raw []byte
	// header names the cells of a CSV row.
	header string
	// problem is empty if the row is readable. Otherwise id means nothing, and the amount is 0 unless it could be read.
	problem string
	id      []byte
	entry   match.Entry
}

// reader reads the rows of splits. It is for one goroutine.
type reader struct {
	run    *Run
	buffer []byte
	block  files.Block
	row    row
}

func (r *Run) newReader() *reader { return &reader{run: r} }

func (r *reader) each(ctx context.Context, s split, visit func(*row) error) error {
	rules, err := Rules(s.Side, r.run.job.Inputs[s.Side].Format)
	if err != nil {
		return err
	}
	events, err := rules.NewReader(decode.JSONFormat)
	if err != nil {
		return err
	}
	for _, p := range s.Pieces {
		f := &r.run.plan.Files[s.Side][p.File]
		r.row = row{entry: match.Entry{File: p.File}}
		if f.Table != nil {
			r.row.header = strings.Join(f.Table.Header, string(rune(f.Table.Delimiter)))
		}
		err := r.eachBlock(ctx, s.Side, f, f.Blocks[p.From:p.To], func() error {
			for record := range r.block.Records() {
				if err := r.parse(events, record); err != nil {
					return fault.Errorf(InputUnreadable, "the %s ledger: %s, row %d: %w", s.Side, f.Name, record.Offset, err)
				}
				if err := visit(&r.row); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// parse fails only if the row's meaning is open, since a guess could flag or match it wrongly.
func (r *reader) parse(events *event.Reader, record *decode.Record) error {
	e, err := events.Read(record, 0)
	if err != nil {
		return err
	}
	row := &r.row
	row.raw, row.id, row.entry.Row, row.entry.Sum = record.Value, e.ID, record.Offset, match.Sum{Rows: 1}
	if len(e.Values) > 0 {
		if amount, errAmount := events.Amount(e.Values[0]); errAmount == nil {
			row.entry.Amount = amount
		} else if e.Verdict == event.Valid {
			err = events.Reject(0, errAmount)
		}
	}
	row.problem = e.Reason
	return err
}

// eachBlock loads each of some adjoining blocks into r.block, and makes sure that it is what was planned.
func (r *reader) eachBlock(ctx context.Context, side match.Side, f *file, blocks []block, visit func() error) (err error) {
	first, last := blocks[0], blocks[len(blocks)-1]
	source, key := r.run.job.Inputs[side].Store, f.Name
	changed := fault.Errorf(InputChanged, "%s of the %s ledger changed while it was being read; run the day again", f.Name, side)
	if first.Copy != "" {
		source, key, changed = r.run.job.Output, first.Copy, damaged(first.Copy, errors.New("it is not as it was written"))
	}
	if info, err := source.Stat(ctx, key); errors.Is(err, store.ErrNotFound) || err == nil && info.Size < last.Offset+last.Size {
		return changed
	} else if err != nil {
		return err
	}
	content, err := source.GetRange(ctx, key, first.Offset, last.Offset+last.Size-first.Offset)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, content.Close()) }()
	for _, b := range blocks {
		r.buffer = slices.Grow(r.buffer[:0], int(b.Size))[:b.Size]
		if _, err := io.ReadFull(content, r.buffer); err != nil {
			return fmt.Errorf("read %s: %w", key, err)
		}
		if xxh3.Hash(r.buffer) != b.Hash {
			return changed
		}
		if b.Copy != "" {
			r.block.Unpack(r.buffer, b.First, f.Table)
		} else if err := r.block.Recut(r.buffer, b.First, f.Table); err != nil {
			return err
		}
		if err := visit(); err != nil {
			return err
		}
	}
	return nil
}
