//go:build servers

package kafkasink_test

import (
	"bytes"
	"os/exec"
	"strings"
	"testing"
	"time"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/kafka/kafkatest"
	"tidemark.dev/tidemark/runtime/sink"
)

// consume reads the committed values with kcat, which shares no code with the sink.
func consume(t testing.TB, k kafkatest.Kafka, topic string, _ int64) (values [][]byte) {
	t.Helper()
	kcat := exec.CommandContext(t.Context(), "kcat", "-b", strings.Join(k.Addrs, ","), "-C", "-t", topic, "-e", "-q",
		"-X", "isolation.level=read_committed", "-X", "fetch.wait.max.ms=10", "-X", "queued.min.messages=1000000")
	var complaints bytes.Buffer
	kcat.Stderr = &complaints
	output, err := kcat.Output()
	if err != nil {
		t.Fatalf("kcat: %v: %s", err, &complaints)
	}
	for line := range bytes.Lines(output) {
		values = append(values, bytes.TrimSuffix(line, []byte("\n")))
	}
	return values
}

func TestCompactionKeepsTheNewestRevisionAndTheCommittedMark(t *testing.T) {
	t.Parallel()
	d := newDestination(kafkatest.Shared)
	for _, topic := range []string{d.topic, d.topic + ".marks"} {
		d.Create(t, topic, 1, "cleanup.policy=compact", "segment.ms=1", "min.cleanable.dirty.ratio=0", "delete.retention.ms=0")
	}
	session, mark := d.claim(t, 1)
	for revision := range int64(5) {
		write(t, session, &mark, revision+1)
	}
	must(t, d.leaveOpen(t, `{"version":1,"generation":9}`).EndTransaction(t.Context(), false))

	// Compaction spares the last segment, so another pipeline moves both topics on.
	other := d
	other.identity += "2"
	otherSession, otherMark := other.claim(t, 1)
	row := results(9)
	row[0].Key = []byte("another window")
	kafkatest.Eventually(t, "the topics are compacted", func() bool {
		time.Sleep(100 * time.Millisecond)
		_, err := otherSession.Write(t.Context(), row, otherMark)
		must(t, err)
		d.wantPeek(t, mark)
		ours := func(topic, phrase string) int {
			return bytes.Count(bytes.Join(d.committed(t, topic), nil), []byte(phrase))
		}
		return ours(d.topic, `"revision":4`) == 0 && ours(d.topic+".marks", `"offset":4`) == 0
	})
	if got := d.committed(t, d.topic); !bytes.Equal(got[0], results(5)[0].Value) {
		t.Errorf("got %s", got)
	}
	if _, claimed := d.claim(t, 1); claimed != mark {
		t.Errorf("got %+v, want %+v", claimed, mark)
	}
}

// The broker carries out the requests of the failed write when it wakes, perhaps during the next claim.
func TestAWriteToAFrozenBrokerEndsAndNeverLandsLate(t *testing.T) {
	d, broker := newDestination(kafkatest.Shared), kafkatest.Real.Brokers[0]
	session, mark := d.claim(t, 1)
	write(t, session, &mark, 1)
	must(t, broker.Freeze())
	next := mark
	next.Offset++
	_, err := session.Write(t.Context(), results(2), next)
	must(t, broker.Thaw())
	kafkatest.WantError(t, err, "", "no answer in time")
	session.Close()

	var claimed sink.Mark
	kafkatest.Eventually(t, "the broker is back", func() bool {
		session, claimed, err = d.open().Claim(t.Context(), task, mark.Owner)
		if fault.ReasonOf(err) != "" {
			t.Fatalf("an outage was taken for a fault: %v", err)
		}
		return err == nil
	})
	defer session.Close()
	if claimed != mark {
		t.Fatalf("got %+v, want %+v", claimed, mark)
	}
	write(t, session, &mark, 2)
	d.wantResults(t, 1, 2)
}
