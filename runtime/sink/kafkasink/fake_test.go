//go:build !servers

package kafkasink_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"tidemark.dev/tidemark/runtime/kafka/kafkatest"
)

// consume reads the committed values below end with franz-go's consumer.
func consume(t testing.TB, k kafkatest.Kafka, topic string, end int64) (values [][]byte) {
	t.Helper()
	client := k.Client(t, kgo.ConsumeTopics(topic), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords())
	for next := int64(0); next < end; {
		fetches := client.PollFetches(t.Context())
		must(t, fetches.Err())
		for record := range fetches.RecordsAll() {
			if next = record.Offset + 1; !record.Attrs.IsControl() {
				values = append(values, record.Value)
			}
		}
	}
	return values
}
