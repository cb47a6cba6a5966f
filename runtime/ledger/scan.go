package ledger

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/batch"
	"tidemark.dev/tidemark/runtime/columnar"
	"tidemark.dev/tidemark/runtime/ledger/match"
)

func (r *Run) scans() units[receipt] {
	return numbered[receipt](r, v1alpha1.LedgerScan, "scan", len(r.plan.Splits))
}

// Scan does a share of the scan.
func (r *Run) Scan(ctx context.Context, share Share) error {
	return r.scans().finish(ctx, share, func() func(context.Context, int) (receipt, error) {
		s := &scanner{run: r, reader: r.newReader(), bronze: columnar.NewWriter(bronzeFields)}
		return s.scan
	})
}

type scanner struct {
	run    *Run
	reader *reader
	bronze *columnar.Writer
	spread spreader
}

func (s *scanner) scan(ctx context.Context, unit int) (receipt, error) {
	split, done := s.run.plan.Splits[unit], newReceipt()
	side, columns := split.Side, s.bronze.Columns
	totals, files := done.Totals.Of(side), s.run.plan.Files[side]
	s.spread.start(side, s.run.plan.probes(side))
	err := s.reader.each(ctx, split, func(row *row) error {
		totals.In.Add(row.entry.Sum)
		name := files[row.entry.File].Name
		columns[bronzeFile].Label(name)
		columns[bronzeRow].Long(row.entry.Row)
		columns[bronzeRecord].Text(asText(row.raw))
		if row.header != "" {
			columns[bronzeHeader].Label(row.header)
		} else {
			columns[bronzeHeader].Null()
		}
		if row.problem == "" {
			columns[bronzeError].Null()
			s.spread.add(xxh3.Hash(row.id), row.id, &row.entry)
			return nil
		}
		columns[bronzeError].Text(asText([]byte(row.problem)))
		if totals.Unreadable.Add(row.entry.Sum); totals.Unreadable.Rows <= maxListed {
			done.Unreadable[side] = append(done.Unreadable[side], UnreadableRow{File: name, Row: row.entry.Row, Error: row.problem})
		}
		return nil
	})
	if err != nil {
		return receipt{}, err
	}
	if err := s.run.put(ctx, bronze(side), s.bronze, done.Files); err != nil {
		return receipt{}, err
	}
	done.Run, done.Salted, err = s.spread.store(ctx, s.run)
	return done, err
}

// asText replaces what is not UTF-8, for which a reader would refuse the whole file.
func asText(raw []byte) []byte {
	if utf8.Valid(raw) {
		return raw
	}
	return bytes.ToValidUTF8(raw, []byte(string(utf8.RuneError)))
}

// spreader sorts one side's entries into buckets.
type spreader struct {
	side match.Side
	// digests says that only the hashes of the IDs are wanted, to find those that repeat.
	digests bool
	salter  salter
	buckets batch.RunWriter
	record  []byte
}

func (s *spreader) start(side match.Side, digests bool) {
	s.side, s.digests, s.salter = side, digests, salter{samples: map[uint64]int{}}
	s.buckets.Reset()
}

func (s *spreader) add(hash uint64, id []byte, e *match.Entry) {
	if !s.salter.absorb(hash, id, e) {
		s.write(hash, id, e)
	}
}

// write leaves no hot ID looking unique in the digests: it had been written several times before it was found hot.
func (s *spreader) write(hash uint64, id []byte, e *match.Entry) {
	if s.digests {
		s.record = binary.LittleEndian.AppendUint64(s.record[:0], hash)
	} else {
		s.record = appendEntry(s.record[:0], id, s.side, e)
	}
	s.buckets.Add(hash, s.record)
}

func (s *spreader) store(ctx context.Context, r *Run) (*batch.Run, []SaltedID, error) {
	var salted []SaltedID
	for _, hot := range s.salter.hot {
		s.write(hot.hash, hot.id, &hot.entry)
		salted = append(salted, SaltedID{ID: string(hot.id), Rows: hot.entry.Rows, Salts: 1})
	}
	run, err := s.buckets.Store(ctx, r.job.Output, r.dir()+"runs/"+rand.Text())
	return &run, hottest(salted), err
}
