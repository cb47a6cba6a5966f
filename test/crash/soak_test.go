//go:build servers

package crash

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/workload"
)

var (
	kills    = flag.Int("kills", 15, "how many workers the soak test kills")
	soakSeed = flag.Uint64("seed", 1, "the seed of the soak test's input and of its choices")
)

// TestSoak kills random workers at random moments while records arrive. Some come back without their disk, and
// now and then one is frozen while its tasks move.
func TestSoak(t *testing.T) {
	t.Parallel()
	const (
		longestLife = time.Second
		// Every so many kills the pipeline must have moved, so that the kills hit work and not only start-ups.
		progressEvery = 5
	)
	random := rand.New(rand.NewPCG(*soakSeed, 0))
	input := workload.Options{Seed: *soakSeed, Records: 30_000 + 1000**kills, Span: 100 * time.Hour}
	p, feed := prepare(t, shared, rig.Options{Workers: 3, Shards: 3, Edit: func(s *spec) {
		s.EmitInterval.Duration, s.Checkpoints.Interval.Duration = 200*time.Millisecond, 300*time.Millisecond
	}}, input)
	warmUp(t, p, feed)

	began, stop := time.Now(), feed.Trickle()
	var ready, mergers, disks, freezes int
	var accounted int64
	for kill := 1; kill <= *kills; kill++ {
		victim := p.Workers[random.IntN(len(p.Workers))]
		if random.IntN(10) == 0 {
			freezes++
			zombie := p.Workers[random.IntN(len(p.Workers))]
			zombie.Freeze()
			order := slices.Clone(p.Workers)
			random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
			p.Assign(order...)
			time.Sleep(time.Duration(random.Int64N(int64(longestLife))))
			zombie.Thaw()
		}
		feed.Send(feed.Left() / (*kills - kill + 20))
		time.Sleep(time.Duration(random.Int64N(int64(longestLife))))

		if status, err := victim.Status(); err == nil && status.Ready {
			ready++
		}
		if slices.Contains(p.Config.Workers[victim.Name].Run, p.Merger()) {
			mergers++
		}
		victim.Kill()
		if random.IntN(4) == 0 {
			disks++
			victim.LoseDisk()
		}
		victim.Start()

		if kill%progressEvery == 0 {
			accounted = p.AwaitStatus("progress", func(s control.Status) bool {
				return s.Totals != nil && s.Totals.Counters.Records > accounted
			}).Totals.Counters.Records
		}
	}
	stop()
	t.Logf("%d kills in %v: %d of a ready worker, %d of the merger's, %d with the disk lost; %d freezes with tasks moved; %d of %d records accounted for meanwhile",
		*kills, time.Since(began).Round(time.Second), ready, mergers, disks, freezes, accounted, feed.Taken())
	feed.Finish()
	awaitNoOrphans(t, p)
}
