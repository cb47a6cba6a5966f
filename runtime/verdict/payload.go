package verdict

import (
	"encoding/hex"

	"tidemark.dev/tidemark/runtime/wire"
)

// A payload starts with its kind. Readers send the first four to shards, and shards the rest to the merger.
const (
	KindEvent    = iota // the workload's own fields
	KindInvalid         // see AppendInvalid
	KindFiltered        // nothing
	KindHeaded          // the headers that the record passes on to its row, then a payload of one of the kinds above
	KindCounters        // the counters since the last flush
	KindSide            // the output, the record's position, the reader's payload
	// KindOwn is the first of the workload's own kinds.
	KindOwn
)

// ReadKind reads the start of a reader's payload. The headers are as sink.Row has them.
func ReadKind(in *wire.Reader) (kind int64, headers []byte) {
	if kind = in.Uint(); kind == KindHeaded {
		headers, kind = in.Bytes(), in.Uint()
	}
	return kind, headers
}

// ID is an event's ID as payloads have it. Equal IDs have equal bytes.
//
// IDs are the bulk of the exchange and most are UUIDs, so one in lower case is a NUL, which no ID holds,
// and its 16 bytes. Any other is its text.
type ID struct{ Packed []byte }

const uuidText, uuidPacked = 36, 17

// uuidPairs are the places of a UUID's pairs of digits.
var uuidPairs = [16]uint8{0, 2, 4, 6, 9, 11, 14, 16, 19, 21, 24, 26, 28, 30, 32, 34}

// nibbles is above 15 for all but the lower-case hexadecimal digits.
var nibbles = func() (values [256]byte) {
	for c := range values {
		values[c] = 0xff
	}
	for value, c := range "0123456789abcdef" {
		values[c] = byte(value)
	}
	return values
}()

// AppendID appends an ID, which ReadID reads.
func AppendID(dst, text []byte) []byte {
	if len(text) != uuidText || text[8] != '-' || text[13] != '-' || text[18] != '-' || text[23] != '-' {
		return wire.AppendBytes(dst, text)
	}
	packed := [1 + uuidPacked]byte{uuidPacked}
	var all byte
	for i, at := range &uuidPairs {
		high, low := nibbles[text[at]], nibbles[text[at+1]]
		packed[2+i], all = high<<4|low, all|high|low
	}
	if all > 15 {
		return wire.AppendBytes(dst, text)
	}
	return append(dst, packed[:]...)
}

// ReadID reads what AppendID wrote.
func ReadID(in *wire.Reader) ID { return ID{in.Bytes()} }

// IDOf returns the ID with a text.
func IDOf(text string) ID {
	in := wire.NewReader(AppendID(nil, []byte(text)))
	return ReadID(&in)
}

func (id ID) isUUID() bool { return len(id.Packed) == uuidPacked && id.Packed[0] == 0 }

// AppendText appends the ID as the record had it.
func (id ID) AppendText(dst []byte) []byte {
	b := id.Packed
	if !id.isUUID() {
		return append(dst, b...)
	}
	dst = append(hex.AppendEncode(dst, b[1:5]), '-')
	dst = append(hex.AppendEncode(dst, b[5:7]), '-')
	dst = append(hex.AppendEncode(dst, b[7:9]), '-')
	dst = append(hex.AppendEncode(dst, b[9:11]), '-')
	return hex.AppendEncode(dst, b[11:])
}

// AppendJSON appends the ID as a JSON string.
func (id ID) AppendJSON(dst []byte) []byte {
	if !id.isUUID() {
		return AppendString(dst, id.Packed)
	}
	return append(id.AppendText(append(dst, '"')), '"')
}

func (id ID) String() string { return string(id.AppendText(nil)) }
