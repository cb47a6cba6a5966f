package generation

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"tidemark.dev/tidemark/runtime/checkpoint"
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/fault"
)

const (
	cutPoll = 250 * time.Millisecond
	// cutPatience is how long a cut waits without getting any further.
	cutPatience = 2 * time.Minute
)

// errSuperseded says that a checkpoint's files were cleaned up before they could be taken.
var errSuperseded = errors.New("the checkpoint has been replaced")

// takeShard secures a shard's checkpoint, or a later one, and returns the state of the one that it secured.
type takeShard func(ctx context.Context, shard int, head checkpoint.Manifest, state engine.State) (engine.State, error)

// cut takes a checkpoint of each shard that is no older than the merger's, nor than what the sinks have, and
// returns the merger's state together with the frames that lay between them.
func (s *Site) cut(ctx context.Context, merger engine.State, published span, take takeShard) (engine.State, error) {
	shards := len(merger.Inputs[0])
	log, closeLog, err := s.Tap()
	if err != nil {
		return engine.State{}, control.Blame(control.Exchange, err)
	}
	defer closeLog()
	cursor := log.Read(shards, merger.Offset)
	defer cursor.Close()

	if published.Least > merger.Offset {
		// What the merger's checkpoint still carries went out with the first frame after it.
		for i := range merger.Carried {
			merger.Carried[i].Settled = true
		}
	}
	cut := engine.NewCut(merger)
	var required []int64
	emitted := slices.Repeat([]int64{-1}, shards)
	waiting, since := "", s.Sched.Now()
	for wait := time.Duration(0); ; wait = cutPoll {
		// The merger trims its partition as it goes, so that is read all along, not just at the end.
		for until := s.Sched.Now().Add(wait); ctx.Err() == nil; {
			messages, err := cursor.Next(ctx, max(0, until.Sub(s.Sched.Now())))
			if err != nil {
				return engine.State{}, control.Blame(control.Exchange, err)
			}
			if cut.Add(messages); len(messages) == 0 {
				break
			}
		}
		now := "the merger's partition of the exchange"
		if required == nil && cut.Offset() >= published.Greatest {
			if required, err = cut.Required(published.Greatest); err != nil {
				return engine.State{}, err
			}
		}
		if required != nil {
			if err := s.takeShards(ctx, merger.Generation, required, emitted, take); err != nil {
				return engine.State{}, err
			}
			if late := slices.Index(emitted, -1); late >= 0 {
				now = "a checkpoint of " + control.TaskName(late, shards)
			} else if state, done, err := cut.Close(emitted, published.Least); err != nil || done {
				return state, err
			}
		}
		if now != waiting {
			waiting, since = now, s.Sched.Now()
		}
		if err := ctx.Err(); err != nil {
			return engine.State{}, err
		} else if s.Sched.Now().Sub(since) > cutPatience {
			return engine.State{}, fmt.Errorf("waited %s for %s", cutPatience, waiting)
		}
	}
}

// takeShards takes the shards that are still to be taken and have a recent enough checkpoint.
func (s *Site) takeShards(ctx context.Context, generation int64, required, emitted []int64, take takeShard) error {
	return s.Each(ctx, len(emitted), func(ctx context.Context, i int) error {
		if emitted[i] >= 0 {
			return nil
		}
		head, state, err := s.Checkpoint(ctx, i, len(emitted))
		if err == nil && state.Generation == generation {
			if state.Emitted < required[i] {
				return nil
			}
			state, err = take(ctx, i, head, state)
		}
		switch {
		case errors.Is(err, errSuperseded):
			return nil
		case err != nil:
			return err
		case state.Generation != generation:
			return fmt.Errorf("generation %d has begun: %w", state.Generation, fault.ErrFenced)
		}
		emitted[i] = state.Emitted
		return nil
	})
}
