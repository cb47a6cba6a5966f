package archive

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"time"

	"tidemark.dev/tidemark/runtime/checkpoint"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/source"
	"tidemark.dev/tidemark/runtime/store"
)

const dayMillis = int64(24 * time.Hour / time.Millisecond)

// link is the state of a partition's chain: the bounds of its last segment. They are decided there, by a write that
// only one owner can make, before the segment is stored. So a zombie can store only what its successor would.
type link struct {
	Version int   `json:"version"`
	Branch  int   `json:"branch"`
	From    int64 `json:"from"`
	To      int64 `json:"to"`
	Epoch   int64 `json:"epoch"`
	Newest  int64 `json:"newest"`
}

// writer archives one partition.
type writer struct {
	*Keeper
	id    source.Partition
	log   log
	chain *checkpoint.Chain
	// records holds those from the offset from up to next, of which the latest is from the time newest.
	records      []byte
	from, newest int64
	next         source.Position
	flushed      time.Time
}

func (k *Keeper) open(ctx context.Context, id source.Partition, topic source.Topic) (*writer, error) {
	dir := fmt.Sprintf("chains/%s/%s/%d/", topic.Name, url.PathEscape(topic.ID), id.Number)
	chain := store.Sub(k.Store, dir)
	head, err := checkpoint.Head(ctx, chain)
	if err != nil {
		return nil, fmt.Errorf("%s%s: %w", Prefix, dir, err)
	}
	start := topic.Partitions[id.Number].Start
	last := link{From: start, To: start, Epoch: -1}
	if head.State != nil && (json.Unmarshal(head.State, &last) != nil || last.Version != formatVersion) {
		return nil, fault.Errorf(fault.StateIncompatible, "%s%s is not of format %d: run the release that wrote it", Prefix, dir, formatVersion)
	}
	w := &writer{
		Keeper: k, id: id, log: log{topic.Name, topic.ID, id.Number, last.Branch},
		from: last.To, next: source.Position{Offset: last.To, Epoch: last.Epoch}, flushed: k.Sched.Now(),
	}
	if w.chain, err = checkpoint.Claim(ctx, chain, head, k.Owner, k.Sched.Now()); err != nil {
		return nil, err
	}
	return w, w.finish(ctx, topic, segment{log: w.log, from: last.From, to: last.To, newest: last.Newest})
}

// finish stores the segment that an earlier owner had decided on, unless that is done.
func (w *writer) finish(ctx context.Context, topic source.Topic, s segment) error {
	if s.from == s.to || s.newest < w.expiry() {
		return nil
	}
	if keys, err := w.Store.List(ctx, s.key()); err != nil || len(keys) > 0 {
		return err
	}
	var encoded []byte
	err := source.Read(ctx, w.Source, topic, w.id.Number, s.from, s.to, func(records []source.Record) error {
		for i := range records {
			encoded = appendRecord(encoded, &records[i])
		}
		return nil
	})
	if _, lost := errors.AsType[*source.Loss](err); lost {
		return nil // The offsets stay a gap, which whoever needs them is told of.
	} else if err != nil {
		return control.Blame(control.Source, err)
	}
	return w.store(ctx, s, encoded)
}

func (w *writer) store(ctx context.Context, s segment, records []byte) error {
	data, err := seal(records)
	if err != nil {
		return err
	}
	return w.Store.Put(ctx, s.key(), bytes.NewReader(data))
}

func (w *writer) add(ctx context.Context, batch source.Batch) error {
	now := w.Sched.Now().UnixMilli()
	for i := range batch.Records {
		record := &batch.Records[i]
		at := record.Timestamp
		if at < 0 || at > now {
			at = now
		}
		if len(w.records) >= segmentBytes || len(w.records) > 0 && at/dayMillis > w.newest/dayMillis {
			if err := w.flush(ctx); err != nil {
				return err
			}
		}
		w.records, w.newest = appendRecord(w.records, record), max(w.newest, at)
		w.next = source.Position{Offset: record.Offset + 1, Epoch: record.Epoch}
	}
	if batch.Next.Offset > w.next.Offset {
		w.next = batch.Next
	}
	return nil
}

// flush stores a segment even of offsets without records, or they would look like a gap once Kafka has dropped them.
func (w *writer) flush(ctx context.Context) error {
	if w.flushed = w.Sched.Now(); w.from == w.next.Offset {
		return nil
	} else if len(w.records) == 0 {
		w.newest = w.flushed.UnixMilli()
	}
	if err := w.commit(ctx); err != nil {
		return err
	}
	if err := w.store(ctx, segment{log: w.log, from: w.from, to: w.next.Offset, newest: w.newest}, w.records); err != nil {
		return err
	}
	w.records, w.from, w.newest = nil, w.next.Offset, 0
	return nil
}

func (w *writer) commit(ctx context.Context) error {
	state, err := json.Marshal(link{formatVersion, w.log.branch, w.from, w.next.Offset, w.next.Epoch, w.newest})
	if err != nil {
		return err
	}
	return w.chain.Commit(ctx, state, nil, w.Sched.Now(), nil)
}

// skip goes on after a loss. Stopping would only lose more, and the gap shows in the segments' offsets.
func (w *writer) skip(ctx context.Context, loss *source.Loss) error {
	if err := w.flush(ctx); err != nil {
		return err
	}
	w.from, w.next = loss.Resume, source.Position{Offset: loss.Resume, Epoch: -1}
	if loss.Resume >= loss.Position {
		return nil
	}
	w.log.branch++
	if err := w.Store.Put(ctx, segment{log: w.log, to: loss.Resume, gone: true}.key(), bytes.NewReader(nil)); err != nil {
		return err
	}
	return w.commit(ctx)
}
