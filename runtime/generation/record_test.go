package generation_test

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"

	"tidemark.dev/tidemark/runtime/checkpoint"
	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/generation"
	"tidemark.dev/tidemark/runtime/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func readRecord(t *testing.T, state []byte) (generation.Record, error) {
	site := &generation.Site{Store: store.NewMemory(), URL: func(prefix string) string { return prefix }}
	must(t, site.Store.Create(t.Context(), "generation/manifest-000000000001", (&checkpoint.Manifest{State: state}).Encode()))
	return site.Record(t.Context())
}

func TestGoldenRecord(t *testing.T) {
	golden, err := os.ReadFile("testdata/record-v1.json")
	must(t, err)
	record, err := readRecord(t, golden)
	must(t, err)
	written, err := json.Marshal(record)
	must(t, err)
	var want bytes.Buffer
	must(t, json.Compact(&want, golden))
	if !bytes.Equal(written, want.Bytes()) || record.Running.Goal(0, 0) != 7 {
		t.Errorf("the record came back as %s", written)
	}

	_, err = readRecord(t, bytes.Replace(golden, []byte(`"version": 1`), []byte(`"version": 2`), 1))
	if fault.ReasonOf(err) != fault.StateIncompatible {
		t.Errorf("a later format gives %v", err)
	}
}
