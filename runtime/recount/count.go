package recount

import (
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"slices"
	"strings"

	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/revenue"
)

// counted is what a pass over the raw records finds besides the sums.
type counted struct {
	records, disputed int64
	// amended holds the IDs with an amendment that were found.
	amended map[string]bool
}

// counter adds up the copies that one goroutine judges.
type counter struct {
	*gathering
	counted
	events *eventsReport
	// rows is keyed by the window's start and the encoded dimensions.
	rows map[string]*figures
	key  []byte
	// The padding keeps two goroutines' counters out of one cache line.
	_ [64]byte
}

const startBytes = 8

// count fills the sheet from the raw records.
func (r *recount) count(ctx context.Context, events *eventsReport) (total counted, err error) {
	if r.reading, err = r.plan(ctx); err != nil {
		return total, err
	} else if gone := append(r.journal.lacking(r.span, r.reading.Added), r.reading.Missing...); len(gone) > 0 {
		return total, missing(gone)
	}
	g := r.newGathering()
	defer g.shuffle.Close()
	if total.records, err = g.gather(ctx); err != nil {
		return total, err
	}
	var counters []*counter
	err = g.judge(ctx, func() func(*instance) error {
		c := &counter{gathering: g, counted: counted{amended: map[string]bool{}}, events: events, rows: map[string]*figures{}}
		counters = append(counters, c)
		return c.add
	})
	total.amended = map[string]bool{}
	for _, c := range counters {
		total.disputed += c.disputed
		maps.Copy(total.amended, c.amended)
		for key, more := range c.rows {
			start := int64(binary.BigEndian.Uint64([]byte(key)))
			r.sheet.row(start, r.rules.DimensionsJSON([]byte(key[startBytes:]))).add(more)
		}
	}
	return total, err
}

func (c *counter) add(i *instance) error {
	if !c.span.has(i.Time) {
		return nil
	}
	start := engine.Floor(i.Time, c.timing.Window)
	c.key = append(binary.BigEndian.AppendUint64(c.key[:0], uint64(start)), i.Dimensions...)
	f := c.rows[string(c.key)]
	if f == nil {
		f = new(figures)
		c.rows[string(c.key)] = f
	}
	f.copies++
	one, tooLate := Sum{1, i.Amount}, i.listed == revenue.TooLate
	if !i.unread {
		f.streamed = f.streamed.plus(one)
	}
	noteworthy := i.disputed || tooLate
	switch i.role {
	case original:
		f.Recount = f.Recount.plus(one)
		if tooLate {
			f.Causes[TooLate] = f.Causes[TooLate].plus(one)
		} else if i.unread {
			f.Causes[Unseen] = f.Causes[Unseen].plus(one)
		} else if c.beyond(i.at) {
			f.recent = f.recent.plus(one)
		}
		if i.mixed {
			f.uncertain++
		}
		if i.disputed {
			c.disputed++
		}
		if len(c.asked)+len(c.standing) > 0 && c.amend(f, i) {
			noteworthy = true
		}
	case repeat:
		if !tooLate && !i.unread {
			f.repeats++
		}
		noteworthy = noteworthy || i.Seen-i.first >= c.rules.Retention()
	case reuse:
		if !tooLate && !i.unread {
			f.Causes[Disputed] = f.Causes[Disputed].minus(one)
			if c.beyond(i.at) {
				f.recentReuses = f.recentReuses.plus(one)
			}
		}
	case quarantined:
		f.quarantined++
	}
	if !noteworthy {
		return nil
	}
	return c.events.add(c.describe(i))
}

// amend applies an event's amendment, if it has one.
func (c *counter) amend(f *figures, i *instance) bool {
	sent := Sum{1, i.Amount}
	before, stands := c.standing.apply(i.ID, sent)
	after, asked := c.asked.apply(i.ID, before)
	if !stands && !asked {
		return false
	}
	c.amended[i.ID.String()] = true
	change := after.minus(sent)
	f.Recount, f.Causes[Amended] = f.Recount.plus(change), f.Causes[Amended].plus(change)
	f.newlyAmended = f.newlyAmended || after != before
	return true
}

// checkFound refuses an amendment that would do nothing, which is most likely a mistyped ID.
func (r *recount) checkFound(found map[string]bool) error {
	var absent []string
	for _, id := range slices.Sorted(maps.Keys(r.asked)) {
		if !found[id] {
			absent = append(absent, fmt.Sprintf("%.80q", id))
		}
	}
	if len(absent) == 0 {
		return nil
	}
	return fault.Errorf(fault.InvalidSpec, "no event in the FINAL windows of the range has the ID %s; correct the ID or the range", some(absent))
}

// some lists the first few of many things.
func some(things []string) string {
	const shown = 5
	if len(things) <= shown {
		return strings.Join(things, "; ")
	}
	return fmt.Sprintf("%s; and %d more", strings.Join(things[:shown], "; "), len(things)-shown)
}

func missing(what []string) error {
	return fault.Errorf(RawDataMissing, "the raw data does not cover the range, so nothing was changed: %s", some(what))
}
