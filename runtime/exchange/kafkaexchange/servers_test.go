//go:build servers

package kafkaexchange_test

import (
	"testing"
	"time"

	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/kafka/kafkatest"
)

// With one of two brokers dead, half the partitions change leader and all are below their in-sync minimum.
func TestNothingIsLostOrRepeatedInOutages(t *testing.T) {
	const partitions, size = 4, 1000
	log, _ := create(t, kafkatest.Shared, partitions)
	var cursors []exchange.Cursor
	for partition := range partitions {
		cursors = append(cursors, log.Read(partition, 0))
	}
	w, sent := log.NewWriter(), 0
	send := func(n int) {
		for range n {
			for partition := range partitions {
				w.Send(partition, numbered(0, sent, size))
			}
			sent++
			time.Sleep(time.Millisecond)
		}
	}
	send(200)
	broker := kafkatest.Real.Brokers[0]
	must(t, broker.Kill())
	send(200)
	time.Sleep(8 * time.Second) // the controller fences a broker after five
	if pending, err := w.Pending(); pending < 200*partitions*size || err != nil {
		t.Errorf("frames were acknowledged or failed: Pending returned %d, %v", pending, err)
	}
	must(t, broker.Start())
	send(200)
	must(t, w.Flush(t.Context()))

	// Then no broker answers, for longer than any time-out of the clients, and requests are carried out late.
	for _, broker := range kafkatest.Real.Brokers {
		must(t, broker.Freeze())
	}
	send(200)
	_, _, err := log.Bounds(t.Context())
	kafkatest.WantError(t, err, "", "no answer in time")
	time.Sleep(6 * time.Second)
	for _, broker := range kafkatest.Real.Brokers {
		must(t, broker.Thaw())
	}
	must(t, w.Flush(t.Context()))
	for _, cursor := range cursors {
		wantNumbered(t, cursor, 1, sent)
	}
	var bounds []exchange.Bounds
	kafkatest.Eventually(t, "the cluster has settled", func() bool {
		_, bounds, err = log.Bounds(t.Context())
		return err == nil
	})
	for partition, b := range bounds {
		if b.End != int64(sent) {
			t.Errorf("partition %d has %d frames, want %d", partition, b.End, sent)
		}
	}
}
