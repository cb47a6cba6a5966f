package generation

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/runtime/checkpoint"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/runtime/workload"
)

// start is one attempt to begin a generation.
type start struct {
	*Site
	config   *control.Config
	workload workload.Rules
	owner    checkpoint.Owner

	chain  *checkpoint.Chain
	record Record
	next   Generation
	// savepoint is what a restore starts from.
	savepoint *opened
}

// Ensure makes the running generation satisfy a configuration. The caller runs no merger and no reader meanwhile,
// but keeps the running generation's shards going. It may be interrupted anywhere, and run by two leaders at once.
func (s *Site) Ensure(ctx context.Context, config *control.Config, leader string) error {
	rules, err := workload.For(config)
	if err != nil {
		return err
	}
	head, record, err := s.readRecord(ctx)
	if fault.ReasonOf(err) == fault.CheckpointCorrupt && config.Restore != nil {
		err = nil
	}
	if err != nil || record.Satisfies(config) {
		return err
	}
	if record.UID != config.UID && record.Running != nil {
		if err := s.checkAbandoned(ctx, record.Running); err != nil {
			return err
		}
	}
	st := &start{Site: s, config: config, workload: rules, record: record, owner: checkpoint.Owner{Name: leader, Serial: config.Serial}}
	defer func() { st.savepoint.close() }()
	if st.chain, err = checkpoint.Claim(ctx, s.recordStore(), head, st.owner, s.Sched.Now()); err != nil {
		return control.Blame(control.Checkpoints, err)
	}
	if st.record.UID = config.UID; record.UID != config.UID && record.Running != nil {
		if err := st.write(ctx); err != nil || st.record.Satisfies(config) {
			return err
		}
	}
	for _, step := range []func(context.Context) error{st.inspect, st.plan, st.write, st.stopSinks, st.fenceSinks, st.seed, st.finish} {
		if err := step(ctx); err != nil {
			return st.chain.Confirm(ctx, err)
		}
	}
	return nil
}

// checkAbandoned refuses state that another resource still uses. A live merger checkpoints at every interval.
func (s *Site) checkAbandoned(ctx context.Context, g *Generation) error {
	head, err := checkpoint.Head(ctx, s.TaskStore(g.Shards, g.Shards))
	if err != nil && fault.ReasonOf(err) != fault.CheckpointCorrupt {
		return control.Blame(control.Checkpoints, err)
	}
	if silence := 3*g.Config.Pipeline().Checkpoints.Interval.Duration + 2*time.Second; s.Sched.Now().Sub(head.Time) < silence {
		return fault.Errorf(fault.StateInUse, "another pipeline has written to %s within the last %s: this one takes the state over once that one has stopped; to run both, give one another name", s.URL(""), silence)
	}
	return nil
}

func (st *start) write(ctx context.Context) error {
	st.record.Version = recordVersion
	state, err := json.Marshal(st.record)
	if err == nil {
		err = st.chain.Commit(ctx, state, nil, st.Sched.Now(), nil)
	}
	return control.Blame(control.Checkpoints, err)
}

// inspect checks the store and the source before anything is changed.
func (st *start) inspect(ctx context.Context) (err error) {
	if err := store.Probe(ctx, st.Store); err != nil {
		return control.Blame(control.Checkpoints, err)
	}
	spec := st.config.Pipeline()
	st.next = Generation{
		Origin: engine.Origin{Pipeline: st.config.Name, Shards: int(spec.Shards), Topics: spec.Source.Topics},
		Config: st.config.Spec(),
	}
	st.next.Sources, err = st.Source.Describe(ctx, spec.Source.Topics)
	return control.Blame(control.Source, err)
}

// plan decides where the state comes from, refuses what cannot work, and reserves a generation.
func (st *start) plan(ctx context.Context) error {
	plan, highest, err := st.peekSinks(ctx)
	if err != nil {
		return err
	}
	merger, err := checkpoint.Head(ctx, st.TaskStore(st.next.Shards, st.next.Shards))
	if err != nil && fault.ReasonOf(err) != fault.CheckpointCorrupt {
		return control.Blame(control.Checkpoints, err)
	}
	highest = max(highest, merger.Owner.Generation)

	running, reset := st.record.Running, st.config.Pipeline().State.Reset
	if st.record.Next != nil {
		plan = *st.record.Next // An earlier attempt may have replaced some tasks' state, and has fenced the sinks.
	}
	switch {
	case st.record.wantsRestore(st.config):
		plan.Empty, plan.Restore = false, st.config.Restore
	case running != nil && reset > running.Config.Pipeline().State.Reset:
		plan.Empty, plan.Restore = true, nil
	case running == nil && st.record.Next == nil && reset < highest:
		return fault.Errorf(fault.CheckpointMissing, "generation %d of this pipeline has run, but its state is not at %s: correct checkpoints.url, restore a savepoint, or set spec.state.reset to %d to start from empty state", highest, st.URL(""), highest)
	case running == nil && (st.record.Next == nil || st.config.Restore == nil):
		plan.Empty, plan.Restore = true, nil
	}
	if err := st.checkOrigin(ctx, &plan); err != nil {
		return err
	}
	if merger.Sequence == 0 {
		if err := st.checkExchangeUnused(ctx); err != nil {
			return err
		}
	}
	if st.record.Lineage == 0 {
		st.record.Lineage = 1 + int64(uint32(xxh3.HashString(st.config.UID+st.owner.Name)))
	}
	st.next.Lineage = st.record.Lineage
	// Staying above the reset counter means that a counter left in the spec never excuses lost state.
	st.record.Highest = max(st.record.Highest, highest, reset) + 1
	st.record.Next, st.next.Generation, st.owner.Generation = &plan, st.record.Highest, st.record.Highest
	st.next.Gated = plan.SinksUsed || !plan.Empty
	return nil
}

// peekSinks notes how far the sinks have come, and returns the highest generation that any has seen.
func (st *start) peekSinks(ctx context.Context) (plan Plan, highest int64, err error) {
	plan.Published, plan.Closed = span{engine.End, 0}, span{engine.End, engine.None}
	foreign := engine.None
	for _, s := range st.Sinks {
		mark, err := s.Peek(ctx, MergerTask)
		if err != nil {
			return plan, 0, control.Blame(control.Sinks, fmt.Errorf("%s: %w", s, err))
		}
		highest, plan.Closed.Greatest = max(highest, mark.Generation), max(plan.Closed.Greatest, mark.ClosedThrough)
		if running := st.record.Running; running == nil || mark.Generation != running.Generation {
			foreign = max(foreign, mark.ClosedThrough)
			continue
		}
		plan.Published = span{min(plan.Published.Least, mark.Offset), max(plan.Published.Greatest, mark.Offset)}
		plan.Closed.Least = min(plan.Closed.Least, mark.ClosedThrough)
	}
	plan.Published.Least = min(plan.Published.Least, plan.Published.Greatest)
	plan.Closed.Least = max(min(plan.Closed.Least, plan.Closed.Greatest), foreign)
	plan.SinksUsed = highest > 0
	return plan, highest, nil
}

// checkOrigin makes sure that the state to start from is there and fits the spec, and prepares the exchange.
func (st *start) checkOrigin(ctx context.Context, plan *Plan) (err error) {
	switch running := st.record.Running; {
	case plan.Restore != nil:
		if st.savepoint, err = st.open(ctx, plan.Restore.URL); err != nil {
			return err
		}
		err = st.checkShape("the savepoint", st.savepoint.Shape, len(st.savepoint.Tasks)-1)
	case plan.carriesOver():
		var rules engine.Workload
		if rules, err = workload.For(&running.Config); err == nil {
			err = st.checkShape("the state", rules.Shape(), running.Shards)
		}
		if err == nil {
			_, err = st.ExchangeBounds(ctx, running)
		}
	}
	if err != nil {
		return err
	}
	st.next.ExchangeID, err = st.Exchange.Ensure(ctx, st.next.Shards+1)
	return control.Blame(control.Exchange, err)
}

// checkExchangeUnused keeps new state out of an exchange that another pipeline is writing to, as one of the same
// name in another cluster would be. Tasks ignore each other's frames, but each would trim what the other needs.
func (st *start) checkExchangeUnused(ctx context.Context) error {
	_, before, err := st.Exchange.Bounds(ctx)
	if err != nil || !slices.ContainsFunc(before, func(b exchange.Bounds) bool { return b.End > 0 }) {
		return control.Blame(control.Exchange, err)
	}
	timing := st.workload.Timing()
	st.Sched.Wait(ctx, nil, 2*time.Duration(min(timing.EmitInterval, timing.IdleTimeout/3))*time.Millisecond)
	_, after, err := st.Exchange.Bounds(ctx)
	if err == nil && !slices.EqualFunc(before, after, func(a, b exchange.Bounds) bool { return a.End == b.End }) {
		err = fault.Errorf(fault.StateInUse, "another pipeline is writing to the exchange topic: stop that one, or give this one another name or spec.exchange.topic")
	}
	return control.Blame(control.Exchange, err)
}

func (st *start) checkShape(what, shape string, shards int) error {
	if want := st.workload.Shape(); shape != want || shards != st.next.Shards {
		return fault.Errorf(fault.StateIncompatible, "%s has %d shards, %s; the spec has %d shards, %s: make the spec match, or raise spec.state.reset to start from empty state",
			what, shards, shape, st.next.Shards, want)
	}
	return nil
}

// stopSinks takes the sinks from the running generation's merger, which may not have heard of the change, and
// records how far it came. The claim is one of that generation, because one of the next erases the marks' offsets.
func (st *start) stopSinks(ctx context.Context) error {
	running, plan := st.record.Running, st.record.Next
	if running == nil || plan.Stopped {
		return nil
	}
	for _, s := range st.Sinks {
		mark, err := s.Peek(ctx, MergerTask)
		if err == nil && mark.Generation == running.Generation {
			var session sink.Session
			if session, _, err = s.Claim(ctx, MergerTask, sink.Owner{Generation: running.Generation, Epoch: engine.End}); err == nil {
				session.Close()
			}
		}
		if err != nil {
			return control.Blame(control.Sinks, fmt.Errorf("%s: %w", s, err))
		}
	}
	final, _, err := st.peekSinks(ctx)
	if err != nil {
		return err
	}
	plan.Stopped, plan.Published, plan.Closed = true, final.Published, final.Closed
	return st.write(ctx)
}

// fenceSinks shuts every earlier generation out of the sinks, and only then reads what they have closed.
func (st *start) fenceSinks(ctx context.Context) error {
	closed := engine.None
	for _, s := range st.Sinks {
		session, mark, err := s.Claim(ctx, MergerTask, sink.Owner{Generation: st.next.Generation})
		if err != nil {
			return control.Blame(control.Sinks, fmt.Errorf("%s: %w", s, err))
		}
		session.Close()
		closed = max(closed, mark.ClosedThrough)
	}
	// Carried state gives a window the same FINAL again, so a sink that was behind the others can still have it.
	if plan := st.record.Next; plan.carriesOver() && closed <= plan.Closed.Greatest {
		st.next.FinalThrough = max(closed, 0)
		closed = max(plan.Closed.Least, st.record.Running.ClosedThrough)
	}
	st.next.ClosedThrough = closed
	return nil
}

func (st *start) finish(ctx context.Context) error {
	if restore := st.record.Next.Restore; restore != nil && !slices.Contains(st.record.Restored, restore.Token) {
		st.record.Restored = append(st.record.Restored, restore.Token)
	}
	st.record.Running, st.record.Next = &st.next, nil
	return st.write(ctx)
}

// Purge deletes the exchange and all of the state, unless they are another resource's.
func (s *Site) Purge(ctx context.Context, uid string) error {
	record, err := s.Record(ctx)
	if err != nil && fault.ReasonOf(err) != fault.CheckpointCorrupt || record.UID != "" && record.UID != uid {
		return err
	}
	// Workers that have not yet heard of the purge may still write, so it ends only after a pause that left nothing.
	for {
		if err := errors.Join(s.Exchange.Delete(ctx), store.DeleteAll(ctx, s.Store, "")); err != nil {
			return err
		}
		s.Sched.Wait(ctx, nil, time.Second)
		if keys, err := s.Store.List(ctx, ""); err != nil || len(keys) == 0 {
			return err
		}
	}
}
