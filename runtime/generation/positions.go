package generation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/source"
)

// LossFault describes records that are gone from a partition, and gives the token that accepts their loss.
func LossFault(topic string, partition int, loss *source.Loss) error {
	first, last := loss.Position, loss.Resume-1
	if loss.Resume < loss.Position {
		first, last = loss.Resume+1, loss.Position
	}
	return fault.Errorf(fault.SourceDataLoss, "partition %d of topic %s: %w; to go on from offset %d, add \"%s/%d:%d-%d\" to spec.source.acknowledgeLoss",
		partition, topic, loss, loss.Resume, topic, partition, first, last)
}

// RecreatedFault describes a topic that is no longer the one that was read, and gives the token that accepts that.
func RecreatedFault(topic source.Topic) error {
	return fault.Errorf(fault.SourceDataLoss, "topic %s has been deleted and created again, so what had not been read of it is gone; to read the new topic from its start, add %q to spec.source.acknowledgeLoss",
		topic.Name, recreatedToken(topic))
}

func recreatedToken(topic source.Topic) string { return topic.Name + "@" + topic.ID }

// positions works out where in the source each shard of a new generation stands.
type positions struct {
	*start
	// judges are mergers that know which records the sinks have accounted for.
	judges []engine.State
	// first holds the offsets at which topics that are new to the state begin.
	first map[int][]int64
}

func (p *positions) inputs(ctx context.Context, shard int, old *engine.State) (engine.Inputs, error) {
	inputs := make(engine.Inputs, len(p.next.Sources))
	for t, topic := range p.next.Sources {
		known, err := p.known(ctx, t, old)
		if err != nil {
			return nil, err
		}
		for n := range max(len(topic.Partitions), len(known)) {
			input, settled := engine.NewInput(0), int64(0)
			if n < len(known) {
				input = known[n]
			}
			for _, judge := range p.judges {
				settled = max(settled, judge.Settled(shard, p.next.Shards, engine.SourceID{Name: topic.Name, ID: topic.ID}, n))
			}
			if loss, err := p.acknowledged(ctx, topic.Name, n, input); err != nil {
				return nil, err
			} else if loss != nil {
				input.Mark, input.Cursor, settled = loss.Resume, -1, min(settled, loss.Resume)
			}
			inputs[t] = append(inputs[t], input.Resume(input.Mark < p.next.Goal(t, n), settled))
		}
	}
	return inputs, nil
}

// known returns a topic's inputs from a shard's old state or, if that has none, from spec.source.startAt.
func (p *positions) known(ctx context.Context, t int, old *engine.State) ([]engine.Input, error) {
	topic, spec := p.next.Sources[t], p.config.Pipeline().Source
	was := slices.IndexFunc(old.Sources, func(id engine.SourceID) bool { return id.Name == topic.Name })
	if was >= 0 && old.Sources[was].ID == topic.ID {
		return old.Inputs[was], nil
	}
	if was >= 0 && !slices.Contains(spec.AcknowledgeLoss, recreatedToken(topic)) {
		return nil, RecreatedFault(topic)
	}
	if p.first[t] == nil {
		offsets := make([]int64, len(topic.Partitions))
		for n, bounds := range topic.Partitions {
			offsets[n] = bounds.Start
		}
		if was < 0 {
			if err := p.startAt(ctx, topic, offsets); err != nil {
				return nil, err
			}
		}
		p.first[t] = offsets
	}
	var inputs []engine.Input
	for _, offset := range p.first[t] {
		inputs = append(inputs, engine.NewInput(offset))
	}
	return inputs, nil
}

func (p *positions) startAt(ctx context.Context, topic source.Topic, offsets []int64) error {
	at := p.config.Pipeline().Source.StartAt
	if at == nil {
		return nil
	}
	if at.Time != nil {
		found, err := p.Source.OffsetsAt(ctx, topic.Name, at.Time.Time)
		copy(offsets, found)
		return err
	}
	for _, given := range at.Offsets {
		if given.Topic != topic.Name {
			continue
		}
		if n := int(given.Partition); n >= len(offsets) || given.Offset < topic.Partitions[n].Start || given.Offset > topic.Partitions[n].End {
			return fault.Errorf(fault.InvalidSpec, "spec.source.startAt: partition %d of topic %s does not hold offset %d", n, topic.Name, given.Offset)
		}
		offsets[given.Partition] = given.Offset
	}
	return nil
}

// acknowledged returns as much of the loss at an input's mark as the spec accepts, or nil. If more has gone
// since the spec was written, the reader stops again at the rest.
func (p *positions) acknowledged(ctx context.Context, topic string, partition int, at engine.Input) (*source.Loss, error) {
	var accepted []span
	for _, token := range p.config.Pipeline().Source.AcknowledgeLoss {
		var s span
		offsets, ok := strings.CutPrefix(token, fmt.Sprintf("%s/%d:", topic, partition))
		if _, err := fmt.Sscanf(offsets, "%d-%d", &s.Least, &s.Greatest); ok && err == nil {
			accepted = append(accepted, s)
		}
	}
	covered := func(offset int64) int {
		return slices.IndexFunc(accepted, func(s span) bool { return s.Least <= offset && offset <= s.Greatest })
	}
	if covered(at.Mark) < 0 {
		return nil, nil
	}
	err := p.Source.Check(ctx, topic, partition, source.Position{Offset: at.Mark, Epoch: at.Cursor})
	loss, lost := errors.AsType[*source.Loss](err)
	if !lost {
		return nil, err
	}
	if loss.Resume < at.Mark && covered(loss.Resume+1) < 0 {
		return nil, nil
	}
	resume := at.Mark
	for resume < loss.Resume && covered(resume) >= 0 {
		resume = min(accepted[covered(resume)].Greatest, loss.Resume-1) + 1
	}
	return &source.Loss{Position: at.Mark, Resume: min(resume, loss.Resume)}, nil
}

// coveredFrom returns the arrival time from which new state sees every record: the latest first record among
// the partitions that it does not read from offset 0.
func (st *start) coveredFrom(ctx context.Context, inputs engine.Inputs) (int64, error) {
	consumer, err := st.Source.Consume(st.next.Sources)
	if err != nil {
		return 0, err
	}
	defer consumer.Close()
	covered, skipped, waiting := engine.None, false, map[source.Partition]bool{}
	at := st.config.Pipeline().Source.StartAt
	for t, topic := range st.next.Sources {
		for n, bounds := range topic.Partitions {
			switch mark := inputs[t][n].Mark; {
			case mark == 0:
				continue
			case mark > bounds.Start && at != nil && at.Time != nil:
				covered = max(covered, at.Time.UnixMilli())
			case mark < bounds.Stable:
				waiting[source.Partition{Topic: t, Number: n}] = true
				consumer.Add(source.Partition{Topic: t, Number: n}, source.Position{Offset: mark, Epoch: -1})
			}
			skipped = true
		}
	}
	parser, err := st.workload.NewParser(st.Format)
	if err != nil {
		return 0, err
	}
	now := st.Sched.Now()
	for len(waiting) > 0 {
		if ctx.Err() != nil || st.Sched.Now().Sub(now) > 30*time.Second {
			return 0, errors.New("the source's first records did not arrive")
		}
		for _, batch := range consumer.Poll(ctx, time.Second) {
			if !waiting[batch.Partition] {
				continue
			}
			done := batch.Next.Offset >= st.next.Sources[batch.Partition.Topic].Partitions[batch.Partition.Number].Stable
			if batch.Err != nil {
				return 0, batch.Err
			} else if len(batch.Records) > 0 {
				first := decode.Record{Record: batch.Records[0], Topic: st.next.Topics[batch.Partition.Topic], Partition: batch.Partition.Number}
				_, proposal, err := parser.Parse(nil, &first, now.UnixMilli())
				if err != nil {
					return 0, err
				} else if proposal.Arrival == engine.None {
					proposal.Arrival = min(first.Timestamp, now.UnixMilli())
				}
				covered, done = max(covered, proposal.Arrival), true
			}
			if done {
				delete(waiting, batch.Partition)
				consumer.Remove(batch.Partition)
			}
		}
	}
	if skipped && covered == engine.None {
		covered = now.UnixMilli()
	}
	return covered, nil
}
