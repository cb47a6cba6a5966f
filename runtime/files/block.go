package files

import (
	"bytes"
	"iter"

	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
)

// Block is some whole records of a file. It shares nothing that changes with the File, so any goroutine may read it.
type Block struct {
	// Data is the records' text, uncompressed. A record that is too large has lost its tail.
	Data []byte
	// The records have numbers in [First, End): lines in JSON Lines and CSV, and otherwise elements or rows, from 1.
	First, End int64
	// Read is about how much of the file as stored has been consumed, for showing progress.
	Read int64

	name  string
	table *decode.Table
	// spans place the records in Data. Without them each line is one.
	spans []span
}

type span struct {
	start, end int
	number     int64
}

// Records yields each record that is not blank, with its number as Offset and no Timestamp. The Record is
// reused, but its Value lasts as long as Data.
func (b *Block) Records() iter.Seq[*decode.Record] {
	return func(yield func(*decode.Record) bool) {
		record := &decode.Record{Topic: b.name, Table: b.table}
		record.Timestamp = engine.None
		offer := func(text []byte, number int64) bool {
			if len(text) > 0 && text[len(text)-1] == '\r' {
				text = text[:len(text)-1]
			}
			if (len(text) == 0 || text[0] != '{') && b.blank(text) {
				return true
			}
			record.Value, record.Offset = text, number
			return yield(record)
		}
		for _, s := range b.spans {
			if !offer(b.Data[s.start:s.end], s.number) {
				return
			}
		}
		for rest, number := b.Data, b.First; len(rest) > 0 && len(b.spans) == 0; number++ {
			line := rest
			if end := bytes.IndexByte(rest, '\n'); end >= 0 {
				line, rest = rest[:end], rest[end+1:]
			} else {
				rest = nil
			}
			if !offer(line, number) {
				return
			}
		}
	}
}

// blank also holds for the rows of empty cells that spreadsheets save, and for the end-of-file character of DOS.
func (b *Block) blank(text []byte) bool {
	for _, r := range string(text[:min(len(text), decode.MaxRecordBytes)]) {
		if r != ' ' && r != '\t' && r != '\r' && r != '\ufeff' && r != '\x1a' && (b.table == nil || r != '"' && r != rune(b.table.Delimiter)) {
			return false
		}
	}
	return len(text) <= decode.MaxRecordBytes
}
