package decode

import (
	"bytes"
	"errors"
	"fmt"
)

// MaxRecordBytes is the size of the largest record that is read.
const MaxRecordBytes = 1 << 20

// MaxDepth is how deep objects and arrays may nest, the record included.
const MaxDepth = 64

const byteOrderMark = "\ufeff"

var (
	// ErrTooLarge and ErrTooDeep refuse a record that is past a limit.
	ErrTooLarge  = fmt.Errorf("the record is larger than %d MiB", MaxRecordBytes>>20)
	ErrTooDeep   = fmt.Errorf("the record is nested more than %d levels deep", MaxDepth)
	errEmpty     = errors.New("the record is empty")
	errNotObject = errors.New("the record is not a JSON object")
)

// JSON reads fields from JSON records in one pass. It is for one goroutine.
type JSON struct {
	root         field
	values       []Value
	copies       [][2]int // to and from in values, for paths asked for twice
	serial       uint64   // of the record being read
	text         []byte   // the record's unescaped strings
	fieldErr     error
	first, again canonicalizer
}

// field is a node in the tree of wanted paths.
type field struct {
	step
	members  [memberBuckets]*field // chained through sibling
	elements *field
	sibling  *field
	output   int // in JSON.values, or noOutput for a field that only leads to others

	// Where the field is in the record numbered serial.
	serial     uint64
	start, end int

	errRepeated, errSurrogate error
}

const (
	noOutput      = -1
	memberBuckets = 32
)

// NewJSON returns a decoder of the fields at paths. A path may be repeated, and
// may lead into another's value.
func NewJSON(paths []string) (*JSON, error) {
	j := &JSON{values: make([]Value, len(paths))}
	for i, path := range paths {
		steps, err := parsePath(path)
		if err != nil {
			return nil, err
		}
		f := &j.root
		for _, s := range steps {
			f = f.add(s, path)
		}
		if f.output == noOutput {
			f.output = i
		} else {
			j.copies = append(j.copies, [2]int{i, f.output})
		}
	}
	return j, nil
}

// add returns the child at s, which it creates if path is the first to go there.
func (f *field) add(s step, path string) *field {
	chain := &f.elements
	if s.index == byKey {
		chain = &f.members[bucket([]byte(s.key))]
	}
	for c := *chain; c != nil; c = c.sibling {
		if c.step == s {
			return c
		}
	}
	*chain = &field{
		step: s, sibling: *chain, output: noOutput,
		errRepeated:  fmt.Errorf("the record repeats a key with different values, so %s is ambiguous", path),
		errSurrogate: fmt.Errorf(`the record has half a surrogate pair (a lone \uD800 to \uDFFF) in %s`, path),
	}
	return *chain
}

func bucket(key []byte) uint { return (uint(len(key)) + uint(at(key, 0))) % memberBuckets }

func (f *field) member(key []byte) *field {
	c := f.members[bucket(key)]
	for c != nil && c.key != string(key) {
		c = c.sibling
	}
	return c
}

func (f *field) element(index int) *field {
	c := f.elements
	for c != nil && c.index != index {
		c = c.sibling
	}
	return c
}

// Decode returns one Value per path. They share memory with record and with j,
// and are valid until the next call. The record must be exactly one JSON object,
// and all of it is checked, wanted or not.
func (j *JSON) Decode(record []byte) ([]Value, error) {
	if len(record) > MaxRecordBytes {
		return nil, ErrTooLarge
	}
	if startsWith(record, byteOrderMark) {
		record = record[len(byteOrderMark):]
	}
	c, i := nextToken(record, 0)
	if i == len(record) {
		return nil, errEmpty
	}
	if c != '{' {
		return nil, errNotObject
	}

	clear(j.values)
	j.text = j.text[:0]
	j.serial++
	if i = j.composite(record, i, &j.root, 1); i >= 0 {
		if _, i = nextToken(record, i); i < len(record) {
			i = faultTrailing
		}
	}
	switch {
	case i == faultField:
		return nil, j.fieldErr
	case i < 0:
		return nil, faults[-i]
	}
	for _, c := range j.copies {
		j.values[c[0]] = j.values[c[1]]
	}
	return j.values, nil
}

// composite reads the object or array at b[i] and keeps what parent, which may be
// nil, wants of it. It is one long loop because a call per token costs as much
// as reading the token.
func (j *JSON) composite(b []byte, i int, parent *field, depth int) int {
	if depth > MaxDepth {
		return faultDepth
	}
	closer := b[i] + ('}' - '{') // the same distance as from [ to ]
	c, i := nextToken(b, i+1)
	if c == closer {
		return i + 1
	}
	for index := 0; ; index++ {
		var f *field
		if closer == '}' {
			if c != '"' {
				return unexpected(b, i, faultKey)
			}
			start := i + 1
			if i = plainEnd(b, start); at(b, i) == '"' {
				if parent != nil {
					f = parent.member(b[start:i])
				}
				i++
			} else if i, f = j.unusualKey(b, start, parent); i < 0 {
				return i
			}
			if c, i = nextToken(b, i); c != ':' {
				return unexpected(b, i, faultColon)
			}
			c, i = nextToken(b, i+1)
		} else if parent != nil {
			f = parent.element(index)
		}

		start, kind, escapes := i, String, false
		switch c {
		case '"':
			if i = plainEnd(b, i+1); at(b, i) == '"' {
				i++
			} else {
				i, escapes = stringEnd(b, i)
			}
		case '{', '[':
			inner := f
			if f != nil && f.serial == j.serial {
				inner = nil // a repeat is compared as a whole
			}
			i, kind = j.composite(b, i, inner, depth+1), Composite
		default:
			i, kind = literalEnd(b, i)
		}
		if i < 0 {
			return i
		}

		switch {
		case f == nil:
		case f.serial == j.serial:
			if !j.same(b[f.start:f.end], b[start:i]) {
				j.fieldErr = f.errRepeated
				return faultField
			}
			// Comparing with the latest copy keeps many repeats linear.
			f.start, f.end = start, i
		default:
			f.serial, f.start, f.end = j.serial, start, i
			if f.output == noOutput {
				break
			}
			v := &j.values[f.output]
			if !escapes {
				v.set(kind, b[start:i])
			} else if !j.unescape(v, b[start:i]) {
				j.fieldErr = f.errSurrogate
				return faultField
			}
		}

		if c, i = nextToken(b, i); c == closer {
			return i + 1
		}
		if c != ',' {
			return unexpected(b, i, faultComma)
		}
		c, i = nextToken(b, i+1)
	}
}

// unusualKey reads a key that plainEnd could not finish, from its first character.
func (j *JSON) unusualKey(b []byte, start int, parent *field) (end int, f *field) {
	end, _ = stringEnd(b, start)
	if end < 0 || parent == nil {
		return end, nil
	}
	kept := len(j.text)
	j.text, _ = appendUnescaped(j.text, b[start:end-1])
	f = parent.member(j.text[kept:])
	j.text = j.text[:kept]
	return end, f
}

// set makes v the value written as token, which has no escapes if it is a string.
func (v *Value) set(kind Kind, token []byte) {
	switch kind {
	case String:
		token = token[1 : len(token)-1]
	case Null:
		token = nil
	}
	v.Kind, v.Bytes = kind, token
}

func (j *JSON) unescape(v *Value, token []byte) (wellFormed bool) {
	start := len(j.text)
	j.text, wellFormed = appendUnescaped(j.text, token[1:len(token)-1])
	v.Kind, v.Bytes = String, j.text[start:]
	return wellFormed
}

func (j *JSON) same(first, again []byte) bool {
	return bytes.Equal(first, again) || bytes.Equal(j.first.of(first), j.again.of(again))
}
