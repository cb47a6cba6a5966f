//go:build servers

package crash

import (
	"cmp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/servers"
	"tidemark.dev/tidemark/test/workload"
)

const (
	idleTimeout = 2 * time.Second
	exchangeMiB = 1
	// memoryLimit is what a worker stays below, whatever waits in the source.
	memoryLimit = 256 << 20
)

// longInput spans several times the allowed lateness, so a partition that was wrongly idle turns events late.
var longInput = workload.Options{Records: 100_000, Span: 100 * time.Hour}

func impatient(s *spec) {
	s.Watermark.IdleTimeout.Duration, s.Exchange.MaxMiB = idleTimeout, exchangeMiB
}

// exchangeBytes adds up the frames that have not been trimmed.
func exchangeBytes(t *testing.T, p *rig.Pipeline) (bytes int) {
	t.Helper()
	topic := p.Config.Identity()
	client := p.Kafka.Client(t, kgo.ConsumeTopics(topic))
	defer client.Close()
	starts, startErr := kadm.NewClient(client).ListStartOffsets(t.Context(), topic)
	ends, err := kadm.NewClient(client).ListEndOffsets(t.Context(), topic)
	rig.Must(t, cmp.Or(startErr, err, starts.Error(), ends.Error()))
	p.Await("the exchange's frames", func() (err error) {
		for _, r := range client.PollFetches(nil).Records() { //nolint:staticcheck // A nil context polls without waiting.
			bytes += len(r.Value)
			starts[topic][r.Partition] = kadm.ListedOffset{Offset: r.Offset + 1}
		}
		for n, end := range ends[topic] {
			err = cmp.Or(err, rig.Expect(starts[topic][n].Offset >= end.Offset, "partition %d is not read to its end", n))
		}
		return err
	})
	return bytes
}

func atCap(partition control.PartitionStatus) bool {
	return strings.Contains(partition.Waiting, "spec.exchange.maxMiB")
}

// fillExchange sends small portions until every reader has paused at the cap.
func fillExchange(p *rig.Pipeline, feed *rig.Feed) {
	for full := false; !full; {
		feed.Send(500)
		feed.SendMalformed(1500)
		ends := p.Ends()[p.Topic()]
		p.AwaitStatus("each reader to read or to pause", func(s control.Status) bool {
			full = !slices.ContainsFunc(s.Partitions, func(r control.PartitionStatus) bool { return !atCap(r) })
			return len(s.Partitions) == len(ends) &&
				!slices.ContainsFunc(s.Partitions, func(r control.PartitionStatus) bool { return !atCap(r) && r.Offset < ends[r.Partition] })
		})
	}
}

func watermarksBefore(p *rig.Pipeline, limit time.Time) error {
	status, err := p.Status()
	for _, task := range status.Tasks {
		err = cmp.Or(err, rig.Expect(task.Watermark.Before(limit), "task %d has reached %v", task.Task, task.Watermark))
	}
	return err
}

func checkMemory(t *testing.T, p *rig.Pipeline) {
	t.Helper()
	for _, w := range p.Workers {
		peak := w.PeakMemory()
		if t.Logf("%s has used at most %d MiB", w.Name, peak>>20); peak > memoryLimit {
			t.Errorf("that is more than %d MiB", memoryLimit>>20)
		}
	}
}

// outage kills a server that checkpoints depend on. The readers pause at the cap while days of input pile up.
func outage(t *testing.T, r rig.Rig, server *servers.Process, reason string) {
	p, feed := prepare(t, r, rig.Options{Edit: impatient}, longInput)
	warmUp(t, p, feed)
	rig.Must(t, server.Kill())
	fillExchange(p, feed)
	if problem := p.AwaitProblem(reason); problem.Stalled {
		t.Error("an outage is reported as needing a person")
	}
	paused := func() error {
		status, err := p.Status()
		for _, partition := range status.Partitions {
			err = cmp.Or(err, rig.Expect(atCap(partition), "a reader is at %+v", partition))
		}
		return err
	}
	p.Throughout(idleTimeout, "the readers stay paused", paused)
	feed.Send(feed.Left())
	p.Throughout(2*idleTimeout, "the readers stay paused", paused)
	bytes := exchangeBytes(t, p)
	if t.Logf("the exchange holds %d KiB", bytes>>10); bytes > 2*exchangeMiB<<20 {
		t.Errorf("that is far beyond its cap of %d MiB", exchangeMiB)
	}

	rig.Must(t, server.Start())
	feed.Finish()
	checkMemory(t, p)
}

func TestPostgresOutage(t *testing.T) {
	t.Parallel()
	r := shared
	r.Postgres = servers.NewPostgres(t, servers.PostgresOptions{})
	outage(t, r, r.Postgres.Process, "SinksUnavailable")
}

func TestS3Outage(t *testing.T) {
	t.Parallel()
	r := shared
	r.S3 = servers.NewS3(t, servers.S3Options{})
	outage(t, r, r.S3.Process, "CheckpointsUnavailable")
}

// A dead reader's partitions are not idle: the other reader must not carry the watermark past their backlog.
func TestWorkerDownForLongerThanIdleTimeout(t *testing.T) {
	t.Parallel()
	p, feed := prepare(t, shared, rig.Options{Edit: func(s *spec) { s.Watermark.IdleTimeout.Duration = idleTimeout }}, workload.Options{Span: longInput.Span})
	warmUp(t, p, feed)
	p.AwaitStatus("every partition to be idle", func(s control.Status) bool {
		return !slices.ContainsFunc(s.Partitions, func(r control.PartitionStatus) bool { return !r.Idle })
	})
	p.Workers[0].Kill()
	killedAt := feed.Now()
	heldBack := func() error { return watermarksBefore(p, killedAt.Add(2*workload.Window)) }
	p.Throughout(2*idleTimeout, "the watermark waits", heldBack)
	feed.Send(feed.Left())
	p.Throughout(2*idleTimeout, "the watermark waits", heldBack)
	p.Start()
	feed.Finish()
}
