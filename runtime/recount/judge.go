package recount

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"errors"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/runtime/batch"
	"tidemark.dev/tidemark/runtime/revenue"
)

// role is what a recount makes of one copy of an event.
type role uint8

const (
	// original is the copy that counts: the first that the stream did not quarantine, and one that it read if there is any.
	original role = iota
	// repeat has the payload of an earlier copy.
	repeat
	// reuse is the first copy of a second payload, which the stream accepted because it had forgotten the ID, or has not read.
	reuse
	// quarantined is a conflict, by the stream's verdict.
	quarantined
)

// instance is one copy of an event.
type instance struct {
	revenue.Purchase
	at position
	// listed is the side output in which the stream has it, or unlisted.
	listed int
	role   role
	// first is when the first copy of its payload was seen.
	first int64
	// disputed says that its ID has several payloads. Mixed says that the stream found some copies of its payload
	// too late and not others: their order then tells whether it had counted one, and that order is not certain.
	disputed, mixed bool
	// unread says that the stream has certainly not read it.
	unread bool
}

// judge gives each copy its role. One goroutine uses it.
type judge struct {
	*gathering
	visit func(*instance) error

	grouper  batch.Grouper
	instance instance
	listed   map[position]int
	payloads map[payloadKey]*payload
	events   map[string]*event
}

type payloadKey struct {
	event       *event
	fingerprint uint64
}

// payload holds what is known of the copies that agree, less those that are quarantined.
type payload struct {
	seen              int64
	at                position
	tooLate, notLate  bool
	firstHasBeenTaken bool
}

type event struct {
	original *payload
	disputed bool
}

// judge visits every copy that has been gathered. Start makes a visitor for each goroutine.
func (g *gathering) judge(ctx context.Context, start func() func(*instance) error) error {
	return g.shuffle.Process(ctx, func() func(*batch.Bucket) error {
		j := &judge{
			gathering: g, visit: start(),
			listed: map[position]int{}, payloads: map[payloadKey]*payload{}, events: map[string]*event{},
		}
		return func(b *batch.Bucket) error {
			if b.Hot {
				return j.judgeHot(ctx, b)
			}
			return j.grouper.Each(b, j.judgeGroup)
		}
	})
}

// copies visits some raw records, each with the side output that lists it.
type copies func(visit func(listed int, at position, payload []byte) error) error

// join returns the raw records among some that hold every listing of their positions.
func (j *judge) join(records [][]byte) copies {
	clear(j.listed)
	for _, record := range records {
		// A replay may have given a record both verdicts. That it conflicts says more.
		if listed, at, _ := readHeader(record); listed != unlisted && j.listed[at] != revenue.Conflicts {
			j.listed[at] = listed
		}
	}
	return func(visit func(int, position, []byte) error) error {
		for _, record := range records {
			if _, at, payload := readHeader(record); len(payload) > 0 {
				if err := visit(j.listed[at], at, payload); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

func (j *judge) judgeGroup(records [][]byte) error {
	if len(records) > 1 {
		return j.judgeCopies(j.join(records))
	}
	_, at, payload := readHeader(records[0])
	if len(payload) == 0 {
		return nil
	}
	j.instance = instance{at: at, unread: j.unread(at)}
	j.instance.Read(payload)
	return j.visit(&j.instance)
}

// judgeHot judges an ID with more copies than fit in memory, such as a placeholder. It joins them with their
// listings by another shuffle.
func (j *judge) judgeHot(ctx context.Context, b *batch.Bucket) error {
	options := batch.Options{MemoryBytes: j.shuffle.MemoryBytes / 8 / int64(j.shuffle.Workers), Dir: j.SpillDir, Workers: 1}
	byPosition, joined := batch.New(options), batch.New(options)
	defer byPosition.Close()
	defer joined.Close()
	var scratch []byte
	writer := byPosition.Writer()
	err := b.Each(func(_ uint64, record []byte) error {
		_, at, _ := readHeader(record)
		scratch = binary.AppendVarint(binary.AppendVarint(scratch[:0], at.place), at.offset)
		return writer.Add(xxh3.Hash(scratch), record)
	})
	if err = errors.Join(err, writer.Flush()); err != nil {
		return err
	}
	writer = joined.Writer()
	keep := func(records [][]byte) error {
		return j.join(records)(func(listed int, at position, payload []byte) error {
			scratch = append(appendHeader(scratch[:0], listed, at), payload...)
			return writer.Add(0, scratch)
		})
	}
	// A position has only a few records, so even a bucket that counts as hot is small.
	err = byPosition.Process(ctx, func() func(*batch.Bucket) error {
		return func(b *batch.Bucket) error {
			var records [][]byte
			err := b.Each(func(_ uint64, record []byte) error { records = append(records, bytes.Clone(record)); return nil })
			return errors.Join(err, keep(records))
		}
	})
	if err = errors.Join(err, writer.Flush()); err != nil {
		return err
	}
	return joined.Process(ctx, func() func(*batch.Bucket) error {
		return func(b *batch.Bucket) error {
			return j.judgeCopies(func(visit func(int, position, []byte) error) error {
				return b.Each(func(_ uint64, record []byte) error { return visit(readHeader(record)) })
			})
		}
	})
}

// judgeCopies takes every copy of some IDs. It keeps only the payloads that the stream accepted, of which an ID
// has one for each time that it was forgotten.
func (j *judge) judgeCopies(each copies) error {
	clear(j.payloads)
	clear(j.events)
	c := &j.instance
	err := each(func(listed int, at position, encoded []byte) error {
		c.Read(encoded)
		e := j.events[string(c.ID.Packed)]
		if e == nil {
			e = new(event)
			j.events[string(c.ID.Packed)] = e
		}
		if listed == revenue.Conflicts {
			e.disputed = true
			return nil
		}
		this := payload{seen: c.Seen, at: at}
		p := j.payloads[payloadKey{e, c.Fingerprint}]
		if p == nil {
			p, e.disputed = new(this), e.disputed || e.original != nil
			j.payloads[payloadKey{e, c.Fingerprint}] = p
		} else if j.precedes(&this, p) {
			p.seen, p.at = this.seen, at
		}
		p.tooLate, p.notLate = p.tooLate || listed == revenue.TooLate, p.notLate || listed == unlisted && !j.unread(at)
		if e.original == nil || j.precedes(p, e.original) {
			e.original = p
		}
		return nil
	})
	if err != nil {
		return err
	}
	return each(func(listed int, at position, encoded []byte) error {
		*c = instance{at: at, listed: listed, role: quarantined, unread: j.unread(at)}
		c.Read(encoded)
		e := j.events[string(c.ID.Packed)]
		c.disputed = e.disputed
		if listed != revenue.Conflicts {
			p := j.payloads[payloadKey{e, c.Fingerprint}]
			c.role, c.first, c.mixed = repeat, p.seen, p.tooLate && p.notLate
			if at == p.at && !p.firstHasBeenTaken {
				if c.role, p.firstHasBeenTaken = reuse, true; p == e.original {
					c.role = original
				}
			}
		}
		return j.visit(c)
	})
}

// precedes puts first the copies that the stream has read, so that its verdict stands. It then orders them by arrival,
// and by position so that the outcome never depends on chance.
func (j *judge) precedes(a, b *payload) bool {
	if j.beyond(a.at) != j.beyond(b.at) {
		return j.beyond(b.at)
	}
	from, to := j.places[a.at.place], j.places[b.at.place]
	return cmp.Or(
		cmp.Compare(a.seen, b.seen), cmp.Compare(from.Topic, to.Topic), cmp.Compare(from.Partition, to.Partition), cmp.Compare(a.at.offset, b.at.offset),
	) < 0
}
