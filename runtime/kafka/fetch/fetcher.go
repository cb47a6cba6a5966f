// Package fetch reads Kafka partitions at exact positions, each with a buffer of its own.
//
// It issues the Fetch requests itself because franz-go's consumer hides what a reader that may lose nothing
// needs: the position after an aborted or emptied batch, the topic ID read from, and a limit per partition.
// Batches wait in their wire form and are decoded only when taken, so compression cannot inflate the buffers.
package fetch

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/runtime/kafka"
	"tidemark.dev/tidemark/runtime/source"
)

const (
	// bufferBytes is divided among the streams. One batch is always admitted, however large.
	bufferBytes = 16 << 20
	maxShare    = 4 << 20
	// maxBatchBytes is the most that one batch may decompress to.
	maxBatchBytes = 64 << 20
)

// Options choose how a Fetcher reads.
type Options struct {
	// Uncommitted also delivers open and aborted transactions, and the markers that end transactions.
	Uncommitted bool
	// OneReader promises that one goroutine takes from every stream that is not paused, and keeps records only
	// until it calls Recycle. Memory is then reused, and bounded however many streams there are.
	OneReader bool
}

// Fetcher reads any number of streams over one connection to each leader. It is safe for concurrent use.
type Fetcher struct {
	client       *kafka.Client
	options      Options
	decompressor kgo.Decompressor
	arena        *arena
	pace         time.Duration

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	// lost is raised when a stream needs its leader looked up, and opened when that must not wait for a backoff.
	lost, opened signal

	mu      sync.Mutex
	streams []*Stream
	lanes   map[int32]*lane
	// stopped says that a lane found the buffers full, and waits to be woken.
	stopped bool
}

// New opens no connection until a stream is opened.
func New(cluster kafka.Cluster, options Options) (*Fetcher, error) {
	f := &Fetcher{options: options, pace: pace, lost: newSignal(), opened: newSignal(), lanes: map[int32]*lane{}}
	if cluster.Urgent {
		f.pace = urgentPace
	}
	clientOptions := []kgo.Opt{kgo.MaxDecompressBatchBytes(maxBatchBytes)}
	if options.OneReader {
		f.arena = new(arena)
		clientOptions = append(clientOptions, kgo.WithPools(f.arena))
	}
	var err error
	if f.client, err = cluster.Client(clientOptions...); err != nil {
		return nil, err
	}
	f.decompressor = f.client.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
	f.ctx, f.stop = context.WithCancel(context.Background())
	f.running.Go(f.locate)
	return f, nil
}

// Close ends every stream.
func (f *Fetcher) Close() {
	f.stop()
	f.client.Close()
	f.running.Wait()
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.streams {
		s.fail(kgo.ErrClientClosed)
	}
}

// Recycle ends the life of the records taken so far. It needs Options.OneReader.
func (f *Fetcher) Recycle() { f.arena.reset() }

// Target is a partition of one incarnation of a topic. A zero ID stands for the one that is found first.
type Target struct {
	Topic     string
	ID        kafka.TopicID
	Partition int32
}

// Open starts a stream. A value is sent on ready, without blocking, whenever there is something new to take.
func (f *Fetcher) Open(target Target, at source.Position, ready chan<- struct{}) *Stream {
	s := &Stream{fetcher: f, target: target, ready: ready, fetched: at, taken: at}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ctx.Err() != nil {
		s.fail(kgo.ErrClientClosed)
	}
	f.streams = append(f.streams, s)
	f.lost.raise()
	f.opened.raise()
	return s
}

// share is the buffer of one stream.
func (f *Fetcher) share() int { return min(bufferBytes/max(len(f.streams), 1), maxShare) }

// portion is the most that a request asks for one stream. Where the total is bounded anyway it fits any usual
// batch, or with many streams a request would bring just one.
func (f *Fetcher) portion() int {
	if f.options.OneReader {
		return max(f.share()/2, 1<<20)
	}
	return f.share() / 2
}

// full reports whether the one reader has all the work that may be buffered for it.
func (f *Fetcher) full() bool {
	if !f.options.OneReader {
		return false
	}
	total := 0
	for _, s := range f.streams {
		if !s.paused {
			total += s.buffered
		}
	}
	return total >= bufferBytes
}

// locate hands each stream without a leader to the lane of the broker that leads its partition.
func (f *Fetcher) locate() {
	var failures int
	var last time.Time
	for {
		select {
		case <-f.lost:
		case <-f.ctx.Done():
			return
		}
		if time.Since(last) > 2*time.Second {
			failures = 0
		}
		for _, topic := range f.lostTopics() {
			f.locateTopic(topic)
		}
		failures++
		last = time.Now()
		select {
		case <-time.After(kafka.Backoff(failures) / 2):
		case <-f.opened:
		case <-f.ctx.Done():
		}
	}
}

// lostTopics groups the streams that need a leader by topic.
func (f *Fetcher) lostTopics() (topics [][]*Stream) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range f.streams {
		if s.lane != nil || s.err != nil {
			continue
		}
		at := slices.IndexFunc(topics, func(t []*Stream) bool { return t[0].target.Topic == s.target.Topic && t[0].target.ID == s.target.ID })
		if at < 0 {
			at, topics = len(topics), append(topics, nil)
		}
		topics[at] = append(topics[at], s)
	}
	return topics
}

func (f *Fetcher) locateTopic(streams []*Stream) {
	var topic kafka.Topic
	err := f.client.Do(f.ctx, func(ctx context.Context) (err error) {
		topic, err = f.client.Topic(ctx, streams[0].target.Topic, streams[0].target.ID)
		return err
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, s := range streams {
		switch leader, unserved := topic.Partition(int(s.target.Partition)); {
		case s.err != nil:
		case err != nil:
			s.setback(err)
		case errors.Is(unserved, kerr.UnknownTopicOrPartition):
			s.doubt(f.client.Explain(unserved))
		case unserved != nil:
			s.setback(unserved)
		default:
			s.target.ID, s.leader, s.check = topic.ID, leader, max(s.check, checkEpoch)
			s.lane = f.laneTo(s.leader.Leader)
			s.lane.wake()
		}
	}
}

func (f *Fetcher) laneTo(broker int32) *lane {
	l := f.lanes[broker]
	if l == nil {
		l = &lane{fetcher: f, woken: newSignal()}
		f.lanes[broker] = l
		f.running.Go(l.run)
	}
	return l
}

// setback deals with an explained error: an outage sends the stream to look for its leader again, and
// anything else ends it.
func (s *Stream) setback(err error) {
	switch {
	case s.fetcher.ctx.Err() != nil:
	case errors.Is(err, kafka.ErrEpochAhead):
		s.doubt(err)
	case kafka.Transient(err):
		// Time without an answer does not count towards a doubt.
		s.doubtedSince = time.Time{}
		s.relocate()
	default:
		s.fail(err)
	}
}

// doubt deals with an error that stale metadata can cause for a while, and ends the stream if it lasts.
func (s *Stream) doubt(err error) {
	if s.doubtedSince.IsZero() {
		s.doubtedSince = time.Now()
	}
	if time.Since(s.doubtedSince) > kafka.CallTimeout {
		s.fail(err)
	} else {
		s.relocate()
	}
}

func (s *Stream) relocate() {
	s.lane = nil
	s.fetcher.lost.raise()
}

// signal wakes one goroutine, and remembers at most one call.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() { notify(s) }

func notify(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
