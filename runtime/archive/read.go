package archive

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/source"
	"tidemark.dev/tidemark/runtime/store"
)

// Plan says where some records are: in the archive if it has them, and otherwise in Kafka.
type Plan struct {
	// Missing describes the records that are needed and in neither.
	Missing []string

	store    store.Store
	source   source.Source
	topics   []source.Topic
	segments []segment
	// live are the ranges to read from Kafka.
	live []segment
}

// inKafka is what Kafka has of a partition. Wanted and needed are the first offsets with such timestamps.
type inKafka struct {
	source.Bounds
	wanted, needed int64
}

// NewPlan finds every committed record with a timestamp of want or later, and the gaps that may have held any of
// need or later. The archive may be empty, and may hold topics other than the given ones.
func NewPlan(ctx context.Context, archive store.Store, src source.Source, topics []string, need, want int64) (*Plan, error) {
	logs, err := list(ctx, archive)
	if err != nil {
		return nil, fmt.Errorf("list the archive: %w", err)
	}
	p := &Plan{store: archive, source: src}
	if p.topics, err = src.Describe(ctx, topics); err != nil {
		return nil, err
	}
	live := map[log]inKafka{}
	for _, topic := range p.topics {
		wanted, err := offsetsAt(ctx, src, topic, want)
		if err != nil {
			return nil, err
		}
		needed, err := offsetsAt(ctx, src, topic, need)
		if err != nil {
			return nil, err
		}
		for n, bounds := range topic.Partitions {
			l := log{topic.Name, topic.ID, n, 0}
			for logs[log{l.topic, l.topicID, n, l.branch + 1}] != nil {
				l.branch++
			}
			live[l] = inKafka{bounds, wanted[n], needed[n]}
			if _, known := logs[l]; !known {
				logs[l] = nil
			}
		}
	}
	for _, l := range slices.SortedFunc(maps.Keys(logs), func(a, b log) int { return cmp.Compare(a.dir(), b.dir()) }) {
		kafka, ok := live[l]
		if !ok {
			kafka.Start = engine.End
		}
		p.cover(l, logs[l], kafka, max(need, 1), max(want, 1))
	}
	return p, nil
}

func offsetsAt(ctx context.Context, src source.Source, topic source.Topic, at int64) ([]int64, error) {
	if at <= 0 {
		return make([]int64, len(topic.Partitions)), nil
	}
	return src.OffsetsAt(ctx, topic.Name, time.UnixMilli(at))
}

// cover plans one log. A gap is harmless only if records after it are older than what is needed.
func (p *Plan) cover(l log, segments []segment, kafka inKafka, need, want int64) {
	var old, next int64
	if kafka.needed > kafka.Start {
		old = kafka.Start
	}
	for _, s := range segments {
		if s.newest < need {
			old = max(old, s.to)
		}
	}
	fill := func(to int64) {
		if from, lost := max(next, old), min(to, kafka.Start); from < lost {
			p.Missing = append(p.Missing, fmt.Sprintf("offsets %d to %d of partition %d of topic %s are neither in Kafka nor in the archive", from, lost-1, l.partition, l.topic))
		}
		if from, end := max(next, kafka.Start, kafka.wanted), min(to, kafka.Stable); from < end {
			p.live = append(p.live, segment{log: l, from: from, to: end})
		}
	}
	for _, s := range segments {
		if s.gone && s.newest >= want {
			continue // Kafka may still have them.
		}
		fill(s.from)
		if next = max(next, s.to); s.newest >= want {
			p.segments = append(p.segments, s)
		}
	}
	fill(kafka.Stable)
}

// Read visits the records in no order. Each visitor is for one goroutine.
func (p *Plan) Read(ctx context.Context, visitors []func(*decode.Record) error) error {
	// Kafka goes first, since its retention is the shorter.
	work := make(chan int, len(p.live)+len(p.segments))
	for i := range cap(work) {
		work <- i
	}
	close(work)
	group, ctx := errgroup.WithContext(ctx)
	for _, visit := range visitors {
		group.Go(func() (err error) {
			r := reader{Plan: p, visit: visit}
			for i := range work {
				if i < len(p.live) {
					err = r.fromKafka(ctx, p.live[i])
				} else {
					err = r.fromArchive(ctx, p.segments[i-len(p.live)])
				}
				if err = cmp.Or(err, ctx.Err()); err != nil {
					break
				}
			}
			return err
		})
	}
	return group.Wait()
}

type reader struct {
	*Plan
	visit  func(*decode.Record) error
	record decode.Record
	buffer []byte
}

func (r *reader) pass(record *source.Record) error {
	if r.record.Record = *record; record.Timestamp < 0 {
		r.record.Timestamp = engine.None
	}
	return r.visit(&r.record)
}

func (r *reader) fromKafka(ctx context.Context, s segment) error {
	r.record.Topic, r.record.Partition = s.topic, s.partition
	topic := r.topics[slices.IndexFunc(r.topics, func(t source.Topic) bool { return t.Name == s.topic })]
	return source.Read(ctx, r.source, topic, s.partition, s.from, s.to, func(records []source.Record) error {
		for i := range records {
			if err := r.pass(&records[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

func (r *reader) fromArchive(ctx context.Context, s segment) error {
	r.record.Topic, r.record.Partition = s.topic, s.partition
	data, err := store.Read(ctx, r.store, s.key())
	if err != nil {
		return fmt.Errorf("read %s%s: %w", Prefix, s.key(), err)
	}
	return unseal(s.key(), data, &r.buffer, r.pass)
}
