package sim

import (
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"tidemark.dev/tidemark/test/sim/world"
)

// producer writes the input.
type producer struct {
	// input decides the records and the rules, and nothing else draws on it.
	input *rand.Rand
	// topics are all that are written to. The pipeline starts with the first initial ones.
	topics      []*world.Topic
	initial     int
	idleTimeout time.Duration
	records     []*Record
	// silent says that the first partition gets nothing between its backlog and its closing record.
	silent bool
	// added holds the partitions that readers have to discover.
	added     []*world.Partition
	recreated *world.Topic
}

func (r *run) planInput() {
	in := r.input
	r.idleTimeout, r.initial = pick(in, time.Second, time.Second, 2*time.Second, time.Hour), pick(in, 1, 1, 2)
	if r.history.Steady {
		r.idleTimeout = time.Hour
	}
	for i, name := range []string{"orders", "refunds", "gifts"}[:r.initial+r.faults.count(topicEdits)] {
		topic := r.Source.Create(name)
		for range 1 + in.IntN(3-min(i, 1)) {
			topic.Grow()
			r.history.Partitions++
		}
		r.topics = append(r.topics, topic)
	}

	// A backlog that spans hours makes readers pause the partitions that are ahead.
	if in.IntN(3) == 0 {
		age := pick(in, 8*time.Second, 5*time.Hour)
		for _, topic := range r.topics {
			for n := range topic.Partitions {
				r.append(topic, n, &Record{Timestamp: origin.Add(-age).UnixMilli()})
			}
		}
		for range 2 + in.IntN(8) {
			age -= time.Duration(in.Int64N(int64(age / 2)))
			r.produce(origin.Add(-age))
		}
	}
	r.silent = r.history.Partitions > 1 && in.IntN(3) == 0
	count := 8 + in.IntN(24)
	if r.history.Bulky {
		count = 40
	}
	for range count {
		r.After(time.Duration(in.Int64N(int64(turmoil))), func() { r.produce(r.Now()) })
	}
}

// produce writes to some partition, perhaps in a transaction or after a hole.
func (r *run) produce(at time.Time) {
	in := r.input
	topic := pick(in, r.topics...)
	n := in.IntN(len(topic.Partitions))
	p := topic.Partitions[n]
	if r.silent && p == r.topics[0].Partitions[0] {
		return
	}
	switch in.IntN(12) {
	case 0:
		p.Skip()
	case 1:
		r.later(time.Duration(in.Int64N(int64(5*time.Second))), p.Begin())
		if in.IntN(3) == 0 {
			p.Skip() // It will be aborted.
			return
		}
	}
	r.append(topic, n, &Record{Timestamp: at.UnixMilli()})
}

func (r *run) append(topic *world.Topic, n int, record *Record) {
	p := topic.Partitions[n]
	record.Topic, record.Partition, record.Offset = topic.Name, n, p.End
	record.BeforeEdits = !r.history.Carried && !r.history.Forked && p.Stable() == p.End
	// A reader may believe for a while in an end of the log that it has seen, and its lease then lasts a while more.
	switch now := r.Now().Add(r.history.Skew); {
	case slices.Index(r.topics, topic) >= r.initial, topic == r.recreated:
		record.Overtaken = math.MaxInt64
	case r.Elapsed() > 0 && r.idleTimeout < turmoil:
		record.Overtaken = now.Add(2 * r.idleTimeout).UnixMilli()
	case slices.Contains(r.added, p):
		record.Overtaken = now.Add(min(2*r.idleTimeout, 5*time.Second)).UnixMilli()
	}
	value := r.workload.Generate(record)
	r.Tracef("%s/%d/%d at %d is %.200s", topic.Name, n, p.End, record.Timestamp, value)
	p.Append(record.Timestamp, value, record.Headers...)
	r.records = append(r.records, record)
}

func (r *run) produceClosing() {
	for _, topic := range r.topics {
		for n := range topic.Partitions {
			r.append(topic, n, &Record{Timestamp: r.Now().UnixMilli(), Closing: true})
		}
	}
}

func (r *run) addPartition() {
	topic := pick(r.Rand, r.topics...)
	r.Tracef("%s gains a partition", topic.Name)
	topic.Grow()
	p := topic.Partitions[len(topic.Partitions)-1]
	if r.added = append(r.added, p); topic == r.recreated {
		p.End = recreatedStart
	}
	if r.faults.has(outages) && r.OneIn(2) {
		r.takeDown(&r.Outages, world.SourceService, "all")
	}
	r.append(topic, len(topic.Partitions)-1, &Record{Timestamp: r.Now().UnixMilli()})
}

// recreatedStart is where the offsets of a re-created topic start, so that a position still names one record.
const recreatedStart = 1000

// loseRecords trims a partition or creates its topic again, whether or not the records have been read.
func (r *run) loseRecords() {
	t := r.Rand.IntN(r.initial)
	topic := r.topics[t]
	switch n := r.Rand.IntN(len(topic.Partitions)); {
	case !r.started() || topic == r.recreated:
	case r.recreated == nil && r.OneIn(5):
		r.Tracef("%s is created again", topic.Name)
		r.recreated = r.Source.Create(topic.Name)
		for n := range topic.Partitions {
			r.recreated.Grow()
			r.recreated.Partitions[n].Start, r.recreated.Partitions[n].End = recreatedStart, recreatedStart
		}
		r.topics[t] = r.recreated
	default:
		topic.Partitions[n].Start = topic.Partitions[n].Stable()
		r.Tracef("%s/%d is trimmed to %d", topic.Name, n, topic.Partitions[n].Start)
	}
}
