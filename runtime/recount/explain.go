package recount

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/money"
	"tidemark.dev/tidemark/runtime/revenue"
)

// Copy is one record of an event, with what became of it.
type Copy struct {
	Place
	Offset int64
	// Invalid is why the record could not be read, if so. The rest is then unset.
	Invalid string

	ID string
	// Start is that of its window.
	Time, Seen, Start int64
	Amount            money.Amount
	Dimensions        string
	// Stream is the stream's verdict, and Recount is a recount's.
	Stream, Recount string
	Disputed        bool
}

func (g *gathering) describe(i *instance) Copy {
	c := Copy{
		Place: g.places[i.at.place], Offset: i.at.offset, ID: i.ID.String(), Amount: i.Amount, Dimensions: g.rules.DimensionsJSON(i.Dimensions),
		Time: i.Time, Seen: i.Seen, Start: engine.Floor(i.Time, g.timing.Window), Disputed: i.disputed,
		Stream: "counted", Recount: [...]string{original: "counted", repeat: "duplicate", reuse: "conflict", quarantined: "conflict"}[i.role],
	}
	switch {
	case i.role == quarantined:
		c.Stream = "conflict"
	case i.listed == revenue.TooLate:
		c.Stream = "too late"
	case i.unread:
		c.Stream = "not read"
	case i.role == repeat && i.Seen-i.first >= g.rules.Retention():
		// Whether the ID had been forgotten depends on where the watermark stood.
		c.Stream = "duplicate or counted again"
	case i.role == repeat:
		c.Stream = "duplicate"
	case c.Start < g.rules.EmitFrom():
		c.Stream, c.Recount = "filtered", "filtered"
	}
	instead, stands := g.standing.apply(i.ID, Sum{})
	if instead, asked := g.asked.apply(i.ID, instead); i.role == original && (stands || asked) {
		if c.Recount = "excluded"; instead.Count > 0 {
			c.Recount = "replaced by " + instead.Amount.String()
		}
	}
	return c
}

// Explanation is all that is known of one ID.
type Explanation struct {
	// Copies are in the order of arrival. The invalid ones come first, and are the records whose text holds the ID.
	Copies []Copy
	// Missing describes the records that are gone, among which there may be more.
	Missing []string
}

// Explain finds the copies of an event that arrived at since or later. It changes nothing.
func Explain(ctx context.Context, subject Subject, id string, since time.Time) (*Explanation, error) {
	r, err := newRecount(ctx, subject)
	if err != nil {
		return nil, err
	}
	from := engine.None
	if !since.IsZero() {
		from = since.UnixMilli()
	}
	if r.reading, err = r.Raw.Plan(ctx, from, from); err != nil {
		return nil, err
	}
	var mu sync.Mutex
	found := &Explanation{Missing: r.reading.Missing}
	add := func(c Copy) {
		mu.Lock()
		defer mu.Unlock()
		found.Copies = append(found.Copies, c)
	}
	g := r.newGathering()
	defer g.shuffle.Close()
	g.only, g.invalid = id, func(record *decode.Record, reason string) {
		if mentions(record.Value, id) {
			add(Copy{Place: Place{record.Topic, record.Partition}, Offset: record.Offset, Invalid: reason, Seen: engine.None})
		}
	}
	if _, err := g.gather(ctx); err != nil {
		return nil, err
	}
	err = g.judge(ctx, func() func(*instance) error {
		return func(i *instance) error { add(g.describe(i)); return nil }
	})
	slices.SortFunc(found.Copies, func(a, b Copy) int {
		return cmp.Or(cmp.Compare(a.Seen, b.Seen), cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Offset, b.Offset))
	})
	return found, err
}

// mentions reports whether a record holds an ID other than as part of a longer word.
func mentions(record []byte, id string) bool {
	inWord := func(i int) bool {
		return i >= 0 && i < len(record) && (record[i] == '-' || record[i] == '_' || record[i]-'0' < 10 || (record[i]|0x20)-'a' < 26)
	}
	for from := 0; from < len(record); from++ {
		i := bytes.Index(record[from:], []byte(id))
		if i < 0 {
			break
		}
		if from += i; !inWord(from-1) && !inWord(from+len(id)) {
			return true
		}
	}
	return false
}
