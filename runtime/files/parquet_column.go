package files

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/parquet-go/parquet-go"
	parquetformat "github.com/parquet-go/parquet-go/format"

	"tidemark.dev/tidemark/runtime/decode"
)

// shape is what a node of a Parquet schema becomes in JSON.
type shape uint8

const (
	asObject shape = iota
	asScalar
	// asChild is a wrapper that Parquet puts around a list, its element or a map.
	asChild
	// asEntry is a map's repeated pair of key and value.
	asEntry
)

// node puts the values of the columns below it together again, by their definition and repetition levels.
type node struct {
	label                  []byte
	shape                  shape
	repeated               bool
	definition, repetition int
	children               []*node
	leaves                 []*leaf
}

// leaf is a cursor on a column of the open row group.
type leaf struct {
	name   string
	index  int
	scalar func(dst []byte, v parquet.Value) []byte

	reader parquet.ColumnChunkValueReader
	buffer [256]parquet.Value
	values []parquet.Value
	ended  bool
	err    error
}

func newNode(column *parquet.Column) *node {
	n := &node{
		label:    append(decode.AppendString(nil, []byte(column.Name())), ':'),
		repeated: column.Repeated(), definition: column.MaxDefinitionLevel(), repetition: column.MaxRepetitionLevel(),
	}
	if column.Leaf() {
		n.shape, n.leaves = asScalar, []*leaf{{name: strings.Join(column.Path(), "."), index: column.Index(), scalar: scalarOf(column.Type())}}
		return n
	}
	for _, child := range column.Columns() {
		n.adopt(newNode(child))
	}
	if len(n.children) != 1 || !n.children[0].repeated {
		return n
	}
	switch inner, name := n.children[0], column.Columns()[0].Name(); logicalType(column.Type()).(type) {
	case *parquetformat.ListType:
		// Under these two names, older writers repeat the element itself.
		if n.shape = asChild; len(inner.children) == 1 && name != "array" && name != column.Name()+"_tuple" {
			inner.shape = asChild
		}
	case *parquetformat.MapType:
		if len(inner.children) == 2 {
			n.shape, inner.shape = asChild, asEntry
		}
	}
	return n
}

func (n *node) adopt(child *node) {
	if len(child.leaves) > 0 {
		n.children, n.leaves = append(n.children, child), append(n.leaves, child.leaves...)
	}
}

// appendField appends a node that may be null or repeated. Past the limit, what it appends is of no use.
func (n *node) appendField(dst []byte, limit int) []byte {
	opener, closer := byte('['), byte(']')
	if n.shape == asEntry {
		opener, closer = '{', '}'
	}
	if first, _ := n.leaves[0].peek(); first.DefinitionLevel() < n.definition {
		for _, leaf := range n.leaves {
			leaf.take()
		}
		if n.repeated {
			return append(dst, opener, closer)
		}
		return append(dst, "null"...)
	}
	if !n.repeated {
		return n.appendValue(dst, limit)
	}
	for dst = append(dst, opener); ; dst = append(dst[:min(len(dst), limit)], ',') {
		dst = n.appendValue(dst, limit)
		if next, more := n.leaves[0].peek(); !more || next.RepetitionLevel() < n.repetition {
			return append(dst, closer)
		}
	}
}

func (n *node) appendValue(dst []byte, limit int) []byte {
	switch n.shape {
	case asScalar:
		if v := n.leaves[0].take(); !v.IsNull() {
			return n.leaves[0].scalar(dst, *v)
		}
		return append(dst, "null"...)
	case asChild:
		return n.children[0].appendField(dst, limit)
	case asEntry:
		key := n.children[0].appendField(nil, keptBytes)
		if key[0] != '"' {
			key = decode.AppendString(nil, key)
		}
		return n.children[1].appendField(append(append(dst, key...), ':'), limit)
	default:
		dst = append(dst, '{')
		for _, child := range n.children {
			dst = append(child.appendField(append(dst, child.label...), limit), ',')
		}
		return decode.AppendCloser(dst, '}')
	}
}

// peek returns the next value, or null if there is none.
func (l *leaf) peek() (v *parquet.Value, more bool) {
	for len(l.values) == 0 {
		if l.ended {
			return new(parquet.Value), false
		}
		n, err := l.reader.ReadValues(l.buffer[:])
		if l.values, l.ended = l.buffer[:n], err != nil; !errors.Is(err, io.EOF) {
			l.err = err
		}
	}
	return &l.values[0], true
}

func (l *leaf) take() *parquet.Value {
	v, more := l.peek()
	if more {
		l.values = l.values[1:]
	} else if l.err == nil {
		l.err = errors.New("it has fewer values than there are rows")
	}
	return v
}

func logicalType(t parquet.Type) parquetformat.LogicalTypeValue {
	if logical := t.LogicalType(); logical != nil {
		return logical.Value
	}
	return nil
}

// julianEpoch is the Julian day of 1970-01-01, in which the INT96 times of Spark and Hive count.
const julianEpoch = 2_440_588

func scalarOf(t parquet.Type) func([]byte, parquet.Value) []byte {
	integer := func(v parquet.Value) int64 {
		if v.Kind() == parquet.Int32 {
			return int64(v.Int32())
		}
		return v.Int64()
	}
	switch logical := logicalType(t).(type) {
	case *parquetformat.StringType, *parquetformat.EnumType:
		return func(dst []byte, v parquet.Value) []byte { return decode.AppendString(dst, v.ByteArray()) }
	case *parquetformat.JsonType:
		return appendEmbedded
	case *parquetformat.UUIDType:
		return func(dst []byte, v parquet.Value) []byte { return decode.AppendUUID(dst, v.ByteArray()) }
	case *parquetformat.DateType:
		return func(dst []byte, v parquet.Value) []byte { return decode.AppendDate(dst, v.Int32()) }
	case *parquetformat.TimestampType:
		unit := logical.Unit.Value.Duration()
		return func(dst []byte, v parquet.Value) []byte {
			return decode.AppendTime(dst, decode.EpochTime(v.Int64(), unit), logical.IsAdjustedToUTC)
		}
	case *parquetformat.DecimalType:
		return func(dst []byte, v parquet.Value) []byte {
			if kind := v.Kind(); kind != parquet.Int32 && kind != parquet.Int64 {
				return decode.AppendUnscaled(dst, v.ByteArray(), int(logical.Scale))
			}
			return decode.AppendScaled(dst, strconv.AppendInt(make([]byte, 0, 20), integer(v), 10), int(logical.Scale))
		}
	case *parquetformat.IntType:
		if mask := uint64(1)<<uint8(logical.BitWidth) - 1; !logical.IsSigned {
			return func(dst []byte, v parquet.Value) []byte { return strconv.AppendUint(dst, v.Uint64()&mask, 10) }
		}
	}
	return func(dst []byte, v parquet.Value) []byte {
		switch v.Kind() {
		case parquet.Boolean:
			return strconv.AppendBool(dst, v.Boolean())
		case parquet.Int32, parquet.Int64:
			return strconv.AppendInt(dst, integer(v), 10)
		case parquet.Int96:
			parts := v.Int96()
			return decode.AppendTime(dst, time.Unix((int64(parts[2])-julianEpoch)*24*60*60, int64(parts[1])<<32|int64(parts[0])), true)
		case parquet.Float:
			return decode.AppendFloat(dst, float64(v.Float()), 32)
		case parquet.Double:
			return decode.AppendFloat(dst, v.Double(), 64)
		default:
			return decode.AppendUntyped(dst, v.ByteArray())
		}
	}
}

// appendEmbedded lets paths lead into a JSON column. Text that is not JSON stays text.
func appendEmbedded(dst []byte, v parquet.Value) []byte {
	compact := bytes.NewBuffer(dst)
	if json.Compact(compact, v.ByteArray()) != nil {
		return decode.AppendString(dst, v.ByteArray())
	}
	return compact.Bytes()
}
