package generation

import (
	"context"
	"errors"
	"slices"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark.dev/tidemark/runtime/checkpoint"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/frame"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/runtime/workload"
)

// predecessor returns the state of the merger that a restore or a reset replaces, brought from its checkpoint up
// to what the sinks have: rows that it published since would otherwise be left standing. Replacing state is also
// the way out of a damaged checkpoint or exchange, so it makes do with what there is.
func (st *start) predecessor(ctx context.Context, head checkpoint.Manifest) (engine.State, error) {
	state, err := engine.DecodeState(head.State)
	if err != nil {
		return engine.NewState(0, engine.ShardInputs(st.next.Shards)), nil
	}
	running := st.record.Running
	if running == nil {
		return state, nil
	}
	if st.workload.Timing().Urgent && st.owesAnswers(&state) {
		return engine.NewState(0, engine.ShardInputs(st.next.Shards)), nil
	}
	var messages []exchange.Message
	if state.Generation == running.Generation {
		if messages, err = st.published(ctx, running, state.Offset); err != nil && fault.ReasonOf(err) != fault.ExchangeDataLoss {
			return state, control.Blame(control.Exchange, err)
		}
	}
	if len(messages) == 0 {
		// An earlier generation may have published what the state carries. A frame that covers nothing applies that.
		empty := frame.Header{Generation: state.Generation, Lineage: state.Lineage, Partitions: []int{len(state.Inputs[0])}}
		messages = []exchange.Message{{Value: empty.Append(nil)}}
	}
	if caughtUp, err := st.replay(state, messages); err == nil {
		return caughtUp, nil
	}
	return engine.DecodeState(head.State)
}

// owesAnswers reports whether a record that the running generation has judged may still lack its row: the sinks
// have lost rows, or the next generation reads records otherwise, as after the rollback of a mistyped path.
// A replay then repeats rows, which whoever waits for them can tell, and is not silent, which they cannot.
func (st *start) owesAnswers(checkpointed *engine.State) bool {
	running := st.record.Running
	if checkpointed.Generation == running.Generation && st.record.Next.Published.Least < checkpointed.Emitted {
		return true
	}
	rules, err := workload.For(&running.Config)
	if err != nil {
		return true
	}
	old, next := rules.Events(), st.workload.Events()
	return old.Shape() != next.Shape() || old.Settings() != next.Settings()
}

// published returns the messages to a generation's merger, from an offset on, whose rows some sink has.
func (st *start) published(ctx context.Context, g *Generation, from int64) (messages []exchange.Message, err error) {
	bounds, err := st.ExchangeBounds(ctx, g)
	if err != nil {
		return nil, err
	}
	log, closeLog, err := st.Tap()
	if err != nil {
		return nil, err
	}
	defer closeLog()
	cursor := log.Read(g.Shards, from)
	defer cursor.Close()
	end := min(st.record.Next.Published.Greatest, bounds[g.Shards].End)
	for from < end {
		more, err := cursor.Next(ctx, cutPatience)
		if err != nil {
			return messages, err
		} else if len(more) == 0 {
			return nil, errors.New("the merger's partition of the exchange cannot be read")
		}
		messages, from = append(messages, more...), more[len(more)-1].Offset+1
	}
	return slices.DeleteFunc(messages, func(m exchange.Message) bool { return m.Offset >= end }), nil
}

// replay applies messages to a merger's state under the running generation's rules, and discards the rows.
func (st *start) replay(state engine.State, messages []exchange.Message) (engine.State, error) {
	running := st.record.Running
	rules, err := workload.For(&running.Config)
	if err != nil {
		return state, err
	}
	dir, err := statedir.New(vfs.NewMem(), MergerTask, 0)
	if err != nil {
		return state, err
	}
	merger, err := engine.OpenMerger(rules, running.Origin, state, engine.Disk{Dir: dir, MemoryBytes: 1 << 20})
	if err != nil {
		return state, err
	}
	// A record is settled only once every sink has what became of it.
	judged := slices.Clone(state.Judged)
	var out engine.Output
	for _, message := range messages {
		if err := merger.Process(message, &out); err != nil {
			return state, err
		}
		if out.Reset(); message.Offset < st.record.Next.Published.Least {
			judged = slices.Clone(merger.State().Judged)
		}
	}
	encoded, _, err := merger.Save()
	if err == nil {
		state, err = engine.DecodeState(encoded)
	}
	state.Judged = judged
	return state, err
}
