package worker

import (
	"context"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/dedup"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/statedir"
	"tidemark.dev/tidemark/runtime/upkeep"
)

// shardStage sends a shard's frames to the merger and looks after its files.
type shardStage struct {
	*engine.Shard
	crew   *crew
	ids    *dedup.Set
	upkeep *upkeep.Keeper
	writer exchange.Writer
}

func (c *crew) openShard(index int, state engine.State, dir *statedir.Dir, files []statedir.File) (stage, error) {
	ids, err := dedup.Open(dir, files, c.TableBytes(c.generation.Shards))
	if err != nil {
		return nil, err
	}
	shard, err := engine.OpenShard(c.workload, c.generation.Origin, index, state, ids)
	if err != nil {
		ids.Close()
		return nil, err
	}
	return &shardStage{Shard: shard, crew: c, ids: ids, upkeep: upkeep.New(c.Sched, ids, dir), writer: c.meter.writer(c.site.Exchange)}, nil
}

func (s *shardStage) process(messages []exchange.Message) error {
	for _, message := range messages {
		frame, err := s.Process(message)
		if err != nil {
			return err
		} else if frame != nil {
			s.writer.Send(s.crew.generation.Shards, frame)
		}
	}
	if len(messages) > 0 {
		s.crew.slowest.Store(s.Survey().Slowest)
	}
	return nil
}

func (s *shardStage) tend(ctx context.Context, uploading bool) (int, error) {
	if err := s.upkeep.Tend(ctx, uploading); err != nil {
		return 0, err
	}
	backlog, err := s.writer.Pending()
	return backlog, control.Blame(control.Exchange, err)
}

func (s *shardStage) snapshot() ([]byte, []statedir.File, error) {
	files, err := s.ids.Flush()
	return s.Save(), files, err
}

func (s *shardStage) flush(ctx context.Context) error {
	return control.Blame(control.Exchange, s.writer.Flush(ctx))
}

func (s *shardStage) describe(status *control.TaskStatus) {
	status.Phase = control.Running
	status.StateBytes, status.StateEntries = s.ids.Size()
}

func (s *shardStage) close() { s.upkeep.Close() }
