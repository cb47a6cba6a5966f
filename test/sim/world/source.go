package world

import (
	"context"
	"fmt"
	"slices"
	"time"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/source"
)

// Source holds the topics that events are read from.
type Source struct {
	topics []*Topic
	bells  []*bell
}

// Topic is a source topic.
type Topic struct {
	Name, ID   string
	Partitions []*Partition
	source     *Source
}

// Partition is a log in which only committed records are kept. Every other offset is a hole.
type Partition struct {
	Start, End int64
	records    []source.Record
	// open holds the first offset of each open transaction, in order.
	open   []int64
	source *Source
}

// Create adds a topic with no partitions, in place of any of the same name.
func (s *Source) Create(name string) *Topic {
	t := &Topic{Name: name, ID: fmt.Sprint("id-", len(s.topics)), source: s}
	s.topics = append(s.topics, t)
	return t
}

func (s *Source) topic(name string) *Topic {
	for _, t := range slices.Backward(s.topics) {
		if t.Name == name {
			return t
		}
	}
	return nil
}

// Grow adds a partition.
func (t *Topic) Grow() { t.Partitions = append(t.Partitions, &Partition{source: t.source}) }

// Append adds a record at End.
func (p *Partition) Append(timestamp int64, value []byte, headers ...source.Header) {
	p.records = append(p.records, source.Record{Offset: p.End, Timestamp: timestamp, Value: value, Headers: headers})
	p.Skip()
}

// Skip uses up an offset, as a marker, an aborted record or compaction does.
func (p *Partition) Skip() {
	p.End++
	for _, b := range p.source.bells {
		b.ring()
	}
}

// Begin opens a transaction, which hides all that follows until end writes its marker.
func (p *Partition) Begin() (end func()) {
	first := p.End
	p.open = append(p.open, first)
	return func() {
		p.open = slices.DeleteFunc(p.open, func(offset int64) bool { return offset == first })
		p.Skip()
	}
}

// Stable is the offset below which no transaction is open.
func (p *Partition) Stable() int64 {
	if len(p.open) > 0 {
		return p.open[0]
	}
	return p.End
}

func (p *Partition) check(offset int64) error {
	if offset < p.Start || offset > p.End {
		return &source.Loss{Position: offset, Resume: min(max(offset, p.Start), p.End)}
	}
	return nil
}

type sourceClient struct {
	*Link
	*Source
}

// Source returns a client of the source.
func (l *Link) Source() source.Source { return sourceClient{l, &l.world.Source} }

func (c sourceClient) Describe(ctx context.Context, names []string) ([]source.Topic, error) {
	topics := make([]source.Topic, len(names))
	err := c.read(ctx, SourceService, func() error {
		for i, name := range names {
			t := c.topic(name)
			if t == nil {
				return fault.Errorf(fault.TopicMissing, "there is no topic %s", name)
			}
			topics[i] = source.Topic{Name: name, ID: t.ID, Partitions: make([]source.Bounds, len(t.Partitions))}
			for n, p := range t.Partitions {
				topics[i].Partitions[n] = source.Bounds{Start: p.Start, Stable: p.Stable(), End: p.End}
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return topics, nil
}

func (c sourceClient) OffsetsAt(ctx context.Context, topic string, at time.Time) (offsets []int64, err error) {
	err = c.read(ctx, SourceService, func() error {
		for _, p := range c.topic(topic).Partitions {
			offset := p.Stable()
			if i := slices.IndexFunc(p.records, func(r source.Record) bool { return r.Offset >= p.Start && r.Timestamp >= at.UnixMilli() }); i >= 0 {
				offset = min(offset, p.records[i].Offset)
			}
			offsets = append(offsets, offset)
		}
		return nil
	})
	return offsets, err
}

func (c sourceClient) Check(ctx context.Context, topic string, partition int, at source.Position) error {
	return c.read(ctx, SourceService, func() error { return c.topic(topic).Partitions[partition].check(at.Offset) })
}

func (c sourceClient) Commit(ctx context.Context, _ []string, _ map[source.Partition]int64) error {
	return c.read(ctx, SourceService, func() error { return nil })
}

type consumer struct {
	sourceClient
	topics  []source.Topic
	bell    *bell
	streams []*stream
}

type stream struct {
	id            source.Partition
	topic         *Topic
	offset        int64
	paused, ended bool
}

func (c sourceClient) Consume(topics []source.Topic) (source.Consumer, error) {
	r := &consumer{sourceClient: c, topics: topics, bell: c.newBell()}
	c.bells = append(c.bells, r.bell)
	return r, nil
}

func (r *consumer) Add(p source.Partition, at source.Position) {
	i := slices.IndexFunc(r.Source.topics, func(t *Topic) bool { return t.ID == r.topics[p.Topic].ID })
	r.streams = append(r.streams, &stream{id: p, topic: r.Source.topics[i], offset: at.Offset})
}

func (r *consumer) Remove(p source.Partition) {
	r.streams = slices.DeleteFunc(r.streams, func(s *stream) bool { return s.id == p })
}

func (r *consumer) Pause(p source.Partition, paused bool) {
	r.streams[slices.IndexFunc(r.streams, func(s *stream) bool { return s.id == p })].paused = paused
}

func (r *consumer) available(s *stream) bool {
	return !s.paused && !s.ended && r.topic(s.topic.Name) == s.topic && s.offset < s.topic.Partitions[s.id.Number].Stable()
}

// FetchOffsets is the most offsets of one partition that a poll returns.
const FetchOffsets = 4

// Poll returns a few offsets of one partition, so that partitions overtake each other.
func (r *consumer) Poll(ctx context.Context, wait time.Duration) []source.Batch {
	if !r.await(ctx, SourceService, r.bell, wait, func() bool { return slices.ContainsFunc(r.streams, r.available) }) {
		return nil
	}
	s := r.streams[r.world.Rand.IntN(len(r.streams))]
	for !r.available(s) {
		s = r.streams[r.world.Rand.IntN(len(r.streams))]
	}
	p := s.topic.Partitions[s.id.Number]
	batch := source.Batch{Partition: s.id, Next: source.Position{Offset: s.offset}, Err: p.check(s.offset)}
	if s.ended = batch.Err != nil; !s.ended {
		batch.Next.Offset = min(p.Stable(), s.offset+1+r.world.Rand.Int64N(FetchOffsets))
		for _, record := range p.records {
			if s.offset <= record.Offset && record.Offset < batch.Next.Offset {
				batch.Records = append(batch.Records, record)
			}
		}
		s.offset = batch.Next.Offset
	}
	r.process.Wait(ctx, nil, r.world.latency())
	return []source.Batch{batch}
}

func (r *consumer) Close() {
	r.bells = slices.DeleteFunc(r.bells, func(b *bell) bool { return b == r.bell })
}
