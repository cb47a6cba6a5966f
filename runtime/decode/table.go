package decode

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	errAfterQuote = errors.New("the row has text after a closing quote; write a quote inside a quoted cell twice")
	errOpenQuote  = errors.New("the row has a quote that is never closed")
	errFewCells   = errors.New("the row has fewer cells than the header")
	errManyCells  = errors.New("the row has more cells than the header; put quotes around a cell that holds the delimiter")
)

// Table is the layout of a CSV file. It does not change once a Record refers to it.
type Table struct {
	Delimiter byte
	Header    []string
	Cell      Cell
}

// Column returns the index of the column that a path names, or -1. A nested path names the column of its
// keys joined by dots. Failing an exact match, case, spaces, hyphens and underscores are ignored.
func (t *Table) Column(path string) (int, error) {
	name := FlatName(path)
	for _, form := range []func(string) string{strings.TrimSpace, LooseName} {
		found := -1
		for i, header := range t.Header {
			if form(header) != form(name) {
				continue
			}
			if found >= 0 {
				return -1, fmt.Errorf("columns %d (%q) and %d (%q) could both be %s; rename one", found+1, t.Header[found], i+1, header, path)
			}
			found = i
		}
		if found >= 0 {
			return found, nil
		}
	}
	return -1, nil
}

// FlatName returns the keys of a valid path, joined by dots.
func FlatName(path string) string {
	steps, _ := parsePath(path)
	var name strings.Builder
	for i, s := range steps {
		switch {
		case s.index != byKey:
			fmt.Fprintf(&name, "[%d]", s.index)
		case i > 0:
			name.WriteString("." + s.key)
		default:
			name.WriteString(s.key)
		}
	}
	return name.String()
}

// LooseName is what is left of a column's name without case, spaces, hyphens and underscores.
func LooseName(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// Splitter takes CSV rows apart. It is for one goroutine.
type Splitter struct {
	cells [][]byte
	text  []byte
}

// Split returns a row's cells, valid until the next call. Spaces around a cell are dropped unless they are
// within its quotes. A quote within an unquoted cell, as in 5" disk, is text.
func (s *Splitter) Split(row []byte, delimiter byte) ([][]byte, error) {
	s.cells, s.text = s.cells[:0], s.text[:0]
	for i := 0; ; i++ {
		for at(row, i) == ' ' {
			i++
		}
		var cell []byte
		if at(row, i) == '"' {
			var closed bool
			if cell, i, closed = s.quoted(row, i+1); !closed {
				return nil, errOpenQuote
			}
			for at(row, i) == ' ' {
				i++
			}
			if i < len(row) && row[i] != delimiter {
				return nil, errAfterQuote
			}
		} else {
			length := bytes.IndexByte(row[i:], delimiter)
			if length < 0 {
				length = len(row) - i
			}
			for cell, i = row[i:i+length], i+length; len(cell) > 0 && cell[len(cell)-1] == ' '; {
				cell = cell[:len(cell)-1]
			}
		}
		if s.cells = append(s.cells, cell); i == len(row) {
			return s.cells, nil
		}
	}
}

// quoted reads a cell from after its opening quote to after its closing one.
func (s *Splitter) quoted(row []byte, i int) (cell []byte, end int, closed bool) {
	start := len(s.text)
	for {
		length := bytes.IndexByte(row[i:], '"')
		if length < 0 {
			return nil, 0, false
		}
		if end = i + length + 1; at(row, end) != '"' {
			if len(s.text) == start {
				return row[i : end-1], end, true
			}
			s.text = append(s.text, row[i:end-1]...)
			return s.text[start:], end, true
		}
		s.text, i = append(s.text, row[i:end]...), end+1
	}
}

// rowDecoder reads paths from the rows of any Table.
type rowDecoder struct {
	paths    []string
	splitter Splitter
	values   []Value
	// columns holds the index in table of each path.
	table   *Table
	columns []int
}

func (d *rowDecoder) bind(table *Table) error {
	d.table, d.columns, d.values = nil, d.columns[:0], make([]Value, len(d.paths))
	for _, path := range d.paths {
		column, err := table.Column(path)
		if err != nil {
			return &Blocked{err}
		}
		d.columns = append(d.columns, column)
	}
	d.table = table
	return nil
}

func (d *rowDecoder) decode(table *Table, row []byte) ([]Value, error) {
	if table != d.table {
		if err := d.bind(table); err != nil {
			return nil, err
		}
	}
	if len(row) > MaxRecordBytes {
		return nil, ErrTooLarge
	}
	cells, err := d.splitter.Split(row, table.Delimiter)
	if err != nil {
		return nil, err
	}
	// Cells that have shifted would put one column's number in another's place.
	if len(cells) < len(table.Header) {
		return nil, errFewCells
	}
	for _, extra := range cells[len(table.Header):] {
		if len(extra) > 0 {
			return nil, errManyCells
		}
	}
	text := utf8.Valid(row)
	for i, column := range d.columns {
		switch {
		case column < 0 || len(cells[column]) == 0:
			d.values[i] = Value{}
		case !text && !utf8.Valid(cells[column]):
			return nil, &Blocked{fmt.Errorf("%s is %q, which is not UTF-8; save the file as UTF-8", table.Header[column], cells[column])}
		default:
			d.values[i] = Value{Kind: String, Cell: table.Cell, Bytes: cells[column]}
		}
	}
	return d.values, nil
}
