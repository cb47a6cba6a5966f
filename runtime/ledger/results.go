package ledger

import (
	"context"
	"crypto/sha256"
	"encoding/hex"

	"tidemark.dev/tidemark/runtime/columnar"
	"tidemark.dev/tidemark/runtime/ledger/match"
)

// A file ends at whichever of these comes first, which bounds the memory that it takes to write or merge it.
const (
	fileRows    = 1 << 19
	fileIDBytes = 32 << 20
)

// results writes the silver and gold rows of a unit.
type results struct {
	run          *Run
	silver, gold *columnar.Writer
	idBytes      int
	scratch      []byte
	receipt      receipt
}

func (r *Run) newResults() *results {
	return &results{run: r, silver: columnar.NewWriter(silverFields), gold: columnar.NewWriter(goldFields), receipt: newReceipt()}
}

// add judges all the rows of one ID.
func (r *results) add(ctx context.Context, id []byte, pair *match.Pair) error {
	reason := pair.Judge()
	r.receipt.Totals.Count(pair, reason)
	columns := r.silver.Columns
	writeShared(columns, id, pair, reason)
	for side, files := range &r.run.plan.Files {
		if entry := &pair[side]; entry.Rows > 0 {
			columns[silverFile+side].Label(files[entry.File].Name)
			columns[silverRow+side].Long(entry.Row)
		} else {
			columns[silverFile+side].Null()
			columns[silverRow+side].Null()
		}
	}
	if reason == match.Matched {
		columns[silverStatus].Label("MATCHED")
	} else {
		columns[silverStatus].Label("FLAGGED")
		writeGold(r.gold, id, pair, reason, r.flagKey(id), review{Status: new(statusOpen)})
	}
	if r.idBytes += len(id); r.idBytes < fileIDBytes && r.silver.Rows() < fileRows {
		return nil
	}
	return r.flush(ctx)
}

// flagKey is the surrogate key of a flag: the first 32 hex digits of sha256(date + "|" + id).
func (r *results) flagKey(id []byte) []byte {
	r.scratch = append(append(append(r.scratch[:0], r.run.job.Date...), '|'), id...)
	sum := sha256.Sum256(r.scratch)
	r.scratch = hex.AppendEncode(r.scratch[:0], sum[:16])
	return r.scratch
}

func writeShared(columns []columnar.Column, id []byte, pair *match.Pair, reason match.Reason) {
	columns[columnID].Text(id)
	if reason == match.Matched {
		columns[columnReason].Null()
	} else {
		columns[columnReason].Label(string(reason))
	}
	for side := range pair {
		entry := &pair[side]
		columns[columnCount+side].Long(entry.Rows)
		if entry.Rows > 0 {
			columns[columnAmount+side].Amount(entry.Amount)
		} else {
			columns[columnAmount+side].Null()
		}
	}
}

func (r *results) flush(ctx context.Context) error {
	r.idBytes = 0
	if err := r.run.put(ctx, silver, r.silver, r.receipt.Files); err != nil {
		return err
	}
	return r.run.put(ctx, gold, r.gold, r.receipt.Files)
}

// finish ends a unit, and makes r ready for the next.
func (r *results) finish(ctx context.Context) (receipt, error) {
	err := r.flush(ctx)
	done := r.receipt
	r.receipt = newReceipt()
	return done, err
}
