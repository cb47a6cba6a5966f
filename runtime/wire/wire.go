// Package wire reads and writes the varints and byte strings that frames and state are made of.
package wire

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed says that bytes ended early or held an impossible value.
var ErrMalformed = errors.New("malformed data")

// AppendUint appends a number that is not negative.
func AppendUint[N int | int64](dst []byte, n N) []byte { return binary.AppendUvarint(dst, uint64(n)) }

// AppendInt appends a number of either sign.
func AppendInt(dst []byte, n int64) []byte { return binary.AppendVarint(dst, n) }

// AppendBytes appends text after its length.
func AppendBytes[T string | []byte](dst []byte, text T) []byte {
	return append(AppendUint(dst, len(text)), text...)
}

// Reader consumes what the Append functions wrote. After a failure every read gives zero, and Err says so.
type Reader struct {
	data []byte
	// A position moves, and not the slice, because storing a pointer costs a write barrier.
	at     int
	failed bool
}

// NewReader reads data, which its results alias.
func NewReader(data []byte) Reader { return Reader{data: data} }

// Uint reads what AppendUint wrote.
func (r *Reader) Uint() int64 {
	if at := r.at; uint(at) < uint(len(r.data)) && r.data[at] < 0x80 {
		r.at++
		return int64(r.data[at])
	}
	n, size := binary.Uvarint(r.Rest())
	if int64(n) < 0 || !r.Skip(size) {
		r.Fail()
		return 0
	}
	return int64(n)
}

// Int reads what AppendInt wrote.
func (r *Reader) Int() int64 {
	n, size := binary.Varint(r.Rest())
	r.Skip(size)
	return n
}

// Count reads the length of a list whose items take at least a byte each, so it is safe to allocate.
func (r *Reader) Count() int {
	n := r.Uint()
	if n > int64(len(r.data)-r.at) {
		r.Fail()
		return 0
	}
	return int(n)
}

// Bytes reads what AppendBytes wrote.
func (r *Reader) Bytes() []byte {
	if at := r.at; uint(at) < uint(len(r.data)) && r.data[at] < 0x80 {
		if end := at + 1 + int(r.data[at]); end <= len(r.data) {
			r.at = end
			return r.data[at+1 : end : end]
		}
	}
	n := r.Count()
	r.at += n
	return r.data[r.at-n : r.at : r.at]
}

// Rest returns what has not been read.
func (r *Reader) Rest() []byte { return r.data[r.at:] }

// Skip passes over n bytes. It fails unless n is positive and they are there.
func (r *Reader) Skip(n int) bool {
	if n <= 0 || n > len(r.data)-r.at {
		r.Fail()
		return false
	}
	r.at += n
	return true
}

// Fail marks the data as malformed.
func (r *Reader) Fail() { *r = Reader{failed: true} }

// Err returns ErrMalformed if any read failed.
func (r *Reader) Err() error {
	if r.failed {
		return ErrMalformed
	}
	return nil
}
