package files

import (
	"bytes"
	"os"
	"strings"
	"testing"
)

func fixture(name string) []byte { return must(os.ReadFile("testdata/" + name + ".parquet")) }

func TestParquetRowsAsJSON(t *testing.T) {
	for _, c := range []struct {
		name   string
		wanted []string
		want   string
	}{
		{"arrow", nil, `1={"id":18446744073709551615,"amount":-12.5,"wide":12345678901234567890.123456789,"ratio":19.99,` +
			`"at":"2026-09-24T10:15:00.123456Z","local":"2026-09-24T10:15:00.123456","day":"2026-09-24","order":{"paid":true,"note":"é\n"},` +
			`"items":[{"sku":"a","sizes":[-1,null]},null,{"sku":"b","sizes":[]}],"tags":{"1":"x","2":null}} ` +
			`2={"id":2,"amount":0.05,"wide":0,"ratio":"NaN","at":null,"local":null,"day":null,"order":{"paid":null,"note":null},"items":[],"tags":{}} ` +
			`3={"id":null,"amount":null,"wide":null,"ratio":null,"at":null,"local":null,"day":null,"order":null,"items":null,"tags":null} `},
		{"arrow", []string{"order.paid", "absent"}, `1={"order":{"paid":true,"note":"é\n"}} 2={"order":{"paid":null,"note":null}} 3={"order":null} `},
		{"int96", nil, `1={"id":18446744073709551615,"amount":-12.5,"at":"2026-09-24T10:15:00.123456Z"} 2={"id":2,"amount":0.05,"at":null} ` +
			`3={"id":null,"amount":null,"at":null} `},
	} {
		for _, size := range []int{1, 1 << 16} {
			if got := list(bytes.NewReader(fixture(c.name)), Options{Wanted: c.wanted}, size); got != c.want {
				t.Errorf("%s:\n got %s\nwant %s", c.name, got, c.want)
			}
		}
	}
}

func TestParquetThatCannotBeRead(t *testing.T) {
	whole := fixture("int96")
	for want, got := range map[string]string{
		`no column total, only "id, amount, at"`: list(bytes.NewReader(whole), Options{Columns: []string{"total"}}, 1),
		"cut short":                              list(bytes.NewReader(whole[:len(whole)-1]), Options{}, 1),
		"from a pipe":                            list(bytes.NewBuffer(whole), Options{}, 1),
		"through gzip":                           list(strings.NewReader(gzipped(string(whole))), Options{}, 1),
		"row 1 of column id cannot be read":      list(bytes.NewReader(append([]byte("PAR1\xff\xff\xff"), whole[7:]...)), Options{}, 1),
	} {
		if !strings.Contains(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// FuzzParquet changes one byte of a file. The reader must end, with records in order or with an error.
func FuzzParquet(f *testing.F) {
	whole := fixture("arrow")
	for at := 0; at < len(whole); at += 97 {
		f.Add(uint16(at), byte(0x7f))
	}
	f.Fuzz(func(t *testing.T, at uint16, to byte) {
		damaged := bytes.Clone(whole)
		damaged[int(at)%len(damaged)] = to
		if got := list(bytes.NewReader(damaged), columns, 1<<10); !strings.HasPrefix(got, "1={") && !strings.HasPrefix(got, "f: ") {
			t.Errorf("got %q", got)
		}
	})
}
