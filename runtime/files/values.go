package files

import (
	"bufio"
	"errors"
	"fmt"
	"io"
)

// values reads JSON that lines do not divide: the elements of arrays, and objects printed one after another.
// It only finds where each ends. Whether it is valid is for the decoder to say.
type values struct {
	in *bufio.Reader
	// next is the number of the next record.
	next    int64
	inArray bool
}

func (v *values) fill(b *Block, size int) (err error) {
	b.table, b.First = nil, v.next
	for len(b.Data) < size && err == nil {
		if err = v.seek(); err == nil {
			start := len(b.Data)
			b.Data, err = v.appendValue(b.Data)
			b.spans, v.next = append(b.spans, span{start, len(b.Data), v.next}), v.next+1
		}
	}
	b.End = v.next
	return err
}

// seek passes over what lies between records.
func (v *values) seek() error {
	for {
		c, err := v.in.ReadByte()
		switch {
		case errors.Is(err, io.EOF) && v.inArray:
			return fmt.Errorf("the array has no ] after record %d: %w", v.next-1, io.ErrUnexpectedEOF)
		case err != nil:
			return err
		case c == '[' && !v.inArray, c == ']' && v.inArray:
			v.inArray = !v.inArray
		case c == ']' || c == '}':
			return fmt.Errorf("a %c after record %d closes nothing; correct the JSON", c, v.next-1)
		case c > ' ' && c != ',':
			return v.in.UnreadByte()
		}
	}
}

// structural marks the bytes at which appendValue has something to decide.
var structural = [256]bool{'"': true, '\\': true, '\n': true, '{': true, '}': true, '[': true, ']': true, ',': true}

// appendValue appends a record, less the tail of one that is too long.
func (v *values) appendValue(dst []byte) ([]byte, error) {
	limit, depth, inString, escaped := len(dst)+keptBytes, 0, false, false
	for {
		chunk, err := v.in.Peek(max(v.in.Buffered(), 1))
		if errors.Is(err, io.EOF) {
			return dst, fmt.Errorf("record %d has no end: %w", v.next, io.ErrUnexpectedEOF)
		} else if err != nil {
			return dst, err
		}
		end, ended := 0, false
		for ; end < len(chunk) && !ended; end++ {
			switch c := chunk[end]; {
			case escaped:
				escaped = false
			case !structural[c]:
			case c == '"':
				inString = !inString
			case inString && c == '\n':
				// From here on, what is text and what is structure would be guesswork.
				return dst, fmt.Errorf("record %d has a string that is not closed on its line; correct the JSON", v.next)
			case inString:
				escaped = c == '\\'
			case c == '{' || c == '[':
				depth++
			case depth == 0 && c != '\\':
				end, ended = end-1, true
			case c == '}' || c == ']':
				depth--
				ended = depth == 0
			}
		}
		dst = append(dst, chunk[:min(end, limit-len(dst))]...)
		if _, err := v.in.Discard(end); err != nil || ended {
			return dst, err
		}
	}
}
