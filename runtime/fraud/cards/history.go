package cards

import (
	"encoding/binary"
	"slices"
	"sort"
)

// Degree is the unit of a coordinate. A ten-millionth of a degree is about a centimetre.
const Degree = 10_000_000

// Fix is where a card was at a time.
type Fix struct {
	// Time is in Unix milliseconds, from 1970 through the year 9999.
	Time                int64
	Latitude, Longitude int32
}

// FixBytes is the size of a stored Fix.
const FixBytes = 14

var le = binary.LittleEndian

// Append appends the stored form.
func (f Fix) Append(dst []byte) []byte {
	dst = le.AppendUint16(le.AppendUint32(dst, uint32(f.Time)), uint16(f.Time>>32))
	return le.AppendUint32(le.AppendUint32(dst, uint32(f.Latitude)), uint32(f.Longitude))
}

// ReadFix reads the start of what Append wrote.
func ReadFix(data []byte) Fix {
	return Fix{int64(le.Uint64(data) << 16 >> 16), int32(le.Uint32(data[6:])), int32(le.Uint32(data[10:]))}
}

// MaxFixes bounds a history, and so the work that one card can make for each swipe.
const MaxFixes = 128

// History is a card's fixes in the order of their times.
type History []byte

// Len counts the fixes.
func (h History) Len() int { return len(h) / FixBytes }

// At returns one of the fixes.
func (h History) At(i int) Fix { return ReadFix(h[i*FixBytes:]) }

// Through counts the fixes up to and at a time.
func (h History) Through(time int64) int {
	switch n := h.Len(); {
	case n == 0 || h.At(n-1).Time <= time:
		return n
	case h.At(0).Time > time:
		return 0
	default:
		return sort.Search(n, func(i int) bool { return h.At(i).Time > time })
	}
}

func (h History) after(time int64) History { return h[h.Through(time)*FixBytes:] }

// appendWith appends the history with one more fix, thinned if it would have more than MaxFixes.
func (h History) appendWith(dst []byte, fix Fix) []byte {
	start, at := len(dst), h.Through(fix.Time)*FixBytes
	dst = append(fix.Append(append(dst, h[:at]...)), h[at:]...)
	if h = dst[start:]; h.Len() > MaxFixes {
		h = h.thin()
	}
	return dst[:start+len(h)]
}

// thin drops a quarter of the fixes, never the first or the last: those that come soon after one neighbour and lie
// close to the other, which then say nearly all that they did. Dropping one at a time would let each of a series of
// small hops replace the one before, and so hide where they began.
func (h History) thin() History {
	// A degree weighs as much as a day, in milliseconds, so a change of place outlasts any number of repeats.
	const unitMillis = 24 * 3_600_000 / Degree
	worth := func(i int) int64 {
		fix, next := h.At(i), h.At(i+1)
		north, east := int64(next.Latitude)-int64(fix.Latitude), int64(next.Longitude)-int64(fix.Longitude)
		return fix.Time - h.At(i-1).Time + (max(north, -north)+max(east, -east))*unitMillis
	}
	for h.Len() > MaxFixes*3/4 {
		spare, least := 1, worth(1)
		for i := 2; i < h.Len()-1; i++ {
			if w := worth(i); w < least {
				spare, least = i, w
			}
		}
		h = slices.Delete(h, spare*FixBytes, (spare+1)*FixBytes)
	}
	return h
}

// A record is the two halves of a card's key, the number of its fixes, and their history. It is never empty.
type record []byte

const (
	countAt   = 16
	historyAt = countAt + 1
)

// recordAt returns the record at the start of data.
func recordAt(data []byte) record { return data[:historyAt+int(data[countAt])*FixBytes] }

func appendRecord(dst []byte, key Key, h History) []byte {
	return append(append(le.AppendUint64(le.AppendUint64(dst, key.Hi), key.Lo), byte(h.Len())), h...)
}

func (r record) key() Key         { return Key{Hi: le.Uint64(r), Lo: le.Uint64(r[8:])} }
func (r record) history() History { return History(r[historyAt:]) }
func (r record) newest() int64    { return ReadFix(r[len(r)-FixBytes:]).Time }
