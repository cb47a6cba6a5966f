package sample

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/files"
	"tidemark.dev/tidemark/runtime/kafka/kafkatest"
	"tidemark.dev/tidemark/runtime/source/kafkasource"
)

const start = 1_790_208_000_000 // a midnight

var timing = engine.Timing{OutOfOrderness: 10_000, IdleTimeout: 60_000, EmitInterval: 10_000, Window: 3_600_000}

// replayed reads records that hold the second at which they both happened and arrived, and returns each with its watermark.
func replayed(t *testing.T, s Sample, limit int64) (seconds []int64, watermarks []string) {
	t.Helper()
	defer s.Close()
	kafkatest.Must(t, Replay(t.Context(), s, timing, limit, func(r *decode.Record) (int64, engine.Proposal, error) {
		second, err := strconv.ParseInt(strings.Trim(string(r.Value), `{"s:} `), 10, 64)
		return second, engine.Proposal{Time: start + 1000*second, Arrival: start + 1000*second}, err
	}, func(second *int64, at Moment) error {
		watermark := "none"
		if at.Watermark != engine.None {
			watermark = fmt.Sprint((at.Watermark - start) / 1000)
		}
		seconds, watermarks = append(seconds, *second), append(watermarks, watermark)
		return nil
	}))
	return seconds, watermarks
}

func TestTheWatermarkIsThatOfAPipeline(t *testing.T) {
	var paths []string
	for i, seconds := range [][]int{{100, 120, 140, 150, 200, 1000, 9000}, {110, 9001}} {
		var text []byte
		for _, second := range seconds {
			text = fmt.Appendf(text, "{\"s\":%d}\n", second)
		}
		paths = append(paths, filepath.Join(t.TempDir(), fmt.Sprint(i)))
		kafkatest.Must(t, os.WriteFile(paths[i], text, 0o600))
	}
	s, err := Files(paths, files.Options{})
	kafkatest.Must(t, err)
	seconds, watermarks := replayed(t, s, 8)
	// The second file holds the watermark at 100 until it is idle. From 260 both are, and the watermark follows the
	// clock from 190, but no further than the end of the hour.
	if got := fmt.Sprint(seconds, watermarks); got != "[100 110 120 140 150 200 1000 9000] [none none 90 100 100 140 930 3600]" {
		t.Error(got)
	}
}

func TestTopicsAreMergedWithoutAGroup(t *testing.T) {
	cluster := kafkatest.NewFake(t)
	topic, client := cluster.Create(t, "purchases", 4), cluster.Client(t, kgo.ProducerBatchCompression(kgo.NoCompression()))
	// Each partition but the last, which is empty, takes several polls.
	const count = 600
	var records []*kgo.Record
	var all []int64
	for second := range int64(count) {
		value := fmt.Appendf(nil, `{"s":%d}%s`, second, strings.Repeat(" ", 10_000))
		records = append(records, &kgo.Record{Topic: topic, Partition: int32(second % 3), Value: value, Timestamp: time.UnixMilli(start + 1000*second)})
		all = append(all, second)
	}
	kafkatest.Must(t, client.ProduceSync(t.Context(), records...).FirstErr())
	cluster.Fake.Control(func(request kmsg.Request) (kmsg.Response, error, bool) {
		if key := kmsg.Key(request.Key()); !slices.Contains([]kmsg.Key{kmsg.ApiVersions, kmsg.Metadata, kmsg.ListOffsets, kmsg.Fetch, kmsg.GetTelemetrySubscriptions, kmsg.PushTelemetry}, key) {
			t.Errorf("sampling sent a request of the kind %s", key.Name())
		}
		return nil, nil, false
	})
	source, err := kafkasource.New(cluster.Cluster(), "unused")
	kafkatest.Must(t, err)
	defer source.Close()
	for within, want := range map[Range][]int64{{}: all, {Last: 30}: all[count-30:], {Since: time.UnixMilli(start + 100_000)}: all[100:], {Since: time.UnixMilli(2 * start)}: nil} {
		s, offsets, err := Topics(t.Context(), source, []string{topic}, within)
		kafkatest.Must(t, err)
		if got, _ := replayed(t, s, 0); !slices.Equal(got, want) || offsets != int64(len(want)) {
			t.Errorf("%+v: announced %d records and gave %v", within, offsets, got)
		}
	}
}
