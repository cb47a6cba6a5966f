package fetch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tidemark.dev/tidemark/runtime/kafka"
	"tidemark.dev/tidemark/runtime/source"
)

// check is what a stream's leader must confirm before the stream is fetched again. Each includes the one before.
type check uint8

const (
	checkNothing check = iota
	checkEpoch         // after a change of leader
	checkBounds        // after an offset was out of range
)

// Stream is one partition being read. One goroutine at a time calls its methods.
type Stream struct {
	fetcher *Fetcher
	ready   chan<- struct{}

	// taken and end belong to the caller's goroutine.
	taken source.Position
	end   int64

	// The fetcher's lock guards the rest.
	target  Target
	lane    *lane // nil until the leader is known
	leader  kafka.Partition
	check   check
	fetched source.Position
	chunks  []*chunk
	// buffered is the size of the chunks.
	buffered int
	paused   bool
	// leftOut says that the lane's latest request is not for this stream's position.
	leftOut bool
	// served is when records last came. Those that waited longest are asked for first.
	served       time.Time
	doubtedSince time.Time
	hollow       hollow
	// err follows the chunks.
	err error
}

// Position is that of the next record to take. It moves past markers, aborted records and compacted offsets.
func (s *Stream) Position() source.Position { return s.taken }

// End is where the readable log ended when the records last taken were fetched.
func (s *Stream) End() int64 { return s.end }

// Take passes buffered records to yield, whole batches at a time, until their size reaches limit, and returns
// that size. It does not wait. An error is final, and comes after every record before it: a *source.Loss,
// kafka.ErrReplaced, a fault, or a batch that cannot be read.
func (s *Stream) Take(limit int, yield func(*Record)) (size int, err error) {
	f := s.fetcher
	for size < limit {
		f.mu.Lock()
		if s.paused || len(s.chunks) == 0 {
			if !s.paused {
				err = s.err
			}
			f.mu.Unlock()
			return size, err
		}
		c := s.chunks[0]
		f.mu.Unlock()

		n, err := s.decode(c, limit-size, yield)
		size += n

		f.mu.Lock()
		if err != nil {
			s.chunks, s.buffered, s.lane = nil, 0, nil
			s.err = fmt.Errorf("topic %q, partition %d: the batch at offset %d cannot be read: %w", s.target.Topic, s.target.Partition, s.taken.Offset, err)
		} else if len(c.batches) == 0 {
			s.chunks = slices.Delete(s.chunks, 0, 1)
			s.buffered -= c.size
		}
		s.wakeLanes()
		f.mu.Unlock()
	}
	notify(s.ready)
	return size, nil
}

// wakeLanes wakes the lanes that were waiting for the room that the stream may have made.
func (s *Stream) wakeLanes() {
	if f := s.fetcher; f.stopped && !f.full() {
		f.stopped = false
		for _, l := range f.lanes {
			l.wake()
		}
	}
	if s.leftOut && s.hasRoom() && s.lane != nil {
		s.leftOut = false
		s.lane.wake()
	}
}

// hasRoom leaves half the buffer to take from while the other half is fetched.
func (s *Stream) hasRoom() bool { return !s.paused && s.buffered <= s.fetcher.share()/2 }

// Pause stops or resumes fetching and taking.
func (s *Stream) Pause(paused bool) {
	f := s.fetcher
	f.mu.Lock()
	defer f.mu.Unlock()
	if s.paused = paused; paused {
		s.shed()
	}
	s.wakeLanes()
}

// shed forgets a paused stream's buffer if it is more than its share, or many paused streams with large
// batches would have no bound. The records are fetched again on resuming.
func (s *Stream) shed() {
	if s.buffered > s.fetcher.share() && s.err == nil {
		s.chunks, s.buffered, s.fetched, s.hollow = nil, 0, s.taken, hollow{}
		s.leftOut = true
	}
	for _, c := range s.chunks {
		c.detach()
	}
}

// Close ends the stream and frees its buffer.
func (s *Stream) Close() {
	f := s.fetcher
	f.mu.Lock()
	defer f.mu.Unlock()
	f.streams = slices.DeleteFunc(f.streams, func(other *Stream) bool { return other == s })
	s.chunks, s.buffered = nil, 0
	s.fail(errClosed)
	s.wakeLanes()
}

var errClosed = errors.New("the stream is closed")

func (s *Stream) fail(err error) {
	if s.err == nil {
		s.err, s.lane = err, nil
		notify(s.ready)
	}
}

func (s *Stream) push(c *chunk) {
	s.chunks = append(s.chunks, c)
	s.buffered += c.size
	s.fetched, s.served, s.hollow = c.next, time.Now(), hollow{}
	if s.paused {
		s.shed()
	} else {
		notify(s.ready)
	}
}

// Await calls take, and again whenever the streams that were opened with ready have news, until it returns
// true, wait has passed or ctx ends.
func Await(ctx context.Context, wait time.Duration, ready <-chan struct{}, take func() bool) {
	if take() || wait <= 0 {
		return
	}
	timer := time.NewTimer(wait)
	defer timer.Stop()
	for {
		select {
		case <-ready:
			if take() {
				return
			}
		case <-timer.C:
			return
		case <-ctx.Done():
			return
		}
	}
}
