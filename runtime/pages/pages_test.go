package pages

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"testing"

	"github.com/cockroachdb/pebble/v2/sstable"
	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark.dev/tidemark/runtime/fault"
	"tidemark.dev/tidemark/runtime/statedir"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// even is a layout of so many pages of eight bytes.
type even int

func (e even) Pages() int           { return int(e) }
func (even) Bytes(from, to int) int { return (to - from) * (8 + ChecksumBytes) }

func TestEveryPageIsReadBack(t *testing.T) {
	for _, layout := range []even{1, PerChunk, 2*PerChunk + 1} {
		dir, err := statedir.New(vfs.NewMem(), "task", 1)
		check(t, err)
		written, err := Write(dir, layout, 200_000, func(w *Writer) ([]byte, error) {
			w.Filter.Block(1 << 63).Add(42)
			for w.Page < layout.Pages() {
				w.Chunk = fmt.Appendf(w.Chunk, "%08d", w.Page)
				check(t, w.EndPage())
			}
			return le.AppendUint32(nil, w.Filter.Checksum()), nil
		})
		check(t, err)
		f, err := Open(dir, written.File, func(header []byte) (Header, error) { return Header{layout, 200_000, le.Uint32(header)}, nil })
		check(t, err)
		if block := f.Filter.Block(1 << 63); !block.MayHold(42) || block.MayHold(43) {
			t.Error("the filter does not hold just its key")
		}
		for page := range layout.Pages() {
			data, err := f.Page(page, new([]byte))
			if check(t, err); string(data[:8]) != fmt.Sprintf("%08d", page) {
				t.Fatalf("page %d of %d is %q", page, layout, data)
			}
		}
		f.Close()
	}
}

func TestUnknownFormatIsRefused(t *testing.T) {
	table := func(format sstable.TableFormat) []byte {
		var out bytes.Buffer
		options := tableOptions
		options.TableFormat = format
		w := sstable.NewWriter(tableOutput{bufio.NewWriter(&out)}, options)
		check(t, errors.Join(w.Set(tableKey(headerKey, 0), []byte{1}), w.Close()))
		return out.Bytes()
	}
	for name, c := range map[string]struct {
		content []byte
		header  error
	}{
		"a newer header":       {table(tableOptions.TableFormat), ErrFormat},
		"a newer Pebble table": {table(sstable.TableFormatPebblev6), ErrHeader},
		"no Pebble table":      {[]byte("something else"), ErrHeader},
	} {
		dir, err := statedir.New(vfs.NewMem(), "task", 1)
		check(t, err)
		w, err := dir.Create()
		check(t, err)
		_, err = w.Write(c.content)
		check(t, err)
		stored, err := w.Finish()
		check(t, err)
		if _, err := Open(dir, stored, func([]byte) (Header, error) { return Header{}, c.header }); fault.ReasonOf(err) != fault.StateIncompatible {
			t.Errorf("%s: got %v, want StateIncompatible", name, err)
		}
	}
}
