package engine

import (
	"slices"
	"strings"
	"testing"

	"tidemark.dev/tidemark/runtime/frame"
)

// readerOf returns a reader of three partitions for one shard, and the frames that it has sent.
func readerOf(t *testing.T, topic string) (*Reader, *[]frame.Frame) {
	var sent []frame.Frame
	r := NewReader(Timing{Window: 1000, IdleTimeout: 1000}, Origin{Shards: 1, Topics: []string{topic}}, FrameBytes, func(_ int, message []byte) {
		var f frame.Frame
		if err := f.Decode(message, 0); err != nil {
			t.Fatal(err)
		}
		sent = append(sent, f)
	})
	for n := range 3 {
		r.Add(0, n, NewInput(0), 0)
	}
	return r, &sent
}

func TestOnlyATickListsThePartitionsThatHaveNotMoved(t *testing.T) {
	r, sent := readerOf(t, "purchases")
	r.Propose(r.partitions[2], 0, 0, nil, Proposal{Time: None}, 1)
	r.Propose(r.partitions[1], 0, 0, nil, Proposal{Time: 5000}, 1)
	r.Flush(2)
	var listed [][]int
	for _, f := range *sent {
		var partitions []int
		for _, covered := range f.Ranges {
			partitions = append(partitions, covered.Partition)
		}
		listed = append(listed, partitions)
	}
	if !slices.EqualFunc(listed, [][]int{{2, 1}, {0, 1, 2}}, slices.Equal) || (*sent)[0].Records[1].Range != 1 {
		t.Errorf("the frames list %v", listed)
	}
}

func TestAFrameOfSideOutputsFitsAMessageWhateverTheTopicsName(t *testing.T) {
	const messageBytes, largestRecord, smallestPayload = 1_000_000, 150 << 10, 11
	for _, length := range []int{1, 40, 249} {
		r, sent := readerOf(t, strings.Repeat("t", length))
		for offset := int64(0); len(*sent) == 0; offset++ {
			r.Propose(r.partitions[0], offset, 0, make([]byte, smallestPayload), Proposal{Time: None}, 1)
		}
		if size := drainBytes + largestRecord + len((*sent)[0].Records)*(smallestPayload+positionBytes+length); size > messageBytes {
			t.Errorf("with a name of %d bytes, a shard may send %d", length, size)
		}
	}
}
