package decode

import (
	"bytes"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/go-faster/jx"
)

// MaxRecordBytes is the size of the largest record that is read.
const MaxRecordBytes = 1 << 20

const maxDepth = 64

var (
	errTooLarge  = errors.New("the record is larger than 1 MiB")
	errTooDeep   = fmt.Errorf("the record is nested more than %d levels deep", maxDepth)
	errNotObject = errors.New("the record is not a JSON object")
	errUTF8      = errors.New("the record is not valid UTF-8")
	errSyntax    = errors.New("the record is not valid JSON")
	errRepeated  = errors.New("the record repeats a key with different values")
	errSurrogate = errors.New("the record has half a surrogate pair")
)

var kinds = [256]Kind{'"': String, '{': Composite, '[': Composite, 't': Bool, 'f': Bool, 'n': Null,
	'-': Number, '0': Number, '1': Number, '2': Number, '3': Number, '4': Number, '5': Number, '6': Number, '7': Number, '8': Number, '9': Number}

type node struct {
	step
	children []*node
	outputs  []int
	seen     uint64
	raw      []byte
}

// JSON reads fields from JSON records. It is for one goroutine.
type JSON struct {
	root   node
	values []Value
	text   []byte
	record uint64
	d      [maxDepth + 1]jx.Decoder
}

// NewJSON returns a decoder of the given paths.
func NewJSON(paths []string) (*JSON, error) {
	j := &JSON{values: make([]Value, len(paths))}
	for i, path := range paths {
		steps, err := parsePath(path)
		if err != nil {
			return nil, err
		}
		n := &j.root
	steps:
		for _, s := range steps {
			for _, c := range n.children {
				if c.step == s {
					n = c
					continue steps
				}
			}
			c := &node{step: s}
			n.children, n = append(n.children, c), c
		}
		n.outputs = append(n.outputs, i)
	}
	return j, nil
}

// Decode returns one Value per path, valid until the next call.
func (j *JSON) Decode(record []byte) ([]Value, error) {
	if len(record) > MaxRecordBytes {
		return nil, errTooLarge
	}
	if !utf8.Valid(record) {
		return nil, errUTF8
	}
	record = bytes.TrimPrefix(record, []byte("\ufeff"))
	clear(j.values)
	j.text = j.text[:0]
	j.record++
	d := &j.d[0]
	d.ResetBytes(record)
	if d.Next() != jx.Object {
		return nil, errNotObject
	}
	if err := j.walk(d, &j.root, 1); err != nil {
		for _, known := range []error{errTooDeep, errRepeated, errSurrogate} {
			if errors.Is(err, known) {
				return nil, known
			}
		}
		return nil, errSyntax
	}
	if err := d.Skip(); err == nil || err.Error() != "EOF" {
		return nil, errSyntax
	}
	return j.values, nil
}

var unwanted node

func (j *JSON) walk(d *jx.Decoder, n *node, depth int) error {
	t := d.Next()
	if t != jx.Object && t != jx.Array {
		return d.Skip()
	}
	if depth > maxDepth {
		return errTooDeep
	}
	if t == jx.Object {
		return d.ObjBytes(func(d *jx.Decoder, key []byte) error {
			for _, c := range n.children {
				if c.key == string(key) && c.index == byKey {
					return j.capture(d, c, depth)
				}
			}
			return j.walk(d, &unwanted, depth+1)
		})
	}
	i := -1
	return d.Arr(func(d *jx.Decoder) error {
		i++
		for _, c := range n.children {
			if c.index == i {
				return j.capture(d, c, depth)
			}
		}
		return j.walk(d, &unwanted, depth+1)
	})
}

func (j *JSON) capture(d *jx.Decoder, n *node, depth int) error {
	d.Next()
	raw, err := d.Raw()
	if err != nil {
		return err
	}
	if n.seen == j.record {
		if !bytes.Equal(appendJSON(nil, raw), appendJSON(nil, n.raw)) {
			return errRepeated
		}
		return nil
	}
	n.seen, n.raw = j.record, raw
	v := Value{kinds[raw[0]], raw}
	switch v.Kind {
	case Composite:
		j.d[depth].ResetBytes(raw)
		err = j.walk(&j.d[depth], n, depth+1)
	case Null:
		v.Bytes = nil
	case String:
		if v.Bytes = raw[1 : len(raw)-1]; bytes.IndexByte(v.Bytes, '\\') >= 0 {
			start, ok := len(j.text), false
			if j.text, ok = appendUnescaped(j.text, v.Bytes); !ok {
				return errSurrogate
			}
			v.Bytes = j.text[start:]
		}
	}
	for _, i := range n.outputs {
		j.values[i] = v
	}
	return err
}
