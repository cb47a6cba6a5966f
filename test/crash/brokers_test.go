//go:build servers

package crash

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/servers"
	"tidemark.dev/tidemark/test/workload"
)

// cluster is a Kafka whose brokers a test may kill.
type cluster struct {
	*servers.Kafka
	t     *testing.T
	admin *kadm.Client
}

func newCluster(t *testing.T, brokers int) (cluster, rig.Rig) {
	r := shared
	r.Kafka = servers.NewKafka(t, servers.KafkaOptions{Brokers: brokers})
	return cluster{r.Kafka, t, kadm.NewClient(r.Kafka.Client(t, kgo.MetadataMinAge(idleTimeout/10)))}, r
}

// awaitInSync waits until every partition has a leader and so many replicas in sync, and returns them.
func (c cluster) awaitInSync(p *rig.Pipeline, replicas int) (topics kadm.TopicDetails) {
	c.t.Helper()
	p.Await(fmt.Sprintf("%d replicas in sync", replicas), func() (err error) {
		topics, err = c.admin.ListTopicsWithInternal(c.t.Context())
		topics.EachPartition(func(d kadm.PartitionDetail) {
			err = cmp.Or(err, rig.Expect(d.Leader >= 0 && len(d.ISR) == replicas, "%s/%d has leader %d and %v in sync", d.Topic, d.Partition, d.Leader, d.ISR))
		})
		return err
	})
	return topics
}

// revive starts the brokers that are down.
func (c cluster) revive() {
	c.t.Helper()
	var group errgroup.Group
	for _, b := range c.Brokers {
		if !b.Running() {
			group.Go(b.Start)
		}
	}
	rig.Must(c.t, group.Wait())
}

// Two pipelines go through the same failures. One has everything on the three brokers. The other has only its
// exchange and its sink there, so its source goes on taking records while those refuse them.
func TestThreeBrokers(t *testing.T) {
	t.Parallel()
	c, r := newCluster(t, 3)
	whole, wholeFeed := prepare(t, r, rig.Options{}, workload.Options{})
	split, splitFeed := prepare(t, shared, rig.Options{Edit: func(s *spec) {
		other := &v1alpha1.KafkaCluster{Brokers: c.Addrs()}
		s.Exchange.Kafka, s.Sinks[kafkaSink].Kafka.Cluster = other, other
	}}, workload.Options{})
	split.Start()
	warmUp(t, whole, wholeFeed)
	warmUp(t, split, splitFeed)
	onSource, err := split.Admin.ListTopics(t.Context())
	rig.Must(t, err)
	for _, name := range onSource.Names() {
		if name == split.Config.Identity() || strings.HasPrefix(name, split.Spec().Sinks[kafkaSink].Kafka.Topic) {
			t.Errorf("topic %s is on the source's cluster", name)
		}
	}

	var victim int32
	whole.Await("a broker that leads partitions of both the source and the exchange", func() error {
		topics := c.awaitInSync(whole, 3)
		for _, d := range slices.Backward(topics[whole.Config.Identity()].Partitions.Sorted()) {
			victim = d.Leader
			if slices.ContainsFunc(topics[whole.Topic()].Partitions.Sorted(), func(d kadm.PartitionDetail) bool { return d.Leader == victim }) {
				return nil
			}
		}
		return errors.New("there is none")
	})
	stopWhole, stopSplit := wholeFeed.Trickle(), splitFeed.Trickle()
	wholeFeed.Send(2000)
	rig.Must(t, c.Brokers[victim].Kill())
	for _, feed := range []*rig.Feed{wholeFeed, splitFeed} {
		feed.Send(2000)
		feed.Drain()
	}

	// With one replica of the two that the exchange needs, no frame is acknowledged, so nothing moves.
	rig.Must(t, c.Brokers[(victim+1)%3].Kill())
	c.awaitInSync(whole, 1)
	ceiling := int64(splitFeed.Taken())
	splitFeed.Send(2000)
	split.Throughout(2*idleTimeout, "nothing is counted below the minimum of replicas", func() error {
		status, err := split.Status()
		return cmp.Or(err, rig.Expect(status.Totals == nil || status.Totals.Counters.Records <= ceiling, "the totals are %+v", status.Totals))
	})

	c.revive()
	stopWhole()
	stopSplit()
	wholeFeed.Finish()
	splitFeed.Finish()
}

// One death of a broker serves three pipelines. Two have a backlog of days that they cannot reach, and one of
// those has its exchange elsewhere, so its readers go on reporting. The third has read records that the broker
// then loses, as it does with unsynced pages when its machine fails.
func TestKafkaOutage(t *testing.T) {
	t.Parallel()
	c, r := newCluster(t, 1)
	broker := c.Brokers[0]
	whole, wholeFeed := prepare(t, r, rig.Options{Edit: impatient}, longInput)
	split, splitFeed := prepare(t, r, rig.Options{Edit: func(s *spec) {
		impatient(s)
		postgresOnly(s)
		s.Exchange.Kafka = &v1alpha1.KafkaCluster{Brokers: shared.Kafka.Addrs()}
	}}, longInput)
	cut, cutFeed := prepare(t, r, rig.Options{Workers: 1, Edit: postgresOnly}, workload.Options{})
	split.Start()
	cut.Start()
	warmUp(t, whole, wholeFeed)
	warmUp(t, split, splitFeed)
	warmUp(t, cut, cutFeed)

	segments, err := filepath.Glob(filepath.Join(broker.Command.Dir, "data", cut.Topic()+"-0", "*.log"))
	rig.Must(t, cmp.Or(err, rig.Expect(len(segments) == 1, "the segments are %v", segments)))
	segment, err := os.Stat(segments[0])
	rig.Must(t, err)
	kept := cut.Ends()[cut.Topic()][0]
	cutFeed.Send(2000)
	cutFeed.Drain()
	cut.AwaitCheckpoints()
	read := cut.Ends()[cut.Topic()][0]

	workers := slices.Concat(whole.Workers, split.Workers)
	for _, w := range workers {
		w.Freeze()
	}
	wholeFeed.Send(wholeFeed.Left())
	splitFeed.Send(splitFeed.Left())
	rig.Must(t, broker.Kill())
	rig.Must(t, os.Truncate(segments[0], segment.Size()))
	for _, w := range workers {
		w.Thaw()
	}
	if whole.AwaitProblem("SourceUnavailable", broker.Addr).Stalled || whole.AwaitProblem("ExchangeUnavailable", broker.Addr).Stalled {
		t.Error("an outage is reported as needing a person")
	}
	// Were the silent partitions idle, the watermark would move on at the speed of the clock.
	split.Await("the watermark to rest", func() error {
		before := split.AwaitRecords(0).Totals.Watermark
		time.Sleep(2 * idleTimeout)
		after := split.AwaitRecords(0).Totals.Watermark
		return rig.Expect(after.Equal(before), "it went from %v to %v", before, after)
	})
	c.revive()

	acknowledge(t, cut, cutFeed, fmt.Sprintf("offsets %d to %d were read but are gone", kept, read-1))
	for _, feed := range []*rig.Feed{cutFeed, wholeFeed, splitFeed} {
		feed.Finish()
	}
	checkMemory(t, whole)
}
