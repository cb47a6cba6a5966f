package frame

import (
	"encoding/hex"
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/wire"
)

var sample = Frame{
	Header: Header{
		Generation: 7, Lineage: 9, Tick: 1790244000000, Partitions: []int{2, 1},
		Ranges: []Range{
			{Topic: 0, Partition: 1, From: 300, To: 305, Cursor: 4, Watermark: 1790243940000, Flags: Behind},
			{Topic: 1, Partition: 0, From: 9, To: 9, Cursor: -1, Watermark: -1 << 62, Flags: Idle},
		},
		Judged: [][]int64{{10, 305}, {9}},
	},
	Records: []Record{{Range: 0, Offset: 300, Payload: []byte("a")}, {Range: 0, Offset: 304, Payload: []byte("bc")}},
}

// golden is sample in version 1. It must decode in every later release.
const golden = "0107090180c4dcad9a68020201020001ac020508c09ad5ad9a68040100090001ffffffffffffffff7f0102020ab1020109000001610004026263"

func encode(f *Frame) []byte {
	message := f.Append(nil)
	for _, r := range f.Records {
		message = AppendRecord(message, r.Range, r.Offset-f.Ranges[r.Range].From, r.Payload)
	}
	return message
}

func TestGoldenFrame(t *testing.T) {
	if got := hex.EncodeToString(encode(&sample)); got != golden {
		t.Fatalf("encoded as %s", got)
	}
	var f Frame
	if err := f.Decode(encode(&sample), 7); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(sample, f); diff != "" {
		t.Error(diff)
	}
}

func TestUnknownVersionsAreRefusedUnlessOfAnotherGeneration(t *testing.T) {
	for name, at := range map[string]int{"format": 0, "semantics": 3} {
		message := encode(&sample)
		message[at]++
		var f Frame
		if err := f.Decode(message, 7); fault.ReasonOf(err) != fault.StateIncompatible {
			t.Errorf("another %s: %v", name, err)
		}
		if err := f.Decode(message, 8); err != nil || f.Generation != 7 || len(f.Records) > 0 {
			t.Errorf("another %s in an earlier generation: %v, %+v", name, err, f)
		}
	}
}

func TestImpossibleFramesAreRefused(t *testing.T) {
	header := sample.Append(nil)
	wrongPartition, tooWide := sample.Header, sample.Header
	wrongPartition.Partitions, tooWide.Partitions = []int{1, 1}, []int{MaxPartitions + 1, 1}
	for name, message := range map[string][]byte{
		"empty":                     nil,
		"cut header":                header[:len(header)-1],
		"record beyond its range":   AppendRecord(sample.Append(nil), 0, 5, nil),
		"record of no range":        AppendRecord(sample.Append(nil), 2, 0, nil),
		"range of no partition":     wrongPartition.Append(nil),
		"topic with too many parts": tooWide.Append(nil),
	} {
		if err := new(Frame).Decode(message, 7); !errors.Is(err, wire.ErrMalformed) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(encode(&sample))
	f.Fuzz(func(t *testing.T, message []byte) {
		var first, second Frame
		if first.Decode(message, 7) != nil || first.Generation != 7 {
			return
		}
		if err := second.Decode(encode(&first), 7); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(first, second, cmpopts.EquateEmpty()); diff != "" {
			t.Fatal(diff)
		}
	})
}
