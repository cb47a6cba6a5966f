package kafkaexchange_test

import (
	"context"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/kafka/kafkatest"
)

const largestFrame = 700 << 10

// numbered starts a frame with its writer and its place among that writer's frames to the partition.
func numbered(writer, number, size int) []byte {
	frame := make([]byte, 8+size)
	binary.BigEndian.PutUint32(frame, uint32(writer))
	binary.BigEndian.PutUint32(frame[4:], uint32(number))
	return frame
}

// wantNumbered requires each writer's frames from 0 to each-1, once and in order.
func wantNumbered(t testing.TB, cursor exchange.Cursor, writers, each int) {
	t.Helper()
	messages, err := read(t, cursor, writers*each)
	must(t, err)
	next := make([]uint32, writers)
	for i, m := range messages {
		writer, number := binary.BigEndian.Uint32(m.Value), binary.BigEndian.Uint32(m.Value[4:])
		if number != next[writer] || int(number) >= each || m.Offset != int64(i) {
			t.Fatalf("message %d is frame %d of writer %d at offset %d, want frame %d", i, number, writer, m.Offset, next[writer])
		}
		next[writer]++
	}
}

func TestAWorkersWritersAndCursors(t *testing.T) {
	t.Parallel()
	const tasks, each = 25, 8
	log, _ := create(t, kafkatest.Shared, tasks)
	var cursors []exchange.Cursor
	done := make(chan error)
	for task := range tasks {
		cursors = append(cursors, log.Read(task, 0))
		go func() {
			w, random := log.NewWriter(), rand.New(rand.NewPCG(1, uint64(task)))
			for number := range each {
				for partition := range tasks {
					size := random.IntN(500)
					if random.IntN(100) == 0 {
						size = largestFrame
					}
					w.Send(partition, numbered(task, number, size))
				}
			}
			err := w.Flush(t.Context())
			if pending, _ := w.Pending(); pending != 0 {
				t.Errorf("%d bytes are pending after a flush", pending)
			}
			done <- err
		}()
	}
	for range tasks {
		must(t, <-done)
	}
	// One at a time, so that the others' buffers are full meanwhile.
	for _, cursor := range cursors {
		wantNumbered(t, cursor, tasks, each)
	}
}

// observe reports the fetches that a fake receives.
func observe(k kafkatest.Kafka, seen func(*kmsg.FetchRequest)) {
	k.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Fetch}, Observe: true, Count: -1, When: func(r kmsg.Request) bool {
		seen(r.(*kmsg.FetchRequest))
		return false
	}})
}

func TestACursorThatIsNotReadStopsFetchingAndHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	k := kafkatest.NewFake(t, kfake.NumBrokers(1))
	log, _ := create(t, k, 2)
	const frames = 30
	w := log.NewWriter()
	for number := range frames {
		w.Send(0, numbered(0, number, largestFrame))
		w.Send(1, numbered(0, number, largestFrame))
	}
	must(t, w.Flush(t.Context()))
	asked := make(chan int64, 10_000)
	observe(k, func(r *kmsg.FetchRequest) {
		for _, p := range r.Topics[0].Partitions {
			if p.Partition == 0 {
				asked <- p.FetchOffset
			}
		}
	})
	furthest := int64(0)
	follow := func() {
		for len(asked) > 0 {
			offset := <-asked
			if offset < furthest {
				t.Fatalf("offset %d was fetched again after %d", offset, furthest)
			}
			furthest = offset
		}
	}
	stalled := log.Read(0, 0)
	wantNumbered(t, log.Read(1, 0), 1, frames)
	if follow(); furthest*largestFrame > 4<<20 {
		t.Fatalf("the cursor that is not read has fetched %d frames", furthest)
	}
	wantNumbered(t, stalled, 1, frames)
	follow()
}

func TestANewCursorDoesNotWaitOutALongPoll(t *testing.T) {
	t.Parallel()
	k := kafkatest.NewFake(t, kfake.NumBrokers(1))
	log, _ := create(t, k, 2)
	write(t, log.NewWriter(), 1, "a")
	held := make(chan struct{})
	k.Fake.ControlKey(int16(kmsg.Fetch), func(r kmsg.Request) (kmsg.Response, error, bool) {
		if r.(*kmsg.FetchRequest).MaxWaitMillis == 0 {
			return nil, nil, false
		}
		close(held)
		return nil, nil, true // never answered
	})
	log.Read(0, 0)
	<-held
	// The client would give up on the long poll only after six seconds.
	messages, err := log.Read(1, 0).Next(t.Context(), 5*time.Second)
	if err != nil || len(messages) != 1 {
		t.Fatalf("got %v, %v", messages, err)
	}
}

func wantStuck(t testing.TB, w exchange.Writer, wait time.Duration, bytes int) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), wait)
	defer cancel()
	if err := w.Flush(ctx); !errors.Is(err, context.DeadlineExceeded) {
		t.Fatalf("Flush returned %v", err)
	}
	if pending, err := w.Pending(); pending != bytes || err != nil {
		t.Fatalf("Pending returned %d, %v, want %d", pending, err, bytes)
	}
}

func TestFlushWaitsForItsOwnEarlierFramesAlone(t *testing.T) {
	t.Parallel()
	k := kafkatest.NewFake(t, kfake.NumBrokers(1))
	log, topic := create(t, k, 3)
	refuse := func(partition int32) *kfake.FaultHandle {
		return k.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: topic, Partitions: []int32{partition}, Err: kerr.NotEnoughReplicas, Count: -1})
	}
	first, second := refuse(0), refuse(1)
	w := log.NewWriter()
	w.Send(0, []byte("early"))
	flushed := make(chan error, 1)
	go func() { flushed <- w.Flush(t.Context()) }()
	wantStuck(t, w, 200*time.Millisecond, 5)
	write(t, log.NewWriter(), 2, "other")

	w.Send(1, []byte("later"))
	w.Send(2, []byte("overtakes"))
	wantFrames(t, log.Read(2, 0), 0, "other", "overtakes")
	if len(flushed) > 0 {
		t.Fatal("a later frame ended the flush")
	}
	first.Remove()
	must(t, <-flushed)
	wantStuck(t, w, 50*time.Millisecond, 5)
	second.Remove()
	must(t, w.Flush(t.Context()))
}

func TestAfterAFailureAWriterDropsEverything(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name   string
		code   *kerr.Error
		size   int
		reason fault.Reason
		phrase string
	}{
		{"hole", kerr.OutOfOrderSequenceNumber, 1, "", "OUT_OF_ORDER_SEQUENCE_NUMBER"},
		{"denied", kerr.TopicAuthorizationFailed, 1, fault.AccessDenied, "Write on topic"},
		{"limit lowered", kerr.MessageTooLarge, 1, fault.TopicUnsafe, "max.message.bytes"},
		{"frame too large", nil, 1 << 20, "", "above the limit"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			k := kafkatest.NewFake(t, kfake.NumBrokers(1))
			log, topic := create(t, k, 1)
			w := log.NewWriter()
			write(t, w, 0, "before")
			if c.code != nil {
				k.Fake.Fault(kfake.Fault{Keys: []kmsg.Key{kmsg.Produce}, Topic: topic, Err: c.code})
			}
			w.Send(0, make([]byte, c.size))
			kafkatest.WantError(t, w.Flush(t.Context()), c.reason, c.phrase)
			w.Send(0, []byte("dropped"))
			pending, err := w.Pending()
			if kafkatest.WantError(t, err, c.reason, c.phrase); pending != 0 {
				t.Errorf("%d bytes are pending", pending)
			}
			write(t, log.NewWriter(), 0, "after")
			wantFrames(t, log.Read(0, 0), 0, "before", "after")
		})
	}
}
