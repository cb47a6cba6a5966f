// Package sim runs real workers in a simulated world, through faults and edits that a seed chooses, and checks
// that the pipeline keeps its promises and recovers unaided. docs/simulation.md says how to use it.
package sim

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"

	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/test/sim/loop"
	"tidemark.dev/tidemark/test/sim/world"
)

// Options choose a run.
type Options struct {
	Workload NewWorkload
	Seed     uint64
	// Variant, if not 0, has the seed choose only the rules and an input whose verdicts no timing can change.
	// The variant chooses the rest: replicas, frame size, checkpoint timing and faults.
	Variant uint64
	// Trace, if set, receives a line for everything that happens.
	Trace io.Writer
}

const (
	// turmoil is how long records arrive and faults begin.
	turmoil = 10 * time.Second
	// patience is how long a healed pipeline may take to settle.
	patience = 150 * time.Second
)

// origin is the time at which every run starts.
var origin = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// run is the state of one simulation.
type run struct {
	*world.World
	faults   faultSet
	history  History
	workload Workload

	producer
	operator
	inspector
	// ambushes are the faults that wait for some process to write.
	ambushes []*ambush
	// calm is the elapsed time by which every fault that has begun is over.
	calm time.Duration
}

// Run simulates one pipeline. It returns the books, which are all that the sinks hold in the end apart from
// revision numbers, or the first broken promise.
func Run(o Options) (books string, err error) {
	random := rand.New(rand.NewPCG(o.Seed, 2*o.Variant))
	r := &run{World: &world.World{Loop: loop.New(random, origin), Trace: o.Trace}}
	defer r.Close()
	r.input = rand.New(rand.NewPCG(o.Seed, 1))
	r.faults = chooseFaults(random, o.Variant != 0)
	r.history = History{Steady: o.Variant != 0, MayFork: r.faults.has(restores | resets), Bulky: r.faults.has(flood)}
	r.workload = o.Workload(r.input, &r.history)
	r.Tracef("faults: %s", r.faults)

	r.OnWrite, r.Store.OnChange, r.Exchange.OnAppend = r.spring, r.inspectStore, r.inspectExchange
	for i := range r.Sinks {
		r.Sinks[i].OnRow = func(owner sink.Owner, row sink.Row) {
			if r.Trace != nil {
				r.Tracef("sink-%d takes %.300s", i, row.Value)
			}
			r.Fail(r.workload.Observe(i, owner.Generation, row))
		}
	}
	r.planInput()
	r.deploy()
	r.planFaults()
	r.inspectLeads(nil)
	if err := r.play(); err != nil {
		return "", fmt.Errorf("seed %d (%s): %w", o.Seed, r.faults, err)
	}
	return r.workload.Books(), nil
}

func (r *run) play() error {
	if err := r.Run(turmoil); err != nil {
		return err
	}
	if r.Weather.Late {
		r.lasts(world.LongestDelay)
	}
	r.Weather, r.ambushes, r.healed = world.Weather{}, nil, true
	closing := time.UnixMilli(r.workload.Horizon()).Sub(origin) + r.history.Skew
	if r.history.Steady {
		closing = max(closing, 4*turmoil) // The closing records are input too, so no variant may move them.
	}
	for r.Elapsed() < max(r.calm, closing) {
		if err := r.Run(max(r.calm, closing) - r.Elapsed()); err != nil {
			return err
		}
	}
	r.Tracef("all is healed")
	r.produceClosing()
	r.noteExchange()

	// All must be well twice in a row, so that nothing is still on its way.
	for deadline, well := r.Elapsed()+patience, 0; well < 2; {
		if err := r.Run(700 * time.Millisecond); err != nil {
			return err
		}
		if err := r.settled(); err == nil {
			well++
		} else if well = 0; r.Elapsed() > deadline {
			return errors.Join(fmt.Errorf("%s after all was healed: %w", patience, err), r.problems())
		}
	}
	return nil
}

// lasts notes that a fault goes on for some time.
func (r *run) lasts(d time.Duration) { r.calm = max(r.calm, r.Elapsed()+d) }

// later calls event after a delay that counts as part of a fault.
func (r *run) later(delay time.Duration, event func()) {
	r.lasts(delay)
	r.After(delay, event)
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
