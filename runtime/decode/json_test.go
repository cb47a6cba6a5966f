package decode

import (
	"fmt"
	"strings"
	"testing"
)

// show writes values as a test reads them best.
func show(values []Value) string {
	names := [...]string{Missing: "missing", Null: "null", String: "string:", Number: "number:", Bool: "bool:", Composite: "composite:"}
	parts := make([]string, len(values))
	for i, v := range values {
		parts[i] = names[v.Kind] + string(v.Bytes)
	}
	return strings.Join(parts, " | ")
}

func nested(depth int) string {
	return `{"x":` + strings.Repeat("[", depth-1) + strings.Repeat("]", depth-1) + "}"
}

var goodRecords = []struct{ name, paths, record, want string }{
	{"kinds", "s n t f z m o a", `{"s":"x","n":-1.50e+2,"t":true,"f":false,"z":null,"o":{ "k": 1 },"a":[]}`,
		`string:x | number:-1.50e+2 | bool:true | bool:false | null | missing | composite:{ "k": 1 } | composite:[]`},
	{"nested", "a.b[1].c a.b[0] a.b[2]", `{"c":0,"a":{"c":1,"b":[7,{"c":2}]}}`, "number:2 | number:7 | missing"},
	{"key with a dot", `["a.b"] a.b a["[\""]`, `{"a.b":1,"a":{"b":2,"[\"":3}}`, "number:1 | number:2 | number:3"},
	{"empty key", `[""] a[0]`, `{"":1,"a":{"":2}}`, "number:1 | missing"},
	{"an index is not a key", "a[0] a.0 b[0] b.0", `{"a":{"0":1},"b":[2]}`, "missing | number:1 | number:2 | missing"},
	{"through a scalar", "a.b c[0]", `{"a":5,"c":null}`, "missing | missing"},
	{"twice and prefix", `a.b a a["b"]`, `{"a":{"b":"\t"}}`, "string:\t | composite:{\"b\":\"\\t\"} | string:\t"},
	{"keys that share a bucket", "ab ac ad", `{"ac":2,"ae":4,"ab":1}`, "number:1 | number:2 | missing"},
	{"case matters", "a", `{"A":1}`, "missing"},
	{"mark and space", "a", "\ufeff \r\n{ \"a\"\t: 1 , \"b\" : [ 1 , { } ] }\r\n", "number:1"},
	{"escapes", "a é b", `{"\u0061":"\"\\\/\u00e9","\u00E9":"\ud83d\ude00","b":"日本\ufffd"}`, `string:"\/é | string:😀 | string:日本` + "\ufffd"},
	{"equal repeats", "a b.c", `{"a":100,"b":{"c":1,"d":2},"a":1e2,"b":{"d":2, "c":1}}`, "number:100 | number:1"},
	{"unwanted repeats", "a", `{"x":1,"a":2,"x":3}`, "number:2"},
	{"unwanted half pairs", "a \ufffd", `{"\ud800":"\udc00","a":1}`, "number:1 | missing"},
	{"deepest", "a", nested(MaxDepth), "missing"},
}

func TestDecode(t *testing.T) {
	for _, c := range goodRecords {
		t.Run(c.name, func(t *testing.T) {
			j, record := newJSON(t, strings.Fields(c.paths)...), []byte(c.record)
			values, err := j.Decode(record)
			if got := show(values); err != nil || got != c.want {
				t.Errorf("got %s, %v; want %s", got, err, c.want)
			}
			if n := testing.AllocsPerRun(10, func() { _, _ = j.Decode(record) }); n != 0 {
				t.Errorf("%v allocations", n)
			}
		})
	}
}

var badRecords = map[string][]string{
	"is empty":          {"", " \n", "\ufeff"},
	"not a JSON object": {"[]", "null", `"a"`, "1", "secret", "\x00{}", "\ufeff\ufeff{}"},
	"ends too soon":     {"{", `{"a`, `{"a"`, `{"a":`, `{"a":"x`, `{"a":"x\`, `{"a":1`, `{"a":-`, `{"a":[1,`, `{"a":1,`},
	"a value is":        {`{"x":}`, `{"x":[1,]}`, `{"x":tru}`, `{"x":NaN}`, `{"x":+1}`, `{"x":.5}`, `{"x":'s'}`, `{"x":[}`},
	"double quotes":     {`{x:1}`, `{"x":1,}`, `{,}`, `{]`},
	"no colon":          {`{"x" 1}`, `{"x"}`},
	"no comma":          {`{"x":1 "y":2}`, `{"x":[1}}`, `{"x":1]`, `{"x":truee}`, `{"x":0x1}`, "{\"x\":1\f}"},
	"number":            {`{"x":01}`, `{"x":-01}`, `{"x":1.}`, `{"x":1e}`, `{"x":1e+}`, `{"x":-}`},
	"bad escape":        {`{"x":"\x"}`, `{"x":"\u12g4"}`, `{"\u12":1}`},
	"control":           {"{\"x\":\"a\nb\"}", "{\"x\x00\":1}"},
	"not UTF-8":         {"{\"x\":\"\xff\"}", "{\"\xc0\x80\":1}", "{\"x\":\"\xed\xa0\x80\"}", "{\"x\":\"\xe6\x97\"}"},
	"more after":        {"{}{}", "{} x", "{}\x00", "{}}"},
	"64 levels":         {nested(MaxDepth + 1), `{"a":` + strings.Repeat("[", 1000)},
	"so a is ambiguous": {`{"a":1,"a":2}`, `{"a":null,"\u0061":2}`, `{"a":1,"a":1,"a":2}`, `{"a":["\ud800"],"a":["\ud801"]}`},
	"b.c is ambiguous":  {`{"b":{"c":1,"c":2}}`, `{"b":{"c":1},"b":{}}`, `{"b":null,"b":{"c":1}}`},
	"surrogate pair":    {`{"a":"\ud800"}`, `{"a":"\udc00\ud800"}`, `{"a":"\ud800\u0041"}`},
}

func TestBadRecords(t *testing.T) {
	j := newJSON(t, "a", "b.c")
	for want, records := range badRecords {
		for _, record := range records {
			if _, err := j.Decode([]byte(record)); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v, want %q", record, err, want)
			}
			values, err := j.Decode([]byte(`{"b":{"c":9}}`))
			if got := show(values); err != nil || got != "missing | number:9" {
				t.Errorf("the record after %q: got %s, %v", record, got, err)
			}
		}
	}
}

func TestSizeLimit(t *testing.T) {
	j := newJSON(t, "a")
	largest := []byte("{}" + strings.Repeat(" ", MaxRecordBytes-2))
	if _, err := j.Decode(largest); err != nil {
		t.Errorf("at the limit: %v", err)
	}
	if _, err := j.Decode(append(largest, ' ')); err == nil || err.Error() != "the record is larger than 1 MiB" {
		t.Errorf("past the limit: %v", err)
	}
}

// Strings are read a word at a time, so a byte's place in its word matters.
func TestEveryByteAtEveryPlaceInAString(t *testing.T) {
	j := newJSON(t, fuzzPaths...)
	for c := range 256 {
		for place := range 18 {
			text := []byte(strings.Repeat("!", 18))
			text[place] = byte(c)
			compareWithStandard(t, j, fmt.Appendf(nil, `{"a":"%s"}`, text))
			compareWithStandard(t, j, fmt.Appendf(nil, `{"%s":1}`, text))
		}
	}
}

func TestEventsAllocateNothing(t *testing.T) {
	for _, s := range shapes {
		j, record := newJSON(t, s.paths...), s.records()[0]
		n := testing.AllocsPerRun(10, func() {
			if err := readEvent(j, record); err != nil {
				t.Fatal(err)
			}
		})
		if n != 0 {
			t.Errorf("%s: %v allocations", s.name, n)
		}
	}
}

func TestBadPaths(t *testing.T) {
	for want, paths := range map[string][]string{
		"is empty":          {""},
		"empty key":         {".", ".a", "a.", "a..b", "a.[0]"},
		"neither an index":  {"a[", "a[]", "a[-1]", "a[+1]", "a[*]", "a['b']", "a[1", "a[99999999999]"},
		"stray ]":           {"a]", "a[0]b"},
		"not a JSON string": {`a["b`, `a["\x"]`},
		"lacks a ]":         {`a["b"`, `a["b"c]`},
		"quote or a space":  {" a", "a. b", `"a.b"`},
		"is an object":      {"[0].a"},
		`"$."`:              {"$.a"},
		"UTF-8":             {"\xff"},
		"64 levels":         {strings.Repeat("a.", MaxDepth) + "a"},
	} {
		for _, path := range paths {
			if err := CheckPath(path); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q: got %v, want %q", path, err, want)
			}
			if _, err := NewJSON([]string{"a", path}); err == nil {
				t.Errorf("NewJSON accepts %q", path)
			}
		}
	}
}
