package source

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// silentPolls is how many seconds Read waits for more. It outlasts a sink's open transaction.
const silentPolls = 90

// Read visits the committed records of a partition with offsets in [from, to), in order and a batch at a time.
func Read(ctx context.Context, s Source, topic Topic, partition int, from, to int64, visit func([]Record) error) error {
	if from >= to {
		return nil
	}
	consumer, err := s.Consume([]Topic{topic})
	if err != nil {
		return err
	}
	defer consumer.Close()
	consumer.Add(Partition{Number: partition}, Position{Offset: from, Epoch: -1})
	for silent := 0; from < to; silent++ {
		if err := ctx.Err(); err != nil {
			return err
		} else if silent > silentPolls {
			return fmt.Errorf("offset %d of partition %d of topic %s did not arrive in %d seconds", from, partition, topic.Name, silentPolls)
		}
		for _, batch := range consumer.Poll(ctx, time.Second) {
			records := batch.Records
			if beyond := slices.IndexFunc(records, func(r Record) bool { return r.Offset >= to }); beyond >= 0 {
				records = records[:beyond]
			}
			if err := visit(records); err != nil {
				return err
			}
			if batch.Next.Offset > from {
				from, silent = batch.Next.Offset, 0
			}
			if batch.Err != nil && from < to {
				return fmt.Errorf("partition %d of topic %s: %w", partition, topic.Name, batch.Err)
			}
		}
	}
	return nil
}
