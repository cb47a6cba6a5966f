package files

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"

	"tidemark.dev/tidemark/runtime/decode"
)

// keptBytes is enough of a record that is too large for the decoder to see that it is.
const keptBytes = decode.MaxRecordBytes + len("\r\n")

// lines reads JSON Lines, and the lines of which CSV is made.
type lines struct {
	in *bufio.Reader
	// next is the number of the next line.
	next int64
}

func (l *lines) fill(b *Block, size int) (err error) {
	b.table, b.First = nil, l.next
	b.Data, err = appendUpTo(slices.Grow(b.Data, size+size/16), l.in, size)
	if err == nil && b.Data[size-1] != '\n' {
		b.Data, err = l.appendLine(b.Data)
	}
	l.count(b)
	return err
}

// count numbers the lines of a block.
func (l *lines) count(b *Block) {
	b.End = b.First + int64(bytes.Count(b.Data, []byte{'\n'}))
	if len(b.Data) > 0 && b.Data[len(b.Data)-1] != '\n' {
		b.End++
	}
	l.next = b.End
}

// appendUpTo is not io.ReadFull, whose error for a short read is also that of a compressed file that is cut short.
func appendUpTo(dst []byte, in io.Reader, size int) (_ []byte, err error) {
	dst = slices.Grow(dst, size)
	for end := len(dst) + size; len(dst) < end && err == nil; {
		var n int
		n, err = in.Read(dst[len(dst):end])
		dst = dst[:len(dst)+n]
	}
	return dst, err
}

// appendLine appends what is left of a line, less the tail of one that is too long.
func (l *lines) appendLine(dst []byte) ([]byte, error) {
	for limit := len(dst) + keptBytes; ; {
		more, err := l.in.ReadSlice('\n')
		dst = append(dst, more[:min(len(more), limit-len(dst))]...)
		if !errors.Is(err, bufio.ErrBufferFull) {
			return dst, err
		}
	}
}
