package money

import "math"

// The binary form is a little-endian base-128 varint of magnitude<<2 | flags.
// The magnitude counts cents whenever inCents allows, and billionths otherwise,
// so each amount has one form. Frames and checkpoints embed it, and their
// versions cover it.
const (
	flagNegative   = 1
	flagBillionths = 2
	flagBits       = 2
	firstBits      = 7 - flagBits // of the magnitude, in the first byte
	more           = 0x80

	cent = unit / 100
)

func (u uint128) inCents() bool { return u.hi == 0 && u.lo%cent == 0 }

// AppendBinaryTo appends a's canonical binary form, which is self-delimiting: at
// most 3 bytes for whole cents up to 5,242.87, and at most 19 for any amount.
func (a Amount) AppendBinaryTo(dst []byte) []byte {
	var b byte
	if a.negative() {
		b = flagNegative
	}
	m := a.magnitude()
	if m.inCents() {
		m.lo /= cent
	} else {
		b |= flagBillionths
	}
	b |= byte(m.lo<<flagBits) &^ more
	for m = m.shiftRight(firstBits); m != (uint128{}); m = m.shiftRight(7) {
		dst = append(dst, b|more)
		b = byte(m.lo) &^ more
	}
	return append(dst, b)
}

// Decode reads an amount from the start of src and returns how many bytes it
// took, or 0 if src does not start with what AppendBinaryTo writes.
func Decode(src []byte) (a Amount, n int) {
	if len(src) == 0 {
		return Amount{}, 0
	}
	first := src[0]
	m := uint128{lo: uint64(first&^more) >> flagBits}
	n = 1
	for b, shift := first, uint(firstBits); b >= more; shift += 7 {
		if n == len(src) {
			return Amount{}, 0
		}
		b = src[n]
		n++
		if b == 0 || shift > 128-7 && b>>(128-shift) != 0 {
			return Amount{}, 0
		}
		m = m.or(uint64(b&^more), shift)
	}

	if first&flagBillionths == 0 {
		if m.hi != 0 || m.lo > math.MaxUint64/cent {
			return Amount{}, 0
		}
		m.lo *= cent
	} else if m.inCents() {
		return Amount{}, 0
	}
	negative := first&flagNegative != 0
	if a = Amount(m).negatedIf(negative); a.negative() != negative {
		return Amount{}, 0 // minus zero, or out of range
	}
	return a, n
}

func (u uint128) shiftRight(by uint) uint128 {
	return uint128{u.hi >> by, u.lo>>by | u.hi<<(64-by)}
}

// or returns u | v<<shift.
func (u uint128) or(v uint64, shift uint) uint128 {
	if shift >= 64 {
		return uint128{u.hi | v<<(shift-64), u.lo}
	}
	return uint128{u.hi | v>>(64-shift), u.lo | v<<shift}
}
