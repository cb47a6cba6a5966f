package engine

import (
	"slices"
	"testing"

	"tidemark.dev/tidemark/runtime/exchange"
	"tidemark.dev/tidemark/runtime/frame"
)

func TestARestoreSettlesWhatWasInFlightAndHasSinceBeenPublished(t *testing.T) {
	a, b := SourceID{"a", "1"}, SourceID{"b", "2"}
	for name, c := range map[string]struct {
		// edited are the sources of a generation that began while the frames were still in flight, and judged is how
		// far the sinks have come in topic a by the time of the restore.
		edited []SourceID
		judged int64
		want   []bool
	}{
		"nothing published":  {nil, 9, []bool{false, false, false}},
		"one frame":          {nil, 19, []bool{true, false, false}},
		"all that has marks": {nil, 20, []bool{true, true, false}},
		"a topic added":      {[]SourceID{b, a}, 10, []bool{true, false, false}},
		"the topic replaced": {[]SourceID{b}, 20, []bool{false, false, false}},
	} {
		merger := NewState(1, ShardInputs(2))
		merger.Sources = []SourceID{a}
		cut := NewCut(merger)
		for i, marks := range [][][]int64{{{10}}, {{20}}, nil} {
			header := frame.Header{Generation: 1, Partitions: []int{2}, Ranges: []frame.Range{{Partition: 1, From: int64(i), To: int64(i + 1)}}, Judged: marks}
			cut.Add([]exchange.Message{{Offset: int64(i), Value: frame.AppendRecord(header.Append(nil), 0, 0, []byte("row"))}})
		}
		saved, done, err := cut.Close([]int64{0, 3}, 0)
		if err != nil || !done {
			t.Fatalf("the cut is done: %t, %v", done, err)
		}
		if c.edited != nil {
			saved.Enter(Origin{Generation: 2}, 3, c.edited, ShardInputs(2))
		}
		if saved, err = DecodeState(saved.Encode()); err != nil {
			t.Fatal(err)
		}
		saved.SettleCarried(&State{Sources: []SourceID{a, b}, Inputs: ShardInputs(2), Judged: [][][]int64{{{99}, {99}}, {{c.judged}, {99}}}})
		var got []bool
		for _, carried := range saved.Carried {
			got = append(got, carried.Settled)
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: settled are %v, want %v", name, got, c.want)
		}
	}
}
