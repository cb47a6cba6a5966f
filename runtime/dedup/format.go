package dedup

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"tidemark.dev/tidemark/runtime/offheap"
	"tidemark.dev/tidemark/runtime/pages"
)

// The constants of the file format. Changing any of them takes a new formatVersion.
const (
	formatVersion = 1

	pageEntries = 32 // the most that a page holds on average
	timeSamples = 32
)

var le = binary.LittleEndian

// extent is what must be known of a file's entries before the first is written.
type extent struct {
	count            int
	minTime, maxTime int64
}

var emptyExtent = extent{minTime: math.MaxInt64, maxTime: math.MinInt64}

func extentOf(entries []Entry) extent {
	x := emptyExtent
	for i := range entries {
		x = x.plus(extent{1, entries[i].Time, entries[i].Time})
	}
	return x
}

func (x extent) plus(y extent) extent {
	return extent{x.count + y.count, min(x.minTime, y.minTime), max(x.maxTime, y.maxTime)}
}

// layout is the shape of a file's pages, which follows from its extent. The top pageBits of Hi pick a page.
// A page is records in no order, then their checksum. A record is Lo, the fingerprint, the bytes of Hi that the
// page does not imply, and Time less minTime in as few bytes as the file needs, all little-endian.
type layout struct {
	extent
	pageBits         int
	timeAt, width    int // in a record
	hiMask, timeMask uint64
}

const (
	fingerprintAt = 8
	hiAt          = fingerprintAt + FingerprintBits/8
)

func layoutOf(x extent) layout {
	pageBits := bits.Len(uint(x.count-1) / pageEntries)
	hiBytes := 8 - pageBits/8
	timeBytes := (bits.Len64(uint64(x.maxTime-x.minTime)) + 7) / 8
	return layout{
		extent: x, pageBits: pageBits, timeAt: hiAt + hiBytes, width: hiAt + hiBytes + timeBytes,
		hiMask: 1<<(8*hiBytes) - 1, timeMask: 1<<(8*timeBytes) - 1,
	}
}

// Pages implements pages.Layout.
func (l *layout) Pages() int { return 1 << l.pageBits }

func (l *layout) pageOf(hi uint64) int { return pages.Scale(hi, l.Pages()) }

// appendPage appends the page that holds entries.
func (l *layout) appendPage(out []byte, entries []Entry) []byte {
	start, end := len(out), len(out)+len(entries)*l.width
	out = slices.Grow(out, end-start+pages.Slack)[:end+pages.Slack]
	for i := range entries {
		// Each store overwrites the excess of the one before.
		e, record := &entries[i], out[start+i*l.width:]
		le.PutUint64(record, e.Lo)
		le.PutUint64(record[fingerprintAt:], e.Fingerprint)
		le.PutUint64(record[hiAt:], e.Hi)
		le.PutUint64(record[l.timeAt:], uint64(e.Time-l.minTime))
	}
	return out[:end]
}

// decode reads the record at the start of data, which has slack.
func (l *layout) decode(page int, data []byte) Entry {
	return Entry{
		Lo:          le.Uint64(data),
		Fingerprint: le.Uint64(data[fingerprintAt:]) & fingerprintMask,
		Hi:          le.Uint64(data[hiAt:])&l.hiMask | uint64(page)<<uint(64-l.pageBits),
		Time:        int64(le.Uint64(data[l.timeAt:])&l.timeMask) + l.minTime,
	}
}

// header is the last value of a file: all that is kept in memory but the filter.
type header struct {
	layout
	filterChecksum uint32
	times          []int64  // of min(count, timeSamples) entries picked by hash, ascending
	before         []uint32 // how many entries precede each page, and the end
	free           func()
}

func (h *header) encode() []byte {
	out := make([]byte, 0, (5+len(h.times))*binary.MaxVarintLen64+h.Pages())
	for _, n := range []uint64{
		formatVersion, uint64(h.count), uint64(h.minTime), uint64(h.maxTime - h.minTime), uint64(h.filterChecksum),
	} {
		out = binary.AppendUvarint(out, n)
	}
	for _, t := range h.times {
		out = binary.AppendUvarint(out, uint64(t-h.minTime))
	}
	for page := range h.Pages() {
		out = binary.AppendUvarint(out, uint64(h.before[page+1]-h.before[page]))
	}
	return out
}

// makeIndex allocates before, which is valid until free is called.
func (h *header) makeIndex() { h.before, h.free = offheap.Make[uint32](h, h.Pages()+1) }

func (h *header) read(data []byte) error {
	short := false
	next := func() uint64 {
		n, size := binary.Uvarint(data)
		data, short = data[max(0, size):], short || size <= 0
		return n
	}
	if next() != formatVersion {
		return pages.ErrFormat
	}
	count, minTime, span, checksum := next(), int64(next()), int64(next()), uint32(next())
	if count == 0 || count > pageEntries*uint64(len(data)) {
		return pages.ErrHeader
	}
	h.layout, h.filterChecksum = layoutOf(extent{int(count), minTime, minTime + span}), checksum
	h.times = make([]int64, min(h.count, timeSamples))
	for i := range h.times {
		h.times[i] = minTime + int64(next())
	}
	h.makeIndex()
	for page := range h.Pages() {
		h.before[page+1] = h.before[page] + uint32(next())
	}
	if short || len(data) > 0 || int(h.before[h.Pages()]) != h.count {
		return pages.ErrHeader
	}
	return nil
}

// Bytes implements pages.Layout.
func (h *header) Bytes(from, to int) int {
	return int(h.before[to]-h.before[from])*h.width + (to-from)*pages.ChecksumBytes
}
