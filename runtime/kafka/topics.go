package kafka

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark.dev/tidemark/runtime/fault"
)

// TopicID differs after a topic has been deleted and created again.
type TopicID [16]byte

// String is the form that Kafka's own tools print.
func (id TopicID) String() string { return base64.RawURLEncoding.EncodeToString(id[:]) }

// ParseTopicID is the inverse of TopicID.String.
func ParseTopicID(text string) (TopicID, error) {
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || len(raw) != len(TopicID{}) {
		return TopicID{}, fmt.Errorf("%q is not a Kafka topic ID", text)
	}
	return TopicID(raw), nil
}

// Topic is what a broker knows of a topic at one moment.
type Topic struct {
	Name       string
	ID         TopicID
	Partitions []Partition
	// Replicas is the least replication factor among the partitions.
	Replicas int
}

// Partition says where a partition is served. Leader is negative while it has none.
type Partition struct {
	Topic               string
	Number              int32
	Leader, LeaderEpoch int32
}

// Partition returns a partition that has a leader. It fails as an outage does: a broker may be slow to hear
// of a new partition.
func (t Topic) Partition(number int) (Partition, error) {
	if number < 0 || number >= len(t.Partitions) {
		return Partition{}, fmt.Errorf("topic %q has no partition %d: %w", t.Name, number, kerr.UnknownTopicOrPartition)
	}
	return t.Partitions[number], t.Partitions[number].served()
}

func (p Partition) served() error {
	if p.Leader < 0 {
		return fmt.Errorf("partition %d of topic %q has no leader: %w", p.Number, p.Topic, kerr.LeaderNotAvailable)
	}
	return nil
}

// ErrReplaced says that a topic's name now belongs to another topic.
var ErrReplaced = errors.New("the topic was deleted and created again")

// Topics looks topics up, in the order given and never in a cache. A missing one is fault.TopicMissing.
// Like the other single requests of a Client, it is meant to run under Do.
func (c *Client) Topics(ctx context.Context, names ...string) ([]Topic, error) {
	response, err := c.metadata(ctx, names...)
	if err != nil {
		return nil, err
	}
	topics := make([]Topic, len(names))
	for i, name := range names {
		topics[i], err = c.topicIn(response, name)
		if fault.ReasonOf(err) == fault.TopicMissing {
			if found, ok := c.askEveryBroker(ctx, name, func(Topic) bool { return true }); ok {
				topics[i], err = found, nil
			}
		}
		if err != nil {
			// A second opinion that was cut short proves nothing.
			return nil, cmp.Or(ctx.Err(), err)
		}
	}
	return topics, nil
}

// Topic looks one topic up. Unless id is zero, a topic with another ID is ErrReplaced.
func (c *Client) Topic(ctx context.Context, name string, id TopicID) (Topic, error) {
	topics, err := c.Topics(ctx, name)
	if err != nil {
		return Topic{}, err
	}
	if id == (TopicID{}) || topics[0].ID == id {
		return topics[0], nil
	}
	if found, ok := c.askEveryBroker(ctx, name, func(t Topic) bool { return t.ID == id }); ok {
		return found, nil
	}
	return Topic{}, cmp.Or(ctx.Err(), fmt.Errorf("topic %q has ID %s, not %s: %w", name, topics[0].ID, id, ErrReplaced))
}

// askEveryBroker gets a second opinion before a topic is given up: brokers learn of a new one at different times.
func (c *Client) askEveryBroker(ctx context.Context, name string, wanted func(Topic) bool) (Topic, bool) {
	ctx, cancel := context.WithTimeout(ctx, connectPatience)
	defer cancel()
	brokers := c.DiscoveredBrokers()
	answers := make(chan *kmsg.MetadataResponse, len(brokers))
	for _, broker := range brokers {
		go func() {
			// A broker that does not answer has no opinion.
			response, _ := metadataRequest(name).RequestWith(ctx, broker)
			answers <- response
		}()
	}
	for range brokers {
		if response := <-answers; response != nil {
			if topic, err := c.topicIn(response, name); err == nil && wanted(topic) {
				return topic, true
			}
		}
	}
	return Topic{}, false
}

// hedgeDelay is how long one broker may take over metadata before the next is asked too.
const hedgeDelay = 500 * time.Millisecond

// metadata returns the first answer. franz-go picks a broker at random, so without a hedge one that hangs
// would delay every few calls by its whole time-out.
func (c *Client) metadata(ctx context.Context, names ...string) (*kmsg.MetadataResponse, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		response *kmsg.MetadataResponse
		err      error
	}
	answers := make(chan answer, 3)
	for asked := 1; ; asked++ {
		go func() {
			response, err := metadataRequest(names...).RequestWith(ctx, c)
			answers <- answer{response, err}
		}()
		var hedge <-chan time.Time
		if asked < cap(answers) {
			hedge = time.After(hedgeDelay)
		}
		select {
		case first := <-answers:
			return first.response, first.err
		case <-hedge:
		}
	}
}

func metadataRequest(names ...string) *kmsg.MetadataRequest {
	request := kmsg.NewPtrMetadataRequest()
	// Not nil, which would ask for every topic.
	request.Topics = make([]kmsg.MetadataRequestTopic, len(names))
	for i := range names {
		request.Topics[i].Topic = &names[i]
	}
	return request
}

func (c *Client) topicIn(response *kmsg.MetadataResponse, name string) (Topic, error) {
	acl := c.describing(name)
	at := slices.IndexFunc(response.Topics, func(t kmsg.MetadataResponseTopic) bool { return t.Topic != nil && *t.Topic == name })
	if at < 0 {
		return Topic{}, acl.Wrap(errOmitted)
	}
	found := response.Topics[at]
	switch {
	case found.ErrorCode == kerr.UnknownTopicOrPartition.Code:
		return Topic{}, fault.Errorf(fault.TopicMissing, "topic %q does not exist; create it or correct its name", name)
	case found.ErrorCode != 0:
		return Topic{}, acl.Code(found.ErrorCode)
	case found.TopicID == TopicID{}:
		return Topic{}, ErrTooOld
	case len(found.Partitions) == 0:
		return Topic{}, acl.Wrap(errOmitted)
	}
	topic := Topic{Name: name, ID: found.TopicID, Partitions: make([]Partition, len(found.Partitions)), Replicas: len(found.Partitions[0].Replicas)}
	for _, p := range found.Partitions {
		if p.Partition < 0 || int(p.Partition) >= len(topic.Partitions) {
			return Topic{}, acl.Wrap(errOmitted)
		}
		topic.Partitions[p.Partition] = Partition{name, p.Partition, p.Leader, p.LeaderEpoch}
		topic.Replicas = min(topic.Replicas, len(p.Replicas))
	}
	return topic, nil
}

// ErrTooOld refuses a cluster that cannot tell a topic from an earlier one of the same name.
var ErrTooOld = fault.Errorf(fault.InvalidSpec, "the brokers do not support topic IDs; Kafka 3.1 or later is needed")

var errOmitted = fmt.Errorf("the broker's answer is incomplete: %w", kerr.LeaderNotAvailable)
