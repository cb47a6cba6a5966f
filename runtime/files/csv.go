package files

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/decode"
)

const (
	delimiters = ",;\t|"
	// maxTitleLines is how many lines may come before the header.
	maxTitleLines = 100
)

// csv reads rows under a header. It finds only where rows end: encoding/csv would split every cell as well,
// on the one goroutine that reads.
type csv struct {
	lines
	table *decode.Table
}

// header is a line that might name the columns.
type header struct {
	table   *decode.Table
	line    int64
	end     int
	missing []string
}

func newCSV(in *bufio.Reader, head []byte, options Options) (format, error) {
	h, err := findHeader(head, options.Columns)
	if err != nil {
		return nil, err
	}
	if len(h.missing) > 0 {
		return nil, fmt.Errorf("read as CSV, no line names the columns that the spec needs; line %d lacks %s and has %.300q; correct the header or the spec's paths",
			h.line, strings.Join(h.missing, ", "), strings.Join(h.table.Header, ", "))
	}
	h.table.Cell = cellFlags(h.table.Delimiter, options.CSV)
	_, err = in.Discard(h.end)
	return &csv{lines: lines{in: in, next: h.line + 1}, table: h.table}, err
}

// findHeader returns the first line that has all the columns, or else the one that has most.
func findHeader(head []byte, columns []string) (best header, err error) {
	var splitter decode.Splitter
	var h header
	for line := range bytes.Lines(head) {
		if h.line, h.end = h.line+1, h.end+len(line); h.line > maxTitleLines+1 {
			break
		}
		for _, delimiter := range []byte(delimiters) {
			cells, err := splitter.Split(bytes.TrimRight(line, "\r\n"), delimiter)
			for len(cells) > 0 && len(cells[len(cells)-1]) == 0 {
				cells = cells[:len(cells)-1]
			}
			if err != nil || len(cells) == 0 {
				continue
			}
			h.table, h.missing = &decode.Table{Delimiter: delimiter}, nil
			for _, cell := range cells {
				h.table.Header = append(h.table.Header, string(cell))
			}
			for _, path := range columns {
				if column, err := h.table.Column(path); err != nil {
					return h, fmt.Errorf("line %d: %w", h.line, err)
				} else if column < 0 {
					h.missing = append(h.missing, path)
				}
			}
			if best.table == nil || len(h.missing) < len(best.missing) || len(h.missing) == len(best.missing) && len(cells) > len(best.table.Header) {
				best = h
			}
		}
		if best.table != nil && len(best.missing) == 0 {
			break
		}
	}
	if best.table == nil {
		return best, errors.New("read as CSV, it has no header")
	}
	return best, nil
}

func cellFlags(delimiter byte, declared *v1alpha1.CSVFormat) decode.Cell {
	flags := decode.AnyCell
	if delimiter == ',' {
		flags |= decode.CommaDelimited
	}
	if declared != nil {
		flags |= map[v1alpha1.DecimalMark]decode.Cell{v1alpha1.DecimalPoint: decode.DecimalPoint, v1alpha1.DecimalComma: decode.DecimalComma}[declared.DecimalMark]
		flags |= map[v1alpha1.DateOrder]decode.Cell{v1alpha1.DayFirst: decode.DayFirst, v1alpha1.MonthFirst: decode.MonthFirst}[declared.DateOrder]
	}
	return flags
}

func (c *csv) fill(b *Block, size int) error {
	ended := c.lines.fill(b, size)
	b.table = c.table
	if ended != nil && !errors.Is(ended, io.EOF) || bytes.IndexByte(b.Data, '"') < 0 {
		return ended
	}
	for start, line := 0, b.First; start < len(b.Data); {
		row, first, quoted := span{start: start, number: line}, line, false
		for {
			row.end = len(b.Data)
			if length := bytes.IndexByte(b.Data[start:], '\n'); length >= 0 {
				row.end = start + length
			}
			var sound bool
			quoted, sound = c.scan(b.Data[start:row.end], quoted)
			// A stray quote would make one row of many, whose money would get one verdict.
			swallowed := line > first && (!sound || c.resembles(b.Data[start:row.end], b.Data[row.start:start]))
			if swallowed || quoted && (row.end-row.start > decode.MaxRecordBytes || row.end+1 >= len(b.Data) && ended != nil) {
				return fmt.Errorf("line %d opens a quote that is not properly closed; close it, and write a quote inside a quoted cell twice", first)
			}
			if start, line = row.end+1, line+1; !quoted {
				break
			}
			if start >= len(b.Data) {
				if b.Data, ended = c.appendLine(b.Data); ended != nil && !errors.Is(ended, io.EOF) {
					return ended
				}
			}
		}
		b.spans = append(b.spans, row)
	}
	c.count(b)
	return ended
}

// resembles reports whether a line within a quoted cell is more likely a row that two stray quotes enclose: like
// the line that opened the cell, it has a cell for every column, and it has digits wherever that has.
func (c *csv) resembles(line, row []byte) bool {
	delimiter := []byte{c.table.Delimiter}
	if bytes.Count(line, delimiter) < len(c.table.Header)-1 {
		return false
	}
	opening, _, _ := bytes.Cut(row, []byte{'\n'})
	cells, model := bytes.Split(line, delimiter), bytes.Split(opening, delimiter)
	if len(model) < len(c.table.Header) {
		return false
	}
	const digits = "0123456789"
	numeric := false
	for i, cell := range model[:len(c.table.Header)] {
		if bytes.ContainsAny(cell, digits) && bytes.Count(cell, []byte{'"'})%2 == 0 {
			if numeric = true; !bytes.ContainsAny(cells[i], digits) {
				return false
			}
		}
	}
	return numeric
}

// scan reports whether a line ends within a quoted cell, given whether it starts in one, and whether nothing
// but a delimiter follows each closing quote.
func (c *csv) scan(line []byte, quoted bool) (endsQuoted, sound bool) {
	for i := 0; ; {
		length := bytes.IndexByte(line[i:], '"')
		if length < 0 {
			return quoted, true
		}
		before, after := line[:i+length], line[i+length+1:]
		i += length + 1
		switch {
		case !quoted:
			before = bytes.TrimRight(before, " ")
			quoted = len(before) == 0 || before[len(before)-1] == c.table.Delimiter
		case len(after) > 0 && after[0] == '"':
			i++
		default:
			if quoted = false; len(after) > 0 && after[0] != c.table.Delimiter {
				if after = bytes.TrimLeft(after, " \r"); len(after) > 0 && after[0] != c.table.Delimiter {
					return false, false
				}
			}
		}
	}
}
