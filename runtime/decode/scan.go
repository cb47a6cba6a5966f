package decode

import (
	"encoding/binary"
	"fmt"
	"math/bits"
	"unicode/utf8"
)

// The functions here check JSON's tokens against RFC 8259. Each takes the record
// and a position, and returns the position after what it read. A negative
// position is a fault, which callers pass on.
const (
	faultTruncated = -1 - iota
	faultValue
	faultKey
	faultColon
	faultComma
	faultNumber
	faultEscape
	faultControl
	faultUTF8
	faultTrailing
	faultDepth
	faultField // JSON.fieldErr says which field, and why
)

var faults = [...]error{
	-faultTruncated: invalidJSON("it ends too soon"),
	-faultValue:     invalidJSON("a value is missing or is not a string, number, object, array, true, false or null"),
	-faultKey:       invalidJSON("a key in double quotes is expected"),
	-faultColon:     invalidJSON("a key has no colon after it"),
	-faultComma:     invalidJSON("a value has no comma or closing bracket after it"),
	-faultNumber:    invalidJSON("a number is malformed"),
	-faultEscape:    invalidJSON("a string has a bad escape"),
	-faultControl:   invalidJSON("a string has an unescaped control character"),
	-faultUTF8:      invalidJSON("a string is not UTF-8"),
	-faultTrailing:  invalidJSON("there is more after the object's end"),
	-faultDepth:     ErrTooDeep,
}

func invalidJSON(why string) error { return fmt.Errorf("the record is not valid JSON: %s", why) }

// unexpected returns fault for the byte at i, unless the record has ended there.
func unexpected(b []byte, i, fault int) int {
	if i >= len(b) {
		return faultTruncated
	}
	return fault
}

// at returns b[i], or past the end NUL, which JSON allows nowhere.
func at(b []byte, i int) byte {
	if uint(i) < uint(len(b)) {
		return b[i]
	}
	return 0
}

// nextToken skips white space, and returns the byte after it and its position.
func nextToken(b []byte, i int) (byte, int) {
	for ; uint(i) < uint(len(b)); i++ {
		if c := b[i]; c > ' ' || c != ' ' && c != '\n' && c != '\r' && c != '\t' {
			return c, i
		}
	}
	return 0, i
}

// plainEnd passes over the bytes of a string that need no thought, eight at a
// time. It stops at a quote, a backslash, a control character or a byte beyond
// ASCII, or when fewer than eight bytes are left.
func plainEnd(b []byte, i int) int {
	const each = 0x0101010101010101
	for ; i+8 <= len(b); i += 8 {
		// XOR with 2 moves the quote next to the control characters, so one
		// subtraction borrows for them all. The other borrows for a backslash. A
		// byte beyond ASCII keeps its top bit in one of the two. A borrow spoils
		// only later bytes.
		w := binary.LittleEndian.Uint64(b[i : i+8])
		if stops := ((w ^ 2*each - 0x21*each) | (w ^ '\\'*each - each)) & (0x80 * each); stops != 0 {
			return i + bits.TrailingZeros64(stops)>>3
		}
	}
	return i
}

// stringEnd reads a string from any character inside it to its closing quote.
func stringEnd(b []byte, i int) (end int, escapes bool) {
	for {
		i = plainEnd(b, i)
		switch c := at(b, i); {
		case c == '"':
			return i + 1, escapes
		case c == '\\':
			escapes = true
			if escaped[at(b, i+1)] != 0 {
				i += 2
			} else if _, ok := codeUnit(b[i:]); ok {
				i += unicodeEscape
			} else {
				return unexpected(b, i+1, faultEscape), false
			}
		case c < ' ':
			return unexpected(b, i, faultControl), false
		case c < utf8.RuneSelf:
			i++
		default:
			for at(b, i) >= utf8.RuneSelf {
				_, size := utf8.DecodeRune(b[i:])
				if size == 1 {
					return faultUTF8, false
				}
				i += size
			}
		}
	}
}

// literalEnd reads a number, true, false or null.
func literalEnd(b []byte, i int) (end int, kind Kind) {
	switch c, rest := at(b, i), b[i:]; {
	case c-'0' <= 9 || c == '-':
		return numberEnd(b, i), Number
	case startsWith(rest, "true"):
		return i + len("true"), Bool
	case startsWith(rest, "false"):
		return i + len("false"), Bool
	case startsWith(rest, "null"):
		return i + len("null"), Null
	default:
		return unexpected(b, i, faultValue), Missing
	}
}

func startsWith(b []byte, prefix string) bool {
	return len(b) >= len(prefix) && string(b[:len(prefix)]) == prefix
}

func numberEnd(b []byte, i int) int {
	if b[i] == '-' {
		i++
	}
	end := digitsEnd(b, i)
	if end == i || b[i] == '0' && end > i+1 {
		return unexpected(b, i, faultNumber)
	}
	if at(b, end) == '.' {
		i = end + 1
		if end = digitsEnd(b, i); end == i {
			return unexpected(b, i, faultNumber)
		}
	}
	if c := at(b, end); c == 'e' || c == 'E' {
		i = end + 1
		if c = at(b, i); c == '+' || c == '-' {
			i++
		}
		if end = digitsEnd(b, i); end == i {
			return unexpected(b, i, faultNumber)
		}
	}
	return end
}

func digitsEnd(b []byte, i int) int {
	for uint(i) < uint(len(b)) && b[i]-'0' <= 9 {
		i++
	}
	return i
}
