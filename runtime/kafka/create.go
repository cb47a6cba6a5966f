package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"tidemark.dev/tidemark/runtime/fault"
)

// TopicSpec describes a topic that the pipeline owns.
type TopicSpec struct {
	Name       string
	Partitions int
	// Replicas of zero means the number of brokers, at most 3.
	Replicas int
	// Compacted keeps the newest record of each key. Otherwise every record stays until it is trimmed or, if there
	// is a Retention, that old.
	Compacted bool
	Retention time.Duration
	// SegmentAge bounds the wait until space can be freed: Kafka deletes and compacts only closed segments.
	SegmentAge time.Duration
}

const (
	segmentBytes = 64 << 20
	// defaultReplicas lets one broker restart while two copies of every write exist.
	defaultReplicas = 3
)

func safeInSync(replicas int) int { return min(replicas, 2) }

// settings leaves nothing that durability depends on to the broker's defaults.
func (s TopicSpec) settings(replicas int) map[string]*string {
	policy := "delete"
	if s.Compacted {
		policy = "compact"
	}
	return map[string]*string{
		"cleanup.policy":                 &policy,
		"retention.ms":                   new(strconv.FormatInt(cmp.Or(s.Retention.Milliseconds(), -1), 10)),
		"retention.bytes":                new("-1"),
		"unclean.leader.election.enable": new("false"),
		"min.insync.replicas":            new(strconv.Itoa(safeInSync(replicas))),
		"max.message.bytes":              new(strconv.Itoa(1 << 20)),
		"segment.bytes":                  new(strconv.Itoa(segmentBytes)),
		"segment.ms":                     new(strconv.FormatInt(s.SegmentAge.Milliseconds(), 10)),
	}
}

// Ensure creates a topic, or adds partitions, only where needed, so that a topic created beforehand takes no
// permission to do either. It returns once every partition is served.
func (c *Client) Ensure(ctx context.Context, spec TopicSpec) (topic Topic, err error) {
	var created, grown bool
	err = c.Do(ctx, func(ctx context.Context) (err error) {
		topic, err = c.Topic(ctx, spec.Name, TopicID{})
		switch missing := fault.ReasonOf(err) == fault.TopicMissing; {
		case missing && !created:
			err = c.create(ctx, spec)
			created = err == nil
		case missing:
			err = nil
		case err != nil:
		case len(topic.Partitions) >= spec.Partitions:
			_, err = c.Offsets(ctx, topic.Partitions, Start)
			return err
		case !grown:
			err = c.grow(ctx, spec, len(topic.Partitions))
			grown = err == nil
		}
		if err != nil {
			return err
		}
		return fmt.Errorf("topic %q is still being set up: %w", spec.Name, kerr.LeaderNotAvailable)
	})
	return topic, err
}

func (c *Client) brokerCount(ctx context.Context) (int, error) {
	response, err := c.metadata(ctx)
	if err != nil {
		return 0, err
	}
	if len(response.Brokers) == 0 {
		return 0, errOmitted
	}
	return len(response.Brokers), nil
}

func (c *Client) create(ctx context.Context, spec TopicSpec) error {
	replicas := spec.Replicas
	if replicas == 0 {
		brokers, err := c.brokerCount(ctx)
		if err != nil {
			return err
		}
		replicas = min(brokers, defaultReplicas)
	}
	response, err := kadm.NewClient(c.Client).CreateTopic(ctx, int32(spec.Partitions), int16(replicas), spec.settings(replicas), spec.Name)
	switch {
	case errors.Is(err, kerr.TopicAlreadyExists):
		return nil
	case isAny(err, kerr.InvalidReplicationFactor, kerr.InvalidPartitions, kerr.InvalidConfig, kerr.PolicyViolation, kerr.InvalidTopicException):
		return fault.Errorf(fault.InvalidSpec, "topic %q cannot be created with %d partitions and replication factor %d; change the spec or create it beforehand: %w",
			spec.Name, spec.Partitions, replicas, withMessage(err, response.ErrMessage))
	}
	return TopicACL("Create", spec.Name).Wrap(err)
}

func (c *Client) grow(ctx context.Context, spec TopicSpec, present int) error {
	responses, err := kadm.NewClient(c.Client).UpdatePartitions(ctx, spec.Partitions, spec.Name)
	if err == nil {
		err = withMessage(responses[spec.Name].Err, responses[spec.Name].ErrMessage)
	}
	switch {
	case errors.Is(err, kerr.InvalidPartitions): // another worker was first
		return nil
	case isAny(err, kerr.TopicAuthorizationFailed, kerr.PolicyViolation):
		return fault.Errorf(fault.TopicUnsafe, "topic %q has %d partitions and needs %d; add them, or let the pipeline do so: %w",
			spec.Name, present, spec.Partitions, TopicACL("Alter", spec.Name).Wrap(err))
	}
	return TopicACL("Alter", spec.Name).Wrap(err)
}

// withMessage adds the broker's own words to an error code, unless they are there already.
func withMessage(err error, message string) error {
	if err == nil || strings.Contains(err.Error(), message) {
		return err
	}
	return fmt.Errorf("%w %s", err, message)
}

// CheckSettings returns a fault.TopicUnsafe that names each setting under which a topic could lose records.
func (c *Client) CheckSettings(ctx context.Context, spec TopicSpec, topic Topic) error {
	return c.Do(ctx, func(ctx context.Context) error {
		brokers, err := c.brokerCount(ctx)
		if err != nil {
			return err
		}
		described, err := kadm.NewClient(c.Client).DescribeTopicConfigs(ctx, topic.Name)
		var resource kadm.ResourceConfig
		if err == nil {
			resource, err = described.On(topic.Name, func(r *kadm.ResourceConfig) error { return r.Err })
		}
		if err != nil {
			return TopicACL("DescribeConfigs", topic.Name).Wrap(err)
		}
		actual := map[string]string{}
		for _, config := range resource.Configs {
			actual[config.Key] = config.MaybeValue()
		}
		if wrong := spec.unsafe(actual, topic.Replicas, brokers); len(wrong) > 0 {
			return fault.Errorf(fault.TopicUnsafe, "topic %q could lose records; change its settings: %s", topic.Name, strings.Join(wrong, "; "))
		}
		return nil
	})
}

// unsafe passes over a setting that the broker does not report, which is one that it does not have.
func (s TopicSpec) unsafe(actual map[string]string, replicas, brokers int) (wrong []string) {
	wanted := s.settings(replicas)
	exact := []string{"cleanup.policy", "unclean.leader.election.enable"}
	if !s.Compacted {
		exact = append(exact, "retention.ms", "retention.bytes")
	}
	for _, key := range exact {
		if value, ok := actual[key]; ok && value != *wanted[key] {
			wrong = append(wrong, fmt.Sprintf("%s is %s and must be %s", key, value, *wanted[key]))
		}
	}
	atLeast := func(key string, least int) {
		if value, err := strconv.Atoi(actual[key]); err == nil && value < least {
			wrong = append(wrong, fmt.Sprintf("%s is %d and must be at least %d", key, value, least))
		}
	}
	atLeast("min.insync.replicas", safeInSync(replicas))
	atLeast("max.message.bytes", MaxBatchBytes)
	least := s.Replicas
	if least == 0 && brokers >= defaultReplicas {
		// Two copies pass: the topic may have been created while a broker was down.
		least = 2
	}
	if replicas < least {
		wrong = append(wrong, fmt.Sprintf("the replication factor is %d and must be at least %d", replicas, least))
	}
	return wrong
}
