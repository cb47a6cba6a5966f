package files

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"regexp"
)

var (
	// spreadObject starts an object that is printed over several lines.
	spreadObject = regexp.MustCompile(`^\s*\{[ \t\r]*\n\s*"`)
	objectLine   = regexp.MustCompile(`(?m)^\s*\{\s*"`)
)

// textFormat tells the format of text from its head, which is still to be read from in.
func textFormat(in *bufio.Reader, head []byte, options Options) (format, error) {
	text := bytes.TrimSpace(head)
	if bytes.IndexByte(text, '\r') >= 0 && bytes.IndexByte(head, '\n') < 0 {
		in, head = bufio.NewReaderSize(returnsAsFeeds{in}, headBytes), bytes.ReplaceAll(head, []byte{'\r'}, []byte{'\n'})
	}
	switch {
	case spreadObject.Match(head):
		return &values{in: in, next: 1}, nil
	case len(text) == 0 || text[0] == '{':
		return &lines{in: in, next: 1}, nil
	}
	// A title may start with a bracket, and JSON Lines with a damaged line, so a header that fits comes first.
	if text[0] != '[' || len(options.Columns) > 0 && !bytes.HasPrefix(bytes.TrimSpace(text[1:]), []byte{'{'}) {
		rows, err := newCSV(in, head, options)
		if err == nil || text[0] != '[' && !objectLine.Match(head) {
			if err != nil && bytes.IndexByte(head, 0) >= 0 {
				err = errBinary
			}
			return rows, err
		}
	}
	if text[0] == '[' {
		return &values{in: in, next: 1}, nil
	}
	return &lines{in: in, next: 1}, nil
}

var errBinary = errors.New("it is not JSON, CSV, TSV or Parquet, plain or in gzip or zstd; save a workbook as CSV in UTF-8, and unpack a zip archive")

// returnsAsFeeds reads the line ends of Excel's "Macintosh" CSV.
type returnsAsFeeds struct{ io.Reader }

func (r returnsAsFeeds) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	for i, c := range p[:n] {
		if c == '\r' {
			p[i] = '\n'
		}
	}
	return n, err
}
