//go:build servers

package crash

import (
	"cmp"
	"encoding/json"
	"fmt"
	"testing"

	"github.com/jackc/pgx/v5"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/workload"
)

// sinkMark returns the merger's offset up to which PostgreSQL has every row.
func sinkMark(t *testing.T, p *rig.Pipeline) int64 {
	t.Helper()
	marks, err := rig.Query[int64](p, "SELECT input_offset FROM tidemark_marks")
	rig.Must(t, err)
	return marks[0]
}

// checkMergerIsBehind expects PostgreSQL to have rows that the merger will make again.
func checkMergerIsBehind(t *testing.T, p *rig.Pipeline) {
	t.Helper()
	if _, merger := p.Checkpoint(p.Merger()); merger.Offset >= sinkMark(t, p) {
		t.Fatalf("not at the boundary: the merger's checkpoint, at %d, is not behind PostgreSQL", merger.Offset)
	}
}

// published returns how many events the latest revisions in a sink add up to.
func published(p *rig.Pipeline, sink int) (events int64, err error) {
	rows, err := p.Rows(p.Spec().Sinks[sink], "results")
	latest := map[string]int64{}
	for _, row := range rows {
		var r workload.Result
		err = cmp.Or(err, json.Unmarshal(row, &r))
		latest[fmt.Sprint(r.WindowStart, r.Dimensions)] = r.EventCount
	}
	for _, n := range latest {
		events += n
	}
	return events, err
}

// awaitPublished waits until some sinks show every record that has been sent, and returns the count of events.
func awaitPublished(p *rig.Pipeline, feed *rig.Feed, sinks ...int) int64 {
	counted := p.AwaitRecords(feed.Taken()).Totals.Counters.Counted
	for _, sink := range sinks {
		p.Await(fmt.Sprintf("the results in sink %d", sink), func() error {
			events, err := published(p, sink)
			return cmp.Or(err, rig.Expect(events == counted, "it has %d events of %d", events, counted))
		})
	}
	return counted
}

func awaitHeld(p *rig.Pipeline, hold *rig.Hold, writes int) {
	p.Await("writes to be held", func() error { return rig.Expect(hold.Waiting() >= writes, "%d of %d are", hold.Waiting(), writes) })
}

// crashAndFinish kills every worker while records arrive, ends what held them, and checks the recovery.
func crashAndFinish(p *rig.Pipeline, feed *rig.Feed, release func()) {
	stop := feed.Trickle()
	p.Kill()
	release()
	p.Workers[0].LoseDisk()
	p.Start()
	p.AwaitReady()
	stop()
	feed.Finish()
}

func TestKilledAfterReadingBeforeCheckpoint(t *testing.T) {
	t.Parallel()
	p, feed := running(t, rig.Options{})
	saved := int64(feed.Taken())
	hold := p.Store.HoldWrites("/tasks/shard-", "/manifest-")
	feed.Send(5000)
	awaitPublished(p, feed, postgresSink)
	awaitHeld(p, hold, p.Merger())

	crashAndFinish(p, feed, func() {
		for shard := range p.Merger() {
			if covered := p.Checkpointed(shard); covered != saved {
				t.Fatalf("not at the boundary: shard %d has checkpointed %d offsets, not %d", shard, covered, saved)
			}
		}
		hold.Release()
	})
}

func TestKilledAfterCheckpointBeforeSinkWrite(t *testing.T) {
	t.Parallel()
	p, feed := running(t, rig.Options{})
	before := awaitPublished(p, feed, postgresSink)
	conn, err := pgx.Connect(t.Context(), p.Database)
	rig.Must(t, err)
	defer conn.Close(t.Context())
	_, err = conn.Exec(t.Context(), "BEGIN; LOCK TABLE revenue IN EXCLUSIVE MODE")
	rig.Must(t, err)

	feed.Send(5000)
	p.AwaitCheckpoints()
	counted := awaitPublished(p, feed, kafkaSink, filesSink)
	p.Await("the merger to wait for the lock", func() error {
		waiting, err := rig.Query[int32](p, "SELECT pid FROM pg_locks JOIN pg_database d ON d.oid = database WHERE NOT granted AND datname = current_database()")
		return cmp.Or(err, rig.Expect(len(waiting) > 0, "no session waits"))
	})

	crashAndFinish(p, feed, func() {
		if events, err := published(p, postgresSink); err != nil || events != before || counted <= before {
			t.Fatalf("not at the boundary: PostgreSQL went from %d to %d of %d events (%v)", before, events, counted, err)
		}
		if _, merger := p.Checkpoint(p.Merger()); merger.Emitted > sinkMark(t, p) {
			t.Errorf("the merger has checkpointed rows up to %d, which PostgreSQL has not confirmed", merger.Emitted)
		}
		_, err := conn.Exec(t.Context(), "ROLLBACK")
		rig.Must(t, err)
	})
}

// The sink has taken a write, but the merger never hears so.
func TestKilledAfterCheckpointBeforeSinkConfirms(t *testing.T) {
	t.Parallel()
	p, feed := prepare(t, shared, rig.Options{}, workload.Options{})
	p.Edit(func(s *spec) { s.Sinks[filesSink].Files.URL = "s3://" + p.Bucket + "/out?endpoint=" + p.Store.URL })
	warmUp(t, p, feed)
	hold := p.Store.HoldAnswers("/out/", ".commit")
	feed.Send(5000)
	p.AwaitCheckpoints()
	awaitPublished(p, feed, postgresSink)
	awaitHeld(p, hold, 1)

	crashAndFinish(p, feed, func() {
		checkMergerIsBehind(t, p)
		hold.Release()
	})
}

func TestKilledAfterSinkWriteBeforeCheckpointIsConfirmed(t *testing.T) {
	t.Parallel()
	for name, holdBy := range map[string]func(*rig.Proxy, ...string) *rig.Hold{
		"the checkpoint is lost": (*rig.Proxy).HoldWrites,
		"its answer is lost":     (*rig.Proxy).HoldAnswers,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, feed := running(t, rig.Options{})
			hold := holdBy(p.Store, "/tasks/merger/manifest-")
			awaitHeld(p, hold, 1)
			feed.Send(5000)
			awaitPublished(p, feed, postgresSink, kafkaSink, filesSink)
			awaitHeld(p, hold, 1)

			crashAndFinish(p, feed, func() {
				checkMergerIsBehind(t, p)
				hold.Release()
			})
		})
	}
}

// The zombie never learns that its tasks have moved, as on a node that is cut off from Kubernetes alone.
func TestFrozenWorkerWakesAfterItsTasksHaveMoved(t *testing.T) {
	t.Parallel()
	p, feed := running(t, rig.Options{})
	heir, zombie := p.Workers[0], p.Workers[1]
	stop := feed.Trickle()
	// It freezes in the middle of a checkpoint, which reaches the store only after the heir's claim.
	hold := p.Store.HoldWrites("/tasks/merger/manifest-")
	awaitHeld(p, hold, 1)
	zombie.Freeze()
	zombie.CutOff = true
	hold.Lift()
	p.Assign(heir)
	feed.Send(4000)
	feed.Drain()
	p.AwaitReady()
	hold.Release()

	zombie.Thaw()
	feed.Send(4000)
	p.Await("the zombie to be fenced", func() error {
		status, err := zombie.Status()
		for _, task := range status.Tasks {
			err = cmp.Or(err, rig.Expect(task.Phase != control.Running, "it runs task %d", task.Task))
		}
		return cmp.Or(err, rig.Expect(!status.Ready && len(status.Tasks) == 2, "its status is %+v", status))
	})
	// Its reader goes on sending frames beside the heir's.
	feed.Send(4000)
	feed.Drain()

	zombie.CutOff = false
	p.Assign(zombie, heir)
	p.AwaitReady()
	stop()
	feed.Finish()
}
