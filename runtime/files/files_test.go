package files

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"golang.org/x/text/encoding/unicode"

	"tidemark.dev/tidemark/runtime/decode"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// list returns each record after its number, and then the error if there is one.
func list(r io.Reader, options Options, size int) string {
	f, err := New("f", r, options)
	if err != nil {
		return err.Error()
	}
	defer f.Close()
	var text strings.Builder
	var b Block
	for next := int64(1); err == nil; next = b.End {
		if err = f.Next(&b, size); err != nil && !errors.Is(err, io.EOF) {
			return err.Error()
		}
		for record := range b.Records() {
			if record.Offset < max(next, b.First) || record.Offset >= b.End {
				return fmt.Sprintf("record %d is out of place", record.Offset)
			}
			if next = record.Offset + 1; len(record.Value) > decode.MaxRecordBytes {
				record.Value = []byte("too large")
			}
			fmt.Fprintf(&text, "%d=%s ", record.Offset, record.Value)
		}
	}
	return text.String()
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	must(w.Write([]byte(text)))
	must(0, w.Close())
	return packed.String()
}

func zstded(text string) string { return string(zstd.EncodeTo(nil, []byte(text))) }

var columns = Options{Columns: []string{"id", "amount"}}

const openQuote = "f: line 2 opens a quote that is not properly closed; close it, and write a quote inside a quoted cell twice"

var texts = map[string][2]string{
	"empty":                 {"", ""},
	"lines":                 {"\ufeff{\"a\":1}\r\n\n  \n{bad\n{}", `1={"a":1} 4={bad 5={} `},
	"first line damaged":    {"ount\":1}\n{\"id\":1}\n", `1=ount":1} 2={"id":1} `},
	"array":                 {` [{"a":"]\"}"},` + "\n" + `{"b":[{}]}, 7,"x,"]` + "\n", `1={"a":"]\"}"} 2={"b":[{}]} 3=7 4="x," `},
	"empty array":           {"[]", ""},
	"arrays":                {"[{}]\n[null]", "1={} 2=null "},
	"printed objects":       {"{\n \"a\": 1\n}\n{\n}", "1={\n \"a\": 1\n} 2={\n} "},
	"array cut":             {`[{},{"a"`, "f: the file is cut short; copy or export it again: record 2 has no end: unexpected EOF"},
	"array not closed":      {`[{},{}`, "f: the file is cut short; copy or export it again: the array has no ] after record 2: unexpected EOF"},
	"string not closed":     {"[{\"a\":\"b},\n{}]", "f: record 1 has a string that is not closed on its line; correct the JSON"},
	"CSV":                   {"id,amount\na,1\n\n,\n\"b\nc\",2\nd,3", "2=a,1 5=\"b\nc\",2 7=d,3 "},
	"header alone":          {"id,amount", ""},
	"title":                 {"[Sales], September\r\n;;\r\n ID ;Amount;\r\na;1,5;\r\n", "4=a;1,5; "},
	"TSV":                   {"id\tamount\n5\" disk\t1\nb\t2\n", "2=5\" disk\t1 3=b\t2 "},
	"carriage returns":      {"id,amount\ra,1\rb,2\r", "2=a,1 3=b,2 "},
	"text after a quote":    {"id,amount\n\"a\"x,1\nb,2\n", `2="a"x,1 3=b,2 `},
	"two stray quotes":      {"id,amount,note\na,1,\"urgent\nb,2,\nc,3,pizza 12\"\n", openQuote},
	"note of several lines": {"id,amount,note\na,1,\"red, green\nblue, pink, grey\"\n", "2=a,1,\"red, green\nblue, pink, grey\" "},
	"quote not closed":      {"id,amount\n\"a,1\nb,2\n", openQuote},
	"quote closed by luck":  {"id,amount\n\"a,1\n\"b\",2\n", openQuote},
	"column missing":        {"Sales\nid,total\n", `f: read as CSV, no line names the columns that the spec needs; line 2 lacks amount and has "id, total"; correct the header or the spec's paths`},
	"column twice":          {"id,amount,amount\n", `f: line 1: columns 2 ("amount") and 3 ("amount") could both be amount; rename one`},
	"workbook":              {"PK\x03\x04\x14\x00", "f: " + errBinary.Error()},
}

func TestTextIsReadAlikeHoweverItIsPackedAndCut(t *testing.T) {
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for name, c := range texts {
		text, want := c[0], c[1]
		half := len(text) / 2
		for packing, stored := range map[string]string{
			"plain": text, "gzip": gzipped(text[:half]) + gzipped(text[half:]), "zstd": zstded(text),
			"UTF-16": must(utf16.String(text)),
		} {
			for _, size := range []int{1, 2, 7, 1 << 10} {
				if got := list(iotest.HalfReader(strings.NewReader(stored)), columns, size); got != want {
					t.Errorf("%s, %s, in blocks of %d:\n got %q\nwant %q", name, packing, size, got, want)
				}
			}
		}
	}
}

func TestAHugeRecordIsCutAndItsNeighboursAreRead(t *testing.T) {
	huge := strings.Repeat("x", 3*decode.MaxRecordBytes)
	for text, want := range map[string]string{
		"{}\n{\"a\":\"" + huge + "\"}\n{}\n":   "1={} 2=too large 3={} ",
		`[{},{"a":"` + huge + `"},{}]`:         "1={} 2=too large 3={} ",
		"id,amount\n" + huge + ",1\nb,2\n":     "2=too large 3=b,2 ",
		"id,amount\n\"" + huge + "\",1\nb,2\n": openQuote,
	} {
		if got := list(strings.NewReader(text), columns, 1<<10); got != want {
			t.Errorf("%.20s: got %.100q, want %q", text, got, want)
		}
	}
}

func TestAFileThatEndsEarlyIsNeverTakenForAWholeOne(t *testing.T) {
	var text strings.Builder
	for i := range 50_000 {
		fmt.Fprintf(&text, "{\"id\":%d}\n", i*i)
	}
	for _, packed := range []string{gzipped(text.String()), zstded(text.String())} {
		for _, size := range []int{5, 100, len(packed) / 2, len(packed) - 1} {
			if got := list(strings.NewReader(packed[:size]), columns, 1<<16); !strings.HasPrefix(got, "f: the file is cut short") {
				t.Errorf("%d of %d bytes: got %.100q", size, len(packed), got)
			}
		}
	}
	for _, size := range []int{1, 100, 100_000} {
		// This reader fails once, and then goes on.
		failing := io.MultiReader(strings.NewReader(text.String()[:size]), iotest.TimeoutReader(strings.NewReader(text.String()[size:])))
		if got := list(iotest.OneByteReader(failing), columns, 1<<16); got != "f: timeout" {
			t.Errorf("failing after %d bytes: got %.100q", size, got)
		}
	}
}

// FuzzText checks that where blocks end changes nothing.
func FuzzText(f *testing.F) {
	for _, c := range texts {
		f.Add(c[0], uint8(3))
	}
	f.Fuzz(func(t *testing.T, text string, size uint8) {
		whole, cut := list(strings.NewReader(text), columns, 1<<16), list(strings.NewReader(text), columns, int(size)+1)
		if whole != cut || strings.HasSuffix(cut, "is out of place") {
			t.Errorf("%q, but in small blocks %q", whole, cut)
		}
	})
}
