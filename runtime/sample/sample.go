// Package sample reads some of a pipeline's records from files or topics, and replays them in the order of
// their arrival with the watermark that each would meet. It writes nothing anywhere.
package sample

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/files"
	"tidemark.dev/tidemark/runtime/source"
)

// Sample is some partitions, each with an end.
type Sample interface {
	Partitions() int
	// Fill visits the next records of the partition that is wanted, and perhaps of others, and reports whether
	// that one has any more.
	Fill(ctx context.Context, wanted int, visit func(partition int, record *decode.Record) error) (more bool, err error)
	Close()
}

const blockBytes = 64 << 10

type fileSample struct {
	files []*files.File
	block files.Block
}

// Files returns a sample in which each file is a partition.
func Files(paths []string, options files.Options) (Sample, error) {
	s := new(fileSample)
	for _, path := range paths {
		f, err := files.Open(path, options)
		if err != nil {
			s.Close()
			return nil, err
		}
		s.files = append(s.files, f)
	}
	return s, nil
}

func (s *fileSample) Partitions() int { return len(s.files) }

func (s *fileSample) Fill(_ context.Context, wanted int, visit func(int, *decode.Record) error) (bool, error) {
	err := s.files[wanted].Next(&s.block, blockBytes)
	if err != nil && !errors.Is(err, io.EOF) {
		return false, err
	}
	for record := range s.block.Records() {
		if err := visit(wanted, record); err != nil {
			return false, fmt.Errorf("%s:%d: %w", record.Topic, record.Offset, err)
		}
	}
	return err == nil, nil
}

func (s *fileSample) Close() {
	for _, f := range s.files {
		f.Close()
	}
}

// silence is how long a partition may send nothing before its end.
const silence = 30 * time.Second

// Range picks the start of a sample of topics. It ends where they ended when it was opened.
type Range struct {
	// Since, if set, is the earliest Kafka timestamp.
	Since time.Time
	// Last, otherwise, is how many of the newest offsets to take, evenly from the partitions, or 0 for all.
	Last int64
}

type topicSample struct {
	consumer source.Consumer
	spans    []span
	index    map[source.Partition]int
}

type span struct {
	source.Partition
	topic    string
	from, to int64
}

// Topics returns a sample of the committed records of some topics, and about how many there are. It needs no group.
func Topics(ctx context.Context, from source.Source, names []string, r Range) (_ Sample, offsets int64, err error) {
	topics, err := from.Describe(ctx, names)
	if err != nil {
		return nil, 0, err
	}
	s := &topicSample{index: map[source.Partition]int{}}
	for t, topic := range topics {
		var starts []int64
		if !r.Since.IsZero() {
			if starts, err = from.OffsetsAt(ctx, topic.Name, r.Since); err != nil {
				return nil, 0, err
			}
		}
		for n, bounds := range topic.Partitions {
			if n < len(starts) {
				bounds.Start = starts[n]
			}
			if bounds.Start < bounds.Stable {
				s.spans = append(s.spans, span{source.Partition{Topic: t, Number: n}, topic.Name, bounds.Start, bounds.Stable})
			}
		}
	}
	if s.consumer, err = from.Consume(topics); err != nil {
		return nil, 0, err
	}
	for i := range s.spans {
		p := &s.spans[i]
		if r.Since.IsZero() && r.Last > 0 {
			p.from = max(p.from, p.to-max(1, r.Last/int64(len(s.spans))))
		}
		s.index[p.Partition], offsets = i, offsets+p.to-p.from
		s.consumer.Add(p.Partition, source.Position{Offset: p.from, Epoch: -1})
	}
	return s, offsets, nil
}

func (s *topicSample) Partitions() int { return len(s.spans) }

// Fill pauses each partition that it has visited until that is wanted, so one batch of each is all that waits.
func (s *topicSample) Fill(ctx context.Context, wanted int, visit func(int, *decode.Record) error) (bool, error) {
	w := &s.spans[wanted]
	s.consumer.Pause(w.Partition, false)
	for from, deadline := w.from, time.Now().Add(silence); w.from == from && w.from < w.to; {
		if err := ctx.Err(); err != nil {
			return false, err
		} else if time.Now().After(deadline) {
			return false, fmt.Errorf("offset %d of %s/%d did not arrive in %s; check that this user may read the topic, and that its leader can be reached", from, w.topic, w.Number, silence)
		}
		for _, batch := range s.consumer.Poll(ctx, time.Second) {
			if err := s.take(batch, visit); err != nil {
				return false, err
			}
		}
	}
	return w.from < w.to, nil
}

func (s *topicSample) take(batch source.Batch, visit func(int, *decode.Record) error) error {
	i := s.index[batch.Partition]
	p := &s.spans[i]
	record := &decode.Record{Topic: p.topic, Partition: p.Number}
	for _, record.Record = range batch.Records {
		if record.Offset >= p.to {
			break
		}
		if record.Timestamp < 0 {
			record.Timestamp = time.Now().UnixMilli()
		}
		if err := visit(i, record); err != nil {
			return fmt.Errorf("offset %d of %s/%d: %w", record.Offset, p.topic, p.Number, err)
		}
	}
	p.from = max(p.from, batch.Next.Offset)
	switch loss, lost := errors.AsType[*source.Loss](batch.Err); {
	case p.from >= p.to:
		s.consumer.Remove(p.Partition)
	case lost && loss.Resume > loss.Position:
		// Retention has overtaken the sample, which is none the worse for it.
		p.from = loss.Resume
		s.consumer.Add(p.Partition, source.Position{Offset: p.from, Epoch: -1})
	case batch.Err != nil:
		return fmt.Errorf("%s/%d: %w", p.topic, p.Number, batch.Err)
	default:
		s.consumer.Pause(p.Partition, true)
	}
	return nil
}

func (s *topicSample) Close() { s.consumer.Close() }
