package kafkasink

import (
	"context"
	"fmt"

	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/source"
	"tidemark.dev/tidemark/runtime/source/kafkasource"
)

// Scan implements sink.Scanner. It reads the whole topic, which compaction keeps at about one record for each key.
func (s *Sink) Scan(ctx context.Context, output int, _ sink.Span, visit func(row []byte) error) error {
	reader, err := kafkasource.New(s.cluster, s.identity)
	if err != nil {
		return err
	}
	defer reader.Close()
	topics, err := reader.Describe(ctx, s.topics[output:output+1])
	if err != nil {
		return err
	}
	// The end, not the stable end: another pipeline's open transaction may lie before rows of this one.
	for n, bounds := range topics[0].Partitions {
		err := source.Read(ctx, reader, topics[0], n, bounds.Start, bounds.End, func(records []source.Record) error {
			for _, record := range records {
				if record.Value == nil {
					continue
				}
				if err := visit(record.Value); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil {
			return fmt.Errorf("read %s: %w", s, err)
		}
	}
	return nil
}
