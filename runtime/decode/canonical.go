package decode

import (
	"bytes"
	"encoding/binary"
	"slices"
	"sync"
)

// The canonical form is a tag and what the tag calls for. Fingerprints of it are
// kept in state, so a change here is a change of the semantics version.
const (
	tagAbsent = iota
	tagText   // a length and that many bytes
	tagNumber // the same, for a number as written, if it has no Text
	tagArray  // elements, then tagEnd
	tagObject // pairs of key and value in byte order, then tagEnd
	tagEnd
)

// AppendCanonical appends a self-delimiting form of v for fingerprints. Values
// with the same Text agree, missing and null agree, and within an object or array
// so do all key orders, spacings, escapes and ways to write a number.
func (v Value) AppendCanonical(dst []byte) []byte {
	switch v.Kind {
	case Missing, Null:
		return append(dst, tagAbsent)
	case Number:
		text, err := numberText(v.Bytes, make([]byte, 0, usualNumberBytes))
		if err != nil {
			return appendSized(dst, tagNumber, v.Bytes)
		}
		return appendSized(dst, tagText, text)
	case Composite:
		c := canonicalizers.Get().(*canonicalizer)
		defer canonicalizers.Put(c)
		return append(dst, c.of(v.Bytes)...)
	default:
		return appendSized(dst, tagText, v.Bytes)
	}
}

func appendSized(dst []byte, tag byte, b []byte) []byte {
	return append(binary.AppendUvarint(append(dst, tag), uint64(len(b))), b...)
}

var canonicalizers = sync.Pool{New: func() any { return new(canonicalizer) }}

// canonicalizer holds the buffers for putting JSON in canonical form.
type canonicalizer struct {
	out, scratch []byte
	members      []span // in out, of the objects that are still open
}

type span struct{ start, end int }

// of returns the form of a value that Decode has checked, valid until the next call.
func (c *canonicalizer) of(valid []byte) []byte {
	c.out = c.out[:0]
	c.value(valid, 0)
	return c.out
}

func (c *canonicalizer) value(b []byte, i int) (end int) {
	switch first, i := nextToken(b, i); first {
	case '{':
		return c.items(b, i, tagObject)
	case '[':
		return c.items(b, i, tagArray)
	case '"':
		end, _ = stringEnd(b, i+1)
		c.scratch, _ = appendUnescaped(c.scratch[:0], b[i+1:end-1])
		c.out = appendSized(c.out, tagText, c.scratch)
		return end
	default:
		end, kind := literalEnd(b, i)
		c.out = Value{Kind: kind, Bytes: b[i:end]}.AppendCanonical(c.out)
		return end
	}
}

func (c *canonicalizer) items(b []byte, i int, tag byte) (end int) {
	c.out = append(c.out, tag)
	outer := len(c.members)
	next, i := nextToken(b, i+1)
	for next != '}' && next != ']' {
		if next == ',' {
			i++
		}
		start := len(c.out)
		if i = c.value(b, i); tag == tagObject {
			_, colon := nextToken(b, i)
			i = c.value(b, colon+1)
			c.members = append(c.members, span{start, len(c.out)})
		}
		next, i = nextToken(b, i)
	}
	c.sort(c.members[outer:])
	c.members = c.members[:outer]
	c.out = append(c.out, tagEnd)
	return i + 1
}

// sort puts in order the members with which out ends.
func (c *canonicalizer) sort(members []span) {
	if len(members) < 2 {
		return
	}
	start := members[0].start
	slices.SortFunc(members, func(x, y span) int { return bytes.Compare(c.out[x.start:x.end], c.out[y.start:y.end]) })
	c.scratch = c.scratch[:0]
	for _, m := range members {
		c.scratch = append(c.scratch, c.out[m.start:m.end]...)
	}
	copy(c.out[start:], c.scratch)
}
