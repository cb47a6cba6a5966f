// Package decode reads the fields that a pipeline needs out of a record, and
// turns them into text, amounts, times and fingerprint material.
//
// Errors about a record end up in the invalid output and in a pipeline's status.
// So they never quote the record, and they are made once, not per record. Those
// of a Value read well after the field's name.
package decode

import (
	"bytes"
	"errors"
	"fmt"

	"tidemark.dev/tidemark/runtime/money"
	"tidemark.dev/tidemark/runtime/money/decimal"
)

// Kind is the type of a Value.
type Kind uint8

// The kinds, and what Value.Bytes holds for each.
const (
	Missing   Kind = iota // nothing
	Null                  // nothing
	String                // the UTF-8 text, unescaped
	Number                // the number as written
	Bool                  // true or false
	Composite             // the JSON of an object or array as written
)

// Value is one field of a record.
type Value struct {
	Kind Kind
	// Cell is set for a String from a CSV file, which may spell a number or a time as a spreadsheet does.
	Cell  Cell
	Bytes []byte
}

const (
	// maxPadding bounds the zeros that an exponent may add to a number's text.
	maxPadding = 64
	// usualNumberBytes sizes buffers that stay on the stack.
	usualNumberBytes = 32
)

var (
	errMissing   = errors.New("is missing")
	errNull      = errors.New("is null")
	errBool      = errors.New("is a boolean")
	errComposite = errors.New("is an object or an array, not a single value")
	errNUL       = errors.New("contains a NUL character")
	errNumber    = fmt.Errorf("is not a number that can be written out with at most %d added zeros", maxPadding)
)

// Absent reports whether the field is missing or null.
func (v Value) Absent() bool { return v.Kind == Missing || v.Kind == Null }

// Text returns the value as an ID or a dimension. Strings stay as they are. A
// number takes its shortest exact form without an exponent, so 100, 100.0, 1e2
// and "100" agree. NUL is refused because PostgreSQL's text cannot hold it. The
// result may share v.Bytes.
func (v Value) Text() ([]byte, error) {
	switch v.Kind {
	case String:
		if bytes.IndexByte(v.Bytes, 0) >= 0 {
			return nil, errNUL
		} else if v.Cell != 0 {
			return v.Bytes, checkWhole(v.Bytes)
		}
		return v.Bytes, nil
	case Number:
		return numberText(v.Bytes, nil)
	case Bool:
		return v.Bytes, nil
	default:
		return nil, v.wrongKind()
	}
}

// Amount returns a number, or a string that holds one, as money.
func (v Value) Amount() (money.Amount, error) { return v.ScaledAmount(0) }

// ScaledAmount is Amount for a number with some implied decimals.
func (v Value) ScaledAmount(scale int) (money.Amount, error) {
	text, err := v.Numeral()
	if err != nil {
		return money.Amount{}, err
	}
	return money.ParseScaled(text, scale)
}

// Ungrouped returns a value that is known to be below a thousand, so that a cell's point or comma is its decimal mark.
func (v Value) Ungrouped() Value {
	if v.Cell != 0 && v.Cell&(DecimalPoint|DecimalComma) == 0 {
		if bytes.IndexByte(v.Bytes, ',') >= 0 {
			v.Cell |= DecimalComma
		} else {
			v.Cell |= DecimalPoint
		}
	}
	return v
}

// Numeral returns the text to parse for a value that should be a number. Only a cell's differs from v.Bytes.
func (v Value) Numeral() ([]byte, error) {
	switch {
	case v.Kind != Number && v.Kind != String:
		return nil, v.wrongKind()
	case v.Cell != 0:
		return v.Cell.numeral(v.Bytes)
	}
	return v.Bytes, nil
}

func (v Value) wrongKind() error {
	switch v.Kind {
	case Missing:
		return errMissing
	case Null:
		return errNull
	case Bool:
		return errBool
	default:
		return errComposite
	}
}

// numberText returns the start of written if that is the number's text, as it
// nearly always is, and otherwise appends the text to spare.
func numberText(written, spare []byte) ([]byte, error) {
	if at(written, 0) > '0' && digitsEnd(written, 0) == len(written) {
		return written, nil
	}
	var n decimal.Number
	if !n.Parse(written) || n.Point < -maxPadding || n.Point > max(n.Len()+maxPadding, int64(len(written))) {
		return nil, errNumber
	}
	plain := n.AppendPlain(make([]byte, 0, usualNumberBytes))
	if bytes.HasPrefix(written, plain) {
		return written[:len(plain)], nil
	}
	return append(spare, plain...), nil
}
