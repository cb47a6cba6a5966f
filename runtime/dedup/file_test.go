package dedup

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"io"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"tidemark.dev/tidemark/runtime/pages"
	"tidemark.dev/tidemark/runtime/statedir"
)

var update = flag.Bool("update", false, "rewrite the golden file")

func (h *harness) content(f statedir.File) []byte {
	file, err := h.dir.Open(f)
	check(h.t, err)
	defer func() { check(h.t, file.Close()) }()
	content, err := io.ReadAll(file)
	check(h.t, err)
	return content
}

// install makes an intact state file with any content.
func (h *harness) install(content []byte) []statedir.File {
	w, err := h.dir.Create()
	check(h.t, err)
	_, err = w.Write(content)
	check(h.t, err)
	f, err := w.Finish()
	check(h.t, err)
	return []statedir.File{f}
}

// replace gives a file other content under the same name, or removes it if content is nil.
func (h *harness) replace(f statedir.File, content []byte) {
	if content == nil {
		check(h.t, h.dir.Remove(f))
		return
	}
	file, err := h.fs.Create(h.fs.PathJoin(testDir, f.Name), vfs.WriteCategoryUnspecified)
	check(h.t, err)
	_, err = file.Write(content)
	check(h.t, errors.Join(err, file.Close()))
}

// The golden file has enough entries for several chunks, and for a byte of Hi to be left out.
func TestGoldenFile(t *testing.T) {
	const path = "testdata/format1.sst"
	entries := entriesOf(0, 4200)
	h := newHarness(t, vfs.NewMem(), 1<<20)
	h.observe(entries)
	written := h.content(h.flush()[0])
	if *update {
		check(t, os.WriteFile(path, written, 0o600))
	}
	golden, err := os.ReadFile(path)
	check(t, err)
	if !bytes.Equal(written, golden) {
		t.Errorf("the same entries no longer give %s", path)
	}

	check(t, h.open(h.install(golden), 1<<20))
	defer h.Close()
	h.observe(entries)
	h.forget(2000)
	for i := range entries {
		entries[i].Fingerprint, entries[i].Time = entries[i].Fingerprint+uint64(i%2), 5000
	}
	h.observe(entries)
}

func damages(intact []byte, yield func(kind string, at int, content []byte)) {
	yield("missing", 0, nil)
	yield("extended", len(intact), append(slices.Clone(intact), 0))
	yield("all zero", 0, make([]byte, len(intact)))
	for at := range intact {
		yield("truncated", at, intact[:at])
		zeroed := slices.Clone(intact)
		clear(zeroed[at:min(at+64, len(zeroed))])
		yield("zeroed", at, zeroed)
		for bit := range 8 {
			if bit == at%8 || at >= len(intact)-64 {
				flipped := slices.Clone(intact)
				flipped[at] ^= 1 << bit
				yield("flipped", at, flipped)
			}
		}
	}
}

// Damage gives a CorruptError or, where it hit only bytes that are never used, the right verdicts.
func TestDamageIsNeverAWrongVerdict(t *testing.T) {
	entries := entriesOf(0, pageEntries+1)
	for name, use := range map[string]func(h *harness, files []statedir.File) error{
		"open":   func(h *harness, files []statedir.File) error { return h.open(files, 2000) },
		"lookup": func(*harness, []statedir.File) error { return nil },
		"merge": func(h *harness, _ []statedir.File) error {
			m := h.mergeOf(0, 1)
			defer h.Finish(m)
			return m.Run(context.Background())
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHarness(t, vfs.NewMem(), 2000)
			h.observe(entries)
			files := h.flush()
			firstPage, err := h.files[0].Page(0, new([]byte))
			check(t, err)
			intact := h.content(files[0])
			pagesStart := bytes.Index(intact, firstPage[:len(firstPage)-pages.Slack])
			pagesEnd := pagesStart + h.files[0].Bytes(0, 2)
			damages(intact, func(kind string, at int, content []byte) {
				h.replace(files[0], intact)
				check(t, h.open(files, 2000))
				h.replace(files[0], content)
				err := use(h, files)
				if err == nil {
					err = h.try(entries)
				}
				h.Close()
				corrupt, ok := errors.AsType[*statedir.CorruptError](err)
				if err != nil && (!ok || corrupt.File != files[0]) {
					t.Fatalf("%s at %d: got %v, want a CorruptError", kind, at, err)
				}
				if err == nil && (content == nil || at >= pagesStart && at < pagesEnd && !bytes.Equal(content, intact)) {
					t.Fatalf("%s at %d: not noticed", kind, at)
				}
			})
		})
	}
}

func TestSizePerID(t *testing.T) {
	// Just above a power of two, pages are at their emptiest. Times span the 2.5 hours of a full-size file.
	const ids = 1<<16 + 1
	entries := entriesOf(0, ids)
	for i := range entries {
		entries[i].Time *= 5 * hour / 2 / ids
	}
	h := newHarness(t, vfs.NewMem(), 4<<20)
	defer h.Close()
	h.observe(entries)
	if bytes, n := h.Size(); bytes != ids*entryBytes || n != ids {
		t.Errorf("before the flush: %d bytes and %d entries", bytes, n)
	}
	h.flush()
	if bytes, n := h.Size(); n != ids || float64(bytes)/ids > DiskBytesPerID {
		t.Errorf("%d entries take %.2f bytes each on disk, want at most %d", n, float64(bytes)/ids, DiskBytesPerID)
	}
	f := h.files[0]
	if memory := float64(cap(f.Filter)+4*cap(f.before)+8*cap(f.times)) / ids; math.Abs(memory-MemoryBytesPerID) > 0.1 {
		t.Errorf("%.2f bytes of memory per ID, want about %v", memory, MemoryBytesPerID)
	}

	const absent = 4000 * passSize
	matches := 0
	for n := ids; n < ids+absent; n += passSize {
		h.sieve.fill(entriesOf(n, n+passSize))
		matches += len(h.sieve.match(f.Filter, nil))
	}
	t.Logf("one false positive in %d", absent/matches)
	if rate := float64(matches) / absent * maxFiles; rate > 0.01 {
		t.Errorf("%d files would send %.2f%% of new IDs to the disk, want at most 1%%", maxFiles, 100*rate)
	}
}

func TestANewerHeaderIsRefused(t *testing.T) {
	if err := new(header).read([]byte{formatVersion + 1}); !errors.Is(err, pages.ErrFormat) {
		t.Errorf("got %v", err)
	}
}
