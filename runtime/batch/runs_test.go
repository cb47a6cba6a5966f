package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"testing"

	"tidemark.dev/tidemark/runtime/store"
	"tidemark.dev/tidemark/runtime/wire"
)

func TestSlicesShareOutEveryRecordOnceAndEvenly(t *testing.T) {
	const records, target = 30_000, 9 * 1000
	random, memory := rand.New(rand.NewPCG(3, 4)), store.NewMemory()
	var w RunWriter
	var runs []Run
	for _, key := range []string{"a", "b", "c"} {
		w.Reset()
		for i := range records / 3 {
			hash := random.Uint64()
			if i%2 == 0 {
				hash = hash>>runBits | 5<<(64-runBits)
			}
			w.Add(hash, binary.BigEndian.AppendUint64(nil, hash))
		}
		run, err := w.Store(t.Context(), memory, key)
		if err != nil {
			t.Fatal(err)
		}
		runs = append(runs, run)
	}
	reader := RunReader{Store: memory, Hash: binary.BigEndian.Uint64}
	seen, visits := map[uint64]bool{}, 0
	for _, slice := range Slices(runs, target) {
		before := visits
		err := reader.Groups(t.Context(), runs, slice, func(records [][]byte) error {
			seen[binary.BigEndian.Uint64(records[0])], visits = true, visits+len(records)
			return nil
		})
		if err != nil {
			t.Fatal(err)
		}
		if visits-before > 1200 {
			t.Errorf("%+v holds %d records, want about 1000", slice, visits-before)
		}
	}
	if len(seen) != records || visits != records {
		t.Errorf("%d visits to %d of %d records", visits, len(seen), records)
	}

	if err := memory.Put(t.Context(), "a", bytes.NewReader(make([]byte, runs[0].Bytes()))); err != nil {
		t.Fatal(err)
	}
	if err := reader.Groups(t.Context(), runs, Everything, nil); !errors.Is(err, wire.ErrMalformed) {
		t.Errorf("a damaged run gave %v", err)
	}
}
