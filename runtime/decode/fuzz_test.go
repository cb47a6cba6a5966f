package decode

import (
	"bytes"
	"encoding/json"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"
)

var fuzzPaths = []string{"a", "b.c", "b[1]", "a.b", "a.b[1].c", "a[0]", `["a.b"]`, `[""]`, "é", "a", "event_id", "amount"}

func FuzzDecode(f *testing.F) {
	for _, c := range goodRecords {
		f.Add([]byte(c.record))
	}
	for _, records := range badRecords {
		for _, record := range records {
			f.Add([]byte(record))
		}
	}
	for _, s := range shapes {
		f.Add(s.records()[0])
	}
	j := newJSON(f, fuzzPaths...)
	f.Fuzz(func(t *testing.T, record []byte) { compareWithStandard(t, j, record) })
}

var surrogateEscape = regexp.MustCompile(`(?i)\\ud[89a-f]`)

// compareWithStandard checks that j accepts what encoding/json accepts, but for
// its stated refusals, and finds the same values.
func compareWithStandard(t *testing.T, j *JSON, record []byte) {
	t.Helper()
	values, err := j.Decode(record)
	body := bytes.TrimPrefix(record, []byte(byteOrderMark))
	if !json.Valid(body) || !utf8.Valid(body) || bytes.TrimSpace(body)[0] != '{' {
		if err == nil {
			t.Fatalf("%q is accepted", record)
		}
		return
	}
	depth, repeats := survey(t, standardDecoder(body))
	surrogates := surrogateEscape.Match(body)
	switch {
	case err == nil && depth <= MaxDepth:
	case err != nil && depth > MaxDepth,
		err != nil && repeats && strings.Contains(err.Error(), "ambiguous"),
		err != nil && surrogates && strings.Contains(err.Error(), "surrogate"):
		return
	default:
		t.Fatalf("%q, %d deep: got error %v", record, depth, err)
	}

	tree := standardTree(t, body)
	for i, path := range fuzzPaths {
		got := values[i]
		want, found := follow(t, tree, path)
		if !utf8.Valid(got.Bytes) || found == (got.Kind == Missing) {
			t.Fatalf("%q at %s: got %s, want %v", record, path, show(values[i:i+1]), want)
		}
		// Of equal repeats, Decode keeps the first spelling and encoding/json the last.
		if !repeats && !reflect.DeepEqual(asStandard(t, got), want) {
			t.Fatalf("%q at %s: got %s, want %v", record, path, show(values[i:i+1]), want)
		}
		// encoding/json drops repeats and half pairs inside a composite.
		if got.Kind == Composite && (repeats || surrogates) {
			continue
		}
		respelled, err := json.MarshalIndent(want, "", " ")
		if err != nil {
			t.Fatal(err)
		}
		if !bytes.Equal(got.AppendCanonical(nil), valueOf(t, string(respelled)).AppendCanonical(nil)) {
			t.Fatalf("%q at %s: the canonical form differs from that of %s", record, path, respelled)
		}
	}
}

func standardDecoder(text []byte) *json.Decoder {
	d := json.NewDecoder(bytes.NewReader(text))
	d.UseNumber()
	return d
}

func standardTree(t *testing.T, text []byte) (tree any) {
	if err := standardDecoder(text).Decode(&tree); err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return tree
}

// survey returns how deep d's next value is and whether any object in it repeats a key.
func survey(t *testing.T, d *json.Decoder) (depth int, repeats bool) {
	next := func() json.Token {
		token, err := d.Token()
		if err != nil {
			t.Fatal(err)
		}
		return token
	}
	opener, ok := next().(json.Delim)
	if !ok {
		return 0, false
	}
	keys := map[json.Token]bool{}
	for d.More() {
		if opener == '{' {
			key := next()
			repeats, keys[key] = repeats || keys[key], true
		}
		innerDepth, innerRepeats := survey(t, d)
		depth, repeats = max(depth, innerDepth), repeats || innerRepeats
	}
	next()
	return depth + 1, repeats
}

func follow(t *testing.T, tree any, path string) (value any, found bool) {
	steps, err := parsePath(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, s := range steps {
		if s.index == byKey {
			object, _ := tree.(map[string]any)
			if tree, found = object[s.key]; !found {
				return nil, false
			}
		} else if array, _ := tree.([]any); s.index < len(array) {
			tree = array[s.index]
		} else {
			return nil, false
		}
	}
	return tree, true
}

func asStandard(t *testing.T, v Value) any {
	switch v.Kind {
	case String:
		return string(v.Bytes)
	case Number:
		return json.Number(v.Bytes)
	case Bool, Composite:
		return standardTree(t, v.Bytes)
	default:
		return nil
	}
}
