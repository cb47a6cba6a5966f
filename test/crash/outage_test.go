//go:build servers

package crash

import (
	"cmp"
	"context"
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
	// During an outage, more than memoryLimit piles up in the source for each of two workers.
	memoryLimit            = 256 << 20
	ballast, ballastRecord = 3 * memoryLimit, 256 << 10
)

// longInput spans several times the allowed lateness, so a partition that was wrongly idle turns events late.
var longInput = workload.Options{Records: 40_000, Span: 100 * time.Hour}

func impatient(s *spec) {
	s.Watermark.IdleTimeout.Duration, s.Exchange.MaxMiB = idleTimeout, exchangeMiB
}

// exchangeBytes adds up the frames that have not been trimmed. It fails if they are trimmed meanwhile.
func exchangeBytes(t *testing.T, p *rig.Pipeline) (bytes int, err error) {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	topic := p.Config.Identity()
	client := p.Kafka.Client(t, kgo.ConsumeTopics(topic))
	defer client.Close()
	next, startErr := kadm.NewClient(client).ListStartOffsets(ctx, topic)
	ends, err := kadm.NewClient(client).ListEndOffsets(ctx, topic)
	err = cmp.Or(startErr, err, next.Error(), ends.Error())
	for n, end := range ends[topic] {
		for err == nil && next[topic][n].Offset < end.Offset {
			fetches := client.PollFetches(ctx)
			for _, r := range fetches.Records() {
				bytes += len(r.Value)
				next[topic][r.Partition] = kadm.ListedOffset{Offset: r.Offset + 1}
			}
			err = fetches.Err()
		}
	}
	return bytes, err
}

func atCap(partition control.PartitionStatus) bool {
	return strings.Contains(partition.Waiting, "spec.exchange.maxMiB")
}

// fillExchange sends small portions until every reader has paused at the cap.
func fillExchange(p *rig.Pipeline, feed *rig.Feed) {
	for full := false; !full; {
		feed.Send(200)
		feed.SendMalformed(2000, 1) // Unlike purchases, each takes room on its way to the merger.
		ends := p.Ends()[p.Topic()]
		p.AwaitStatus("each reader to read or to pause", func(s control.Status) bool {
			full = !slices.ContainsFunc(s.Partitions, func(r control.PartitionStatus) bool { return !atCap(r) })
			return len(s.Partitions) == len(ends) &&
				!slices.ContainsFunc(s.Partitions, func(r control.PartitionStatus) bool { return !atCap(r) && r.Offset < ends[r.Partition] })
		})
	}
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
	// A reader may get some room back from a shard's last checkpoint, and this takes that up.
	feed.SendMalformed(4000, 1)
	feed.SendMalformed(ballast/ballastRecord, ballastRecord)
	sent := int64(feed.Taken())
	heldBack := func() error {
		status, err := p.Status()
		return cmp.Or(err, rig.Expect(status.Totals == nil || status.Totals.Counters.Records < sent, "the totals are %+v", status.Totals))
	}
	p.Throughout(idleTimeout, "the readers are held back", heldBack)
	feed.Send(feed.Left())
	p.Throughout(2*idleTimeout, "the readers are held back", heldBack)
	p.Await("the exchange to rest near its cap", func() error {
		bytes, err := exchangeBytes(t, p)
		t.Logf("the exchange holds %d KiB", bytes>>10)
		return cmp.Or(err, rig.Expect(bytes < 2*exchangeMiB<<20, "it holds %d bytes", bytes))
	})
	checkMemory(t, p)

	rig.Must(t, server.Start())
	feed.Finish()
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
	heldBack := func() error {
		status, err := p.Status()
		for _, task := range status.Tasks {
			err = cmp.Or(err, rig.Expect(task.Watermark.Before(killedAt.Add(2*workload.Window)), "task %d has reached %v", task.Task, task.Watermark))
		}
		return err
	}
	p.Throughout(2*idleTimeout, "the watermark waits", heldBack)
	feed.Send(feed.Left())
	p.Throughout(2*idleTimeout, "the watermark waits", heldBack)
	p.Start()
	feed.Finish()
}
