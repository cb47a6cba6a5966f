package decode

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/go-faster/jx"
)

const (
	tagAbsent = iota
	tagText
	tagArray
	tagObject
	tagEnd
	tagRaw
)

// AppendCanonical appends a self-delimiting form of v for fingerprints.
func (v Value) AppendCanonical(dst []byte) []byte {
	switch v.Kind {
	case Missing, Null:
		return append(dst, tagAbsent)
	case Number:
		text, err := numberText(v.Bytes)
		if err != nil {
			return appendSized(dst, tagRaw, v.Bytes)
		}
		return appendSized(dst, tagText, text)
	case Composite:
		return appendJSON(dst, v.Bytes)
	default:
		return appendSized(dst, tagText, v.Bytes)
	}
}

func appendSized(dst []byte, tag byte, b []byte) []byte {
	return append(binary.AppendUvarint(append(dst, tag), uint64(len(b))), b...)
}

func appendJSON(dst, raw []byte) []byte {
	raw = bytes.TrimSpace(raw)
	d := jx.DecodeBytes(raw)
	switch raw[0] {
	case '[':
		dst = append(dst, tagArray)
		_ = d.Arr(func(d *jx.Decoder) error {
			e, err := d.Raw()
			dst = appendJSON(dst, e)
			return err
		})
		return append(dst, tagEnd)
	case '{':
		var members [][]byte
		_ = d.ObjBytes(func(d *jx.Decoder, key []byte) error {
			e, err := d.Raw()
			members = append(members, appendJSON(appendSized(nil, tagText, key), e))
			return err
		})
		slices.SortFunc(members, bytes.Compare)
		return append(append(append(dst, tagObject), bytes.Join(members, nil)...), tagEnd)
	case '"':
		text, _ := appendUnescaped(nil, raw[1:len(raw)-1])
		return appendSized(dst, tagText, text)
	}
	return Value{kinds[raw[0]], raw}.AppendCanonical(dst)
}
