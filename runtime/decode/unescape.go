package decode

import (
	"bytes"
	"encoding/hex"
	"unicode/utf16"
	"unicode/utf8"
)

// escaped maps the letter after a backslash to the byte it stands for.
var escaped = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}

const unicodeEscape = len(`\u0000`)

// appendUnescaped appends the text of a valid JSON string, given without its
// quotes. U+FFFD in place of half a surrogate pair would make different strings
// equal, so a half is appended as bytes that no UTF-8 text has, and wellFormed
// is false.
func appendUnescaped(dst, s []byte) (text []byte, wellFormed bool) {
	wellFormed = true
	for {
		i := bytes.IndexByte(s, '\\')
		if i < 0 {
			return append(dst, s...), wellFormed
		}
		dst, s = append(dst, s[:i]...), s[i:]
		r, ok := codeUnit(s)
		if !ok {
			dst, s = append(dst, escaped[s[1]]), s[2:]
			continue
		}
		s = s[unicodeEscape:]
		if utf16.IsSurrogate(r) {
			low, _ := codeUnit(s)
			pair := utf16.DecodeRune(r, low)
			if pair == utf8.RuneError {
				dst, wellFormed = append(dst, 0xff, byte(r>>8), byte(r)), false
				continue
			}
			r, s = pair, s[unicodeEscape:]
		}
		dst = utf8.AppendRune(dst, r)
	}
}

// codeUnit reads a \uXXXX escape at the start of s.
func codeUnit(s []byte) (r rune, ok bool) {
	if len(s) < unicodeEscape || s[0] != '\\' || s[1] != 'u' {
		return 0, false
	}
	var unit [2]byte
	if _, err := hex.Decode(unit[:], s[2:unicodeEscape]); err != nil {
		return 0, false
	}
	return rune(unit[0])<<8 | rune(unit[1]), true
}
