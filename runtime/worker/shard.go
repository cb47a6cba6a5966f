package worker

import (
	"context"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/exchange"
)

// shardStage sends a shard's frames to the merger.
type shardStage struct {
	*engine.Shard
	crew   *crew
	writer exchange.Writer
	sent   int64
}

func (c *crew) openShard(index int, state engine.State, disk engine.Disk) (stage, error) {
	shard, err := engine.OpenShard(c.workload, c.generation.Origin, index, state, disk)
	return &shardStage{Shard: shard, crew: c, writer: c.meter.writer(c.site.Exchange)}, err
}

func (s *shardStage) process(messages []exchange.Message) error {
	for _, message := range messages {
		frame, err := s.Process(message)
		if err != nil {
			return err
		} else if frame != nil {
			s.sent += int64(len(frame))
			s.writer.Send(s.crew.generation.Shards, frame)
		}
	}
	if len(messages) > 0 {
		s.crew.slowest.Store(s.Survey().Slowest)
	}
	return nil
}

func (s *shardStage) traffic() int64 { return s.sent * int64(s.crew.generation.Shards) }

func (s *shardStage) backlog() (int, error) {
	backlog, err := s.writer.Pending()
	return backlog, control.Blame(control.Exchange, err)
}

func (s *shardStage) flush(ctx context.Context) error {
	return control.Blame(control.Exchange, s.writer.Flush(ctx))
}

func (s *shardStage) post() bool { return true }

func (s *shardStage) close() {}
