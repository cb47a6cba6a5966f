package recount

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"runtime"
	"sync"
	"time"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/runtime/batch"
	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/revenue"
	"tidemark.dev/tidemark/runtime/verdict"
	"tidemark.dev/tidemark/runtime/wire"
)

// Place is a source partition, or a file.
type Place struct {
	Topic     string
	Partition int
}

// position is where a record is. The place indexes gathering.places.
type position struct{ place, offset int64 }

// A record in the shuffle is the side output in which the stream listed a position, or unlisted, and the position.
// A raw record goes on with the parser's payload. A row of a side output ends there.
const unlisted = revenue.Results

func appendHeader(dst []byte, listed int, at position) []byte {
	return wire.AppendUint(wire.AppendUint(wire.AppendUint(dst, listed), at.place), at.offset)
}

func readHeader(record []byte) (listed int, at position, payload []byte) {
	in := wire.NewReader(record)
	return int(in.Uint()), position{in.Uint(), in.Uint()}, in.Rest()
}

// gathering brings together the copies of each event and the stream's verdicts on them.
type gathering struct {
	*recount
	shuffle *batch.Shuffle
	// only, if set, is the one ID of interest, and invalid takes the records that cannot be read.
	only    string
	invalid func(record *decode.Record, reason string)

	mu      sync.Mutex
	places  []Place
	reached []int64
	indexes map[Place]int64
}

func (r *recount) newGathering() *gathering {
	options := batch.Options{MemoryBytes: r.Spec.Recount.MemoryMiB << 20, Dir: r.SpillDir, Workers: runtime.GOMAXPROCS(0)}
	return &gathering{recount: r, shuffle: batch.New(options), indexes: map[Place]int64{}}
}

func (g *gathering) index(place Place) int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	index, known := g.indexes[place]
	if !known {
		index = int64(len(g.places))
		g.indexes[place], g.places = index, append(g.places, place)
		g.reached = append(g.reached, g.reading.Reached[place])
	}
	return index
}

// beyond reports whether a position is past what the stream is known to have read.
func (g *gathering) beyond(at position) bool { return at.offset >= g.reached[at.place] }

// unread reports whether the stream has certainly not read a position.
func (g *gathering) unread(at position) bool { return g.reading.Exact && g.beyond(at) }

// gather returns how many records it read. It reads the verdicts last, to have as many of them as there are.
func (g *gathering) gather(ctx context.Context) (records int64, err error) {
	feeders, visitors := make([]*feeder, g.shuffle.Workers), make([]Visitor, g.shuffle.Workers)
	for i := range feeders {
		if feeders[i], visitors[i], err = g.newFeeder(); err != nil {
			return 0, err
		}
	}
	if err := g.reading.Read(ctx, visitors); err != nil {
		return 0, err
	}
	for _, output := range []int{revenue.TooLate, revenue.Conflicts} {
		if err := g.addListed(ctx, output, feeders[0].writer); err != nil {
			return 0, err
		}
	}
	for _, f := range feeders {
		if records += f.records; err == nil {
			err = f.writer.Flush()
		}
	}
	return records, err
}

// feeder is one goroutine's way into the shuffle.
type feeder struct {
	writer  *batch.Writer
	records int64
	place   Place
	index   int64
	record  []byte
	// The padding keeps two goroutines' feeders out of one cache line.
	_ [64]byte
}

func (g *gathering) newFeeder() (*feeder, Visitor, error) {
	f, now := &feeder{writer: g.shuffle.Writer(), index: -1}, g.Now.UnixMilli()
	only := verdict.IDOf(g.only)
	parser, err := g.rules.NewParser(g.Format)
	return f, func(record *decode.Record) (err error) {
		if place := (Place{record.Topic, record.Partition}); place != f.place || f.index < 0 {
			f.place, f.index = place, g.index(place)
		}
		f.records++
		header := appendHeader(f.record[:0], unlisted, position{f.index, record.Offset})
		if f.record, _, err = parser.Parse(header, record, now); err != nil {
			return fmt.Errorf("%s, record %d: %w", record.Topic, record.Offset, err)
		}
		switch id, valid := revenue.PurchaseID(f.record[len(header):]); {
		case valid && (g.only == "" || bytes.Equal(id.Packed, only.Packed)):
			return f.writer.Add(xxh3.Hash(id.Packed), f.record)
		case !valid && g.invalid != nil:
			if reason := revenue.InvalidReason(f.record[len(header):]); reason != "" {
				g.invalid(record, reason)
			}
		}
		return nil
	}, err
}

// addListed adds the positions in one of the stream's side outputs.
func (g *gathering) addListed(ctx context.Context, output int, writer *batch.Writer) error {
	var record []byte
	// A copy of any time can decide about one in the span.
	return g.scan(ctx, output, "event_time", time.Time{}, func(value []byte) error {
		var row struct {
			Pipeline     string
			ID           string `json:"event_id"`
			Topic, File  string
			Partition    int
			Offset, Line int64
		}
		if err := json.Unmarshal(value, &row); err != nil || row.Pipeline != g.Pipeline || g.only != "" && g.only != row.ID {
			return err
		}
		if row.File != "" {
			row.Topic, row.Offset = row.File, row.Line
		}
		record = appendHeader(record[:0], output, position{g.index(Place{row.Topic, row.Partition}), row.Offset})
		return writer.Add(xxh3.Hash(verdict.IDOf(row.ID).Packed), record)
	})
}
