package checkpoint

import (
	"bytes"
	"encoding/binary"
	"flag"
	"os"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/zeebo/xxh3"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/statedir"
)

var update = flag.Bool("update", false, "rewrite the golden file")

var example = Manifest{
	Sequence: 12, Epoch: 7, Owner: Owner{Name: "worker-0/shard-3@1", Generation: 2, Serial: 1893499200000},
	Time:  time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC),
	Files: []statedir.File{{Name: "7-1-00112233aabbccdd", Size: 4096}},
	State: []byte("state\x00\xff"),
}

func sealed(body []byte) []byte {
	return binary.BigEndian.AppendUint64(slices.Clone(body), xxh3.Hash(body))
}

func TestGoldenManifest(t *testing.T) {
	const path = "testdata/manifest-v1"
	if *update {
		must(t, os.WriteFile(path, example.Encode(), 0o600))
	}
	golden, err := os.ReadFile(path)
	must(t, err)
	if got, err := Decode(golden); err != nil || !reflect.DeepEqual(got, example) {
		t.Errorf("decoded %+v, %v", got, err)
	}
	if got := example.Encode(); !bytes.Equal(got, golden) {
		t.Errorf("the format has changed to %q", got)
	}
}

func TestAnyDamageIsFound(t *testing.T) {
	data := example.Encode()
	for i := range data {
		flipped := slices.Clone(data)
		flipped[i] ^= 1
		for _, damaged := range [][]byte{flipped, data[:i]} {
			if _, err := Decode(damaged); fault.ReasonOf(err) != fault.CheckpointCorrupt {
				t.Errorf("damage at byte %d gives %v", i, err)
			}
		}
	}
}

func TestAnUnknownVersionIsRefused(t *testing.T) {
	data := example.Encode()
	data[0]++
	if _, err := Decode(sealed(data[:len(data)-checksumBytes])); fault.ReasonOf(err) != fault.StateIncompatible {
		t.Errorf("got %v", err)
	}
}

// FuzzDecode supplies the checksum, which would otherwise keep the fuzzer from everything behind it.
func FuzzDecode(f *testing.F) {
	data := example.Encode()
	f.Add(data[:len(data)-checksumBytes])
	f.Add([]byte("\x01\x02{}"))
	f.Fuzz(func(t *testing.T, body []byte) {
		m, err := Decode(sealed(body))
		if err != nil {
			if fault.ReasonOf(err) == "" {
				t.Fatalf("the error has no reason: %v", err)
			}
			return
		}
		m.Time = example.Time // A writer sets its own.
		again, err := Decode(m.Encode())
		if err != nil || !bytes.Equal(again.Encode(), m.Encode()) {
			t.Fatalf("%+v came back as %+v, %v", m, again, err)
		}
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
