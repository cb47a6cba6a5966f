package formats

import (
	"bytes"
	"testing"

	"tidemark.dev/tidemark/runtime/decode"
	"tidemark.dev/tidemark/runtime/engine"
	"tidemark.dev/tidemark/runtime/registry"
	"tidemark.dev/tidemark/runtime/workload"
)

// parser returns a function that parses a record as a worker's reader does. Its payload is valid until the next call.
func parser(t testing.TB, input string) func(value []byte) ([]byte, engine.Proposal) {
	config := spec(streamFields + ", input: {" + input + "}")
	parser := must(must(workload.For(config)).NewParser(registry.Format(t.Context(), config.Pipeline().Input, "")))
	record := new(decode.Record)
	var payload []byte
	return func(value []byte) (_ []byte, proposal engine.Proposal) {
		var err error
		record.Value = value
		if payload, proposal, err = parser.Parse(payload[:0], record, engine.End); err != nil {
			t.Fatal(err)
		}
		return payload, proposal
	}
}

func withRegistry(t testing.TB) string {
	return "registry: {url: '" + NewRegistry(t).URL() + "'}"
}

// All that shards see of a record is its payload and its proposal, so equal ones give equal books, and a retry
// in another format is a duplicate.
func TestEveryRecordFormatGivesTheSameProposals(t *testing.T) {
	plain, parse := parser(t, ""), parser(t, withRegistry(t))
	all, valid := purchases(10_000), 0
	for _, p := range all {
		wantPayload, want := plain(p.Line)
		if want.Time != engine.None {
			valid++
		}
		for _, format := range recordFormats {
			// An invalid record's payload ends with the record's size.
			if payload, got := parse(format.Encode(p)); got != want || want.Time != engine.None && !bytes.Equal(payload, wantPayload) {
				t.Fatalf("%s of %s: %q, %+v; want %q, %+v", format.Name, p.Line, payload, got, wantPayload, want)
			}
		}
	}
	if valid < len(all)*99/100 {
		t.Errorf("only %d of %d are valid", valid, len(all))
	}
}

func BenchmarkParse(b *testing.B) {
	all := purchases(1000)
	measure := func(name, input string, encode func(Purchase) []byte) {
		b.Run(name, func(b *testing.B) {
			var values [][]byte
			for _, p := range all {
				values = append(values, encode(p))
			}
			parse := parser(b, input)
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				parse(values[i%len(values)])
			}
		})
	}
	measure("JSON", "", JSON)
	measure("TextFilter", `filter: 'event.platform != "test"'`, JSON)
	measure("ArithmeticFilter", `filter: 'event.amount * 3 > 0'`, JSON)
	for _, format := range recordFormats {
		measure(format.Name, withRegistry(b), format.Encode)
	}
}
