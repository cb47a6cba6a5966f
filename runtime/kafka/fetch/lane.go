package fetch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark.dev/tidemark/runtime/kafka"
	"tidemark.dev/tidemark/runtime/source"
)

const (
	// longPoll is how long a broker holds a request for which it has nothing.
	longPoll = 2 * time.Second
	// pace separates requests once a lane has caught up, so that a steady flow arrives in few, large answers.
	pace = 20 * time.Millisecond
	// urgentPace takes its place where somebody waits for each record. It only keeps failures from spinning.
	urgentPace = 200 * time.Microsecond
	// unsettled is how long after a wake a lane keeps from long polls. Cutting one short costs a new connection.
	unsettled = 500 * time.Millisecond
	// inFlightBytes is divided among the lanes' requests.
	inFlightBytes = 6 << 20
	// topicIDVersion is the version of Fetch that names topics by their IDs.
	topicIDVersion = 13
)

// lane fetches the streams that one broker leads. A broker that hangs holds up no other.
type lane struct {
	fetcher *Fetcher
	woken   signal

	// The fetcher's lock guards these.
	wokenAt time.Time
	// interrupt is set while a long poll is under way.
	interrupt context.CancelFunc
}

// wake says that a stream has joined, or has room again, and is missing from any request under way.
func (l *lane) wake() {
	l.wokenAt = time.Now()
	l.woken.raise()
	if l.interrupt != nil {
		l.interrupt()
	}
}

// ask is a stream's state when a request was made.
type ask struct {
	stream *Stream
	id     kafka.TopicID
	leader kafka.Partition
	at     source.Position
	check  check
	hollow hollow
}

// current reports whether an answer to the request still applies.
func (a ask) current(l *lane) bool { return a.stream.lane == l && a.stream.fetched == a.at }

func (l *lane) run() {
	for ctx := l.fetcher.ctx; ctx.Err() == nil; {
		var paced <-chan time.Time
		if active, behind := l.step(); behind {
			continue
		} else if active {
			paced = time.After(l.fetcher.pace)
		}
		select {
		case <-paced:
		case <-l.woken:
		case <-ctx.Done():
		}
	}
}

// step makes one round of requests. It reports whether any stream had room, and whether more is waiting.
func (l *lane) step() (active, behind bool) {
	f := l.fetcher
	ctx, cancel := context.WithCancel(f.ctx)
	defer cancel()

	f.mu.Lock()
	asks, held := l.asks()
	if len(asks) == 0 {
		f.mu.Unlock()
		return false, false
	}
	if slices.ContainsFunc(asks, ask.needsProof) {
		f.mu.Unlock()
		l.prove(ctx, asks)
		return true, true
	}
	request := l.request(asks)
	if time.Since(l.wokenAt) > unsettled && !held {
		request.MaxWaitMillis = int32(longPoll.Milliseconds())
		l.interrupt = cancel
	} else {
		request.MaxWaitMillis = int32((pace - f.pace).Milliseconds())
	}
	f.mu.Unlock()

	response, err := request.RequestWith(ctx, f.client.Leader(asks[0].leader))
	switch {
	case err != nil:
	case response.Version < topicIDVersion:
		err = kafka.ErrTooOld
	default:
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	var answers []answer
	if err == nil {
		answers = f.answersIn(response, asks)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	l.interrupt = nil
	if err != nil {
		if ctx.Err() == nil {
			l.setback(asks, f.client.Explain(err))
		}
		return true, false
	}
	return true, l.apply(answers)
}

// asks lists the streams that have room. held says that another was filled a moment ago and will soon have.
func (l *lane) asks() (asks []ask, held bool) {
	if l.fetcher.full() {
		l.fetcher.stopped = true
		return nil, false
	}
	for _, s := range l.fetcher.streams {
		if s.lane != l {
			continue
		}
		if s.leftOut = !s.hasRoom(); !s.leftOut {
			asks = append(asks, ask{s, s.target.ID, s.leader, s.fetched, s.check, s.hollow})
		} else if time.Since(s.served) < unsettled {
			held = true
		}
	}
	// A broker exceeds the limits only for the first batch of its answer, so each stream must get to be first.
	slices.SortStableFunc(asks, func(a, b ask) int { return a.stream.served.Compare(b.stream.served) })
	return asks, held
}

func (l *lane) request(asks []ask) *kmsg.FetchRequest {
	f := l.fetcher
	request := kmsg.NewPtrFetchRequest()
	request.MinBytes = 1
	request.MaxBytes = int32(inFlightBytes / len(f.lanes))
	request.SessionEpoch = -1
	if !f.options.Uncommitted {
		request.IsolationLevel = 1
	}
	for _, a := range asks {
		if n := len(request.Topics); n == 0 || request.Topics[n-1].TopicID != a.id {
			request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: a.leader.Topic, TopicID: a.id})
		}
		p := kmsg.NewFetchRequestTopicPartition()
		p.Partition, p.FetchOffset, p.PartitionMaxBytes = a.leader.Number, a.at.Offset, int32(f.portion())
		// The broker refuses another epoch, so no change of leader escapes the check for truncation.
		p.CurrentLeaderEpoch = a.leader.LeaderEpoch
		topic := &request.Topics[len(request.Topics)-1]
		topic.Partitions = append(topic.Partitions, p)
	}
	return request
}

// answer is what a response says about one stream.
type answer struct {
	ask
	err error
	// chunk is nil if no whole batch came.
	chunk *chunk
	end   int64
	// first says that no size limit can have kept a batch back.
	first bool
}

func (f *Fetcher) answersIn(response *kmsg.FetchResponse, asks []ask) []answer {
	type name struct {
		id     kafka.TopicID
		number int32
	}
	parts := make(map[name]*kmsg.FetchResponseTopicPartition, len(asks))
	for _, topic := range response.Topics {
		for i, p := range topic.Partitions {
			parts[name{topic.TopicID, p.Partition}] = &topic.Partitions[i]
		}
	}
	answers := make([]answer, 0, len(asks))
	first := response.ThrottleMillis == 0
	for _, a := range asks {
		p := parts[name{a.id, a.leader.Number}]
		if p == nil {
			continue
		}
		got := answer{ask: a, end: p.LastStableOffset, err: kafka.TopicACL("Read", a.leader.Topic).Code(p.ErrorCode)}
		if f.options.Uncommitted {
			got.end = p.HighWatermark
		}
		if got.err == nil {
			if got.chunk = newChunk(p, a.at, got.end); got.chunk != nil && !f.options.OneReader {
				got.chunk.detach()
			}
		}
		if first && got.err == nil && got.chunk == nil && len(p.RecordBatches) > 0 {
			got.err = errNoProgress(a)
		}
		first = first && len(p.RecordBatches) == 0
		got.first = first && p.PreferredReadReplica < 0
		answers = append(answers, got)
	}
	return answers
}

func errNoProgress(a ask) error {
	return fmt.Errorf("topic %q, partition %d: the broker sent no whole batch for offset %d: %w", a.leader.Topic, a.leader.Number, a.at.Offset, kerr.CorruptMessage)
}

// apply reports whether records came and more are waiting.
func (l *lane) apply(answers []answer) bool {
	var progress, waiting bool
	for _, a := range answers {
		switch s := a.stream; {
		case !a.current(l):
		case errors.Is(a.err, kerr.OffsetOutOfRange):
			s.check = checkBounds
			s.doubt(l.fetcher.client.Explain(a.err))
		case errors.Is(a.err, kerr.CorruptMessage), errors.Is(a.err, kerr.UnknownServerError):
			s.doubt(l.fetcher.client.Explain(a.err))
		case errors.Is(a.err, kerr.InconsistentTopicID):
			s.relocate()
		case a.err != nil:
			s.setback(l.fetcher.client.Explain(a.err))
		default:
			s.doubtedSince = time.Time{}
			if a.chunk != nil {
				s.push(a.chunk)
				progress = true
			} else if a.first {
				s.hollow.observe(s.fetched.Offset, a.end)
			}
			waiting = waiting || s.fetched.Offset < a.end
		}
	}
	return progress && waiting
}

func (l *lane) setback(asks []ask, err error) {
	for _, a := range asks {
		if a.stream.lane == l {
			a.stream.setback(err)
		}
	}
}
