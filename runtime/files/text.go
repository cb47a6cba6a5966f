package files

import (
	"bufio"
	"bytes"
)

// textFormat tells the format of text from its head, which is still to be read from in.
func textFormat(in *bufio.Reader, head []byte, options Options) (format, error) {
	if text := bytes.TrimSpace(head); len(text) == 0 || text[0] == '{' {
		return &lines{in: in, next: 1}, nil
	}
	return newCSV(in, head, options)
}
