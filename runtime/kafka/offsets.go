package kafka

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark.dev/tidemark/runtime/source"
)

// Point names an offset that every partition has.
type Point struct {
	timestamp int64
	isolation int8
}

var (
	// Start is the first offset that has not been deleted.
	Start = Point{timestamp: -2}
	// LocalStart is the first offset that has not moved to tiered storage, or negative if the broker has none.
	LocalStart = Point{timestamp: -4}
	// Stable is the first offset of the oldest open transaction, or else End.
	Stable = Point{timestamp: -1, isolation: 1}
	// End is the offset after the last replicated record.
	End = Point{timestamp: -1}
)

// localStartVersion is the version of ListOffsets that came with tiered storage.
const localStartVersion = 8

// FirstAt is the first offset below Stable whose timestamp is at or after a time, or negative if there is none.
func FirstAt(at time.Time) Point { return Point{timestamp: max(at.UnixMilli(), 0), isolation: 1} }

// Offsets asks the leaders for a point of each partition, with one request to each.
func (c *Client) Offsets(ctx context.Context, partitions []Partition, point Point) ([]int64, error) {
	byLeader := map[int32][]int{}
	for i, p := range partitions {
		if err := p.served(); err != nil {
			return nil, err
		}
		byLeader[p.Leader] = append(byLeader[p.Leader], i)
	}
	offsets := make([]int64, len(partitions))
	failures := make([]error, len(partitions)+1)
	var group sync.WaitGroup
	for _, led := range byLeader {
		group.Go(func() { failures[led[0]] = c.offsetsFromLeader(ctx, partitions, led, point, offsets) })
	}
	group.Wait()
	return offsets, cmp.Or(failures...)
}

// offsetsFromLeader fills in the offsets of the partitions whose indexes are in led.
func (c *Client) offsetsFromLeader(ctx context.Context, partitions []Partition, led []int, point Point, offsets []int64) error {
	type name struct {
		topic  string
		number int32
	}
	waiting := make(map[name]int, len(led))
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = point.isolation
	for _, i := range led {
		p := partitions[i]
		waiting[name{p.Topic, p.Number}] = i
		if n := len(request.Topics); n == 0 || request.Topics[n-1].Topic != p.Topic {
			request.Topics = append(request.Topics, kmsg.ListOffsetsRequestTopic{Topic: p.Topic})
		}
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, kmsg.ListOffsetsRequestTopicPartition{
			Partition: p.Number, CurrentLeaderEpoch: p.LeaderEpoch, Timestamp: point.timestamp,
		})
	}
	response, err := request.RequestWith(ctx, c.Leader(partitions[led[0]]))
	if err != nil {
		return err
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if point == LocalStart && response.Version < localStartVersion {
				p.ErrorCode, p.Offset = 0, -1
			}
			if p.ErrorCode != 0 {
				return c.describing(topic.Topic).Code(p.ErrorCode)
			}
			if i, ok := waiting[name{topic.Topic, p.Partition}]; ok {
				offsets[i] = p.Offset
				delete(waiting, name{topic.Topic, p.Partition})
			}
		}
	}
	if len(waiting) > 0 {
		return errOmitted
	}
	return nil
}

// Offset is Offsets for one partition.
func (c *Client) Offset(ctx context.Context, p Partition, point Point) (int64, error) {
	offsets, err := c.Offsets(ctx, []Partition{p}, point)
	if err != nil {
		return 0, err
	}
	return offsets[0], nil
}

// Leader returns where a partition's requests go.
func (c *Client) Leader(p Partition) kmsg.Requestor { return leader{c, p.Leader} }

type leader struct {
	client *Client
	id     int32
}

// Request reports a leader that the cluster no longer lists as an outage, which franz-go does not.
func (l leader) Request(ctx context.Context, request kmsg.Request) (kmsg.Response, error) {
	response, err := l.client.Broker(int(l.id)).Request(ctx, request)
	if err != nil && err.Error() == "unknown broker" {
		err = fmt.Errorf("broker %d has left the cluster: %w", l.id, kerr.LeaderNotAvailable)
	}
	return response, err
}

// CheckBounds returns a *source.Loss if an offset lies outside its partition's log.
func (c *Client) CheckBounds(ctx context.Context, p Partition, offset int64) error {
	start, err := c.Offset(ctx, p, Start)
	if err != nil {
		return err
	}
	if offset < start {
		return &source.Loss{Position: offset, Resume: start}
	}
	end, err := c.Offset(ctx, p, End)
	if err == nil && offset > end {
		return &source.Loss{Position: offset, Resume: end}
	}
	return err
}

// ErrEpochAhead says that a position was read under a leader that this one has not heard of.
var ErrEpochAhead = fmt.Errorf("the leader is older than records that were already read; if this lasts, the cluster was rolled back: %w", kerr.UnknownLeaderEpoch)

// CheckEpoch returns a *source.Loss if the record before a position is not in the leader's history. That
// finds a truncation even after new records have filled the same offsets.
func (c *Client) CheckEpoch(ctx context.Context, p Partition, at source.Position) error {
	if at.Epoch < 0 {
		return nil
	}
	acl := c.describing(p.Topic)
	if at.Epoch > int64(p.LeaderEpoch) {
		return acl.Wrap(ErrEpochAhead)
	}
	request := kmsg.NewPtrOffsetForLeaderEpochRequest()
	request.ReplicaID = -1
	request.Topics = []kmsg.OffsetForLeaderEpochRequestTopic{{
		Topic: p.Topic,
		Partitions: []kmsg.OffsetForLeaderEpochRequestTopicPartition{{
			Partition: p.Number, CurrentLeaderEpoch: p.LeaderEpoch, LeaderEpoch: int32(at.Epoch),
		}},
	}}
	response, err := request.RequestWith(ctx, c.Leader(p))
	if err != nil {
		return err
	}
	if len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return errOmitted
	}
	// The answer is the latest epoch of the leader's that is no later than ours, and where it ends.
	switch answer := response.Topics[0].Partitions[0]; {
	case answer.ErrorCode != 0:
		return acl.Code(answer.ErrorCode)
	case answer.EndOffset < 0:
		return c.CheckBounds(ctx, p, at.Offset)
	case answer.EndOffset < at.Offset || int64(answer.LeaderEpoch) < at.Epoch && at.Offset > 0:
		return &source.Loss{Position: at.Offset, Resume: min(answer.EndOffset, at.Offset-1)}
	}
	return nil
}
