package fraud_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"tidemark.dev/tidemark/runtime/fraud"
	"tidemark.dev/tidemark/runtime/sink"
	"tidemark.dev/tidemark/runtime/source"
)

// headers reads words of the form NAME=VALUE, and headersOf writes them.
func headers(text string) (all []source.Header) {
	for word := range strings.FieldsSeq(text) {
		name, value, _ := strings.Cut(word, "=")
		all = append(all, source.Header{Key: name, Value: []byte(value)})
	}
	return all
}

func headersOf(r sink.Row) (words []string) {
	for name, value := range r.EachHeader {
		words = append(words, fmt.Sprintf("%s=%s", name, value))
	}
	return words
}

func TestWhichHeadersPassOn(t *testing.T) {
	var many string
	for i := range 1000 {
		many += fmt.Sprintf("name-%d=x ", i)
	}
	for _, c := range []struct{ name, patterns, passed, dropped string }{
		{"the defaults", "", "correlation-id=1 kafka_correlationId=2 X-Request-ID=3 kafka_replyTopic=4 traceparent=5 b3=6 X-B3-SpanId=7 uber-trace-id=8", "kafka_dlt-exception-stacktrace=s authorization=a pin=b b33=c"},
		{"case", "[Order]", "order=1 ORDER=2", ""},
		{"whole names", "[id, key]", "id=1 key=2", "idx=a xid=b xkey=c"},
		{"stars", `["a*z"]`, "az=1 a-to-z=2", "aza=a"},
		{"nothing else is special", `["a.b", "(c|d", "[e]+"]`, "a.b=1 (c|d=2 [e]+=3", "axb=a d=b e=c"},
		{"repeated names keep their order", "[id]", "id=2 id=1 id=2", ""},
		{"any value", "[id]", "id= id=\xff\x00", ""},
		{"more names than are remembered", "[id]", "id=1", many},
	} {
		p := openPair(t, "")
		if c.patterns != "" {
			p = openPair(t, "correlationHeaders: "+c.patterns)
		}
		all := headers(c.dropped + " " + c.passed + " " + c.dropped)
		p.apply(false, swipe("A", "card", 0, newYork, all...), swipe("B", "card", 0, newYork), swipe("C", "card", 0, london, all...))
		var got []string
		for _, r := range p.drain() {
			got = append(got, strings.Join(headersOf(r), " "))
		}
		if want := []string{c.passed, "", c.passed}; !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", c.name, got, want)
		}
	}
}

func TestSideOutputsHaveTheHeadersOfTheirOwnRecord(t *testing.T) {
	p, broken := openPair(t, "allowedLateness: 0s"), swipe("", "", 0, newYork, headers("b3=broken")...)
	broken.Value = []byte("{")
	p.shard.Advance(start + hour)
	p.apply(false, broken,
		swipe("A", "card", hour, newYork, headers("b3=first pin=1")...), swipe("A", "card", hour, newYork, headers("b3=retry")...),
		swipe("A", "card", hour, london, headers("b3=conflict")...), swipe("B", "card", 0, london, headers("b3=late")...),
		swipe("C", "card", hour, location{91, 0}, headers("b3=nowhere")...))
	got := make([][]string, len(p.rules.Outputs()))
	for _, r := range p.drain() {
		got[r.Output] = append(got[r.Output], headersOf(r)...)
	}
	want := [][]string{fraud.Results: {"b3=first"}, fraud.TooLate: {"b3=late"}, fraud.Conflicts: {"b3=conflict"}, fraud.Invalid: {"b3=broken", "b3=nowhere"}}
	if !slices.EqualFunc(got, want, slices.Equal) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTheLimitOnHeaders(t *testing.T) {
	// The name and the two lengths take five bytes.
	p, fits := openPair(t, ""), "b3="+strings.Repeat("x", 16<<10-5)
	for i, c := range []struct{ headers, passed string }{
		{fits, fits},
		{fits + "x b3=1", "b3=1"},
		{fits + " b3=", fits},
		{"b3=1 other" + fits + fits, "b3=1"},
	} {
		p.apply(false, swipe(fmt.Sprint(i), "card", 0, newYork, headers(c.headers)...))
		if r := p.drain()[0]; strings.Join(headersOf(r), " ") != c.passed || r.Output != fraud.Results {
			t.Errorf("case %d gives %.200s with %d bytes of headers", i, r.Value, len(r.Headers))
		}
	}
}
