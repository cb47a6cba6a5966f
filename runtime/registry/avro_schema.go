package registry

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/twmb/avro"

	"tidemark.dev/tidemark/runtime/decode"
)

type avroKind uint8

const (
	avroNull avroKind = iota
	avroBoolean
	avroLong
	avroFloat
	avroDouble
	avroBytes
	avroString
	avroEnum
	avroRecord
	avroArray
	avroMap
	avroUnion
	avroDate
	avroTime
	avroDecimal
	avroUUID
)

var avroKinds = map[string]avroKind{
	"null": avroNull, "boolean": avroBoolean, "int": avroLong, "long": avroLong, "float": avroFloat, "double": avroDouble,
	"bytes": avroBytes, "fixed": avroBytes, "string": avroString, "enum": avroEnum, "record": avroRecord, "error": avroRecord,
	"array": avroArray, "map": avroMap, "union": avroUnion,
}

var avroUnits = map[string]time.Duration{
	"timestamp-millis": time.Millisecond, "timestamp-micros": time.Microsecond, "timestamp-nanos": time.Nanosecond,
}

// avroType is a schema made ready for reading. A recursive one points back at itself.
type avroType struct {
	kind avroKind
	// fixed says that bytes have this size rather than a length before them.
	fixed       bool
	size, scale int
	unit        time.Duration
	zoned       bool
	// parts are a union's branches, a record's fields, or the one type of an array's or a map's items.
	parts []*avroType
	// labels hold each field's name and then its aliases, as JSON keys.
	labels  [][][]byte
	symbols []string
}

func newAvro(text string, references []reference) (transcoder, error) {
	var cache avro.SchemaCache
	var root *avroType
	named := avroNames{}
	for _, each := range append(references, reference{text: text}) {
		schema, err := cache.Parse(each.text, avro.WithLaxNames(nil))
		if err != nil {
			return nil, err
		}
		if root, err = named.compile(schema.Root(), ""); err != nil {
			return nil, err
		}
	}
	// A key is often a lone string or number, and a path needs a name for it.
	if root.kind != avroRecord && root.kind != avroMap && !slices.ContainsFunc(root.parts, func(t *avroType) bool { return root.kind == avroUnion && t.kind == avroRecord }) {
		root = &avroType{kind: avroRecord, parts: []*avroType{root}, labels: [][][]byte{{label("value")}}}
	}
	return root.transcode, nil
}

func label(name string) []byte { return append(decode.AppendString(nil, []byte(name)), ':') }

// avroNames holds the named types by their full names.
type avroNames map[string]*avroType

func (named avroNames) compile(node *avro.SchemaNode, namespace string) (*avroType, error) {
	kind, builtIn := avroKinds[node.Type]
	if !builtIn {
		for _, name := range []string{namespace + "." + node.Type, node.Type, "." + node.Type} {
			if t := named[name]; t != nil {
				return t, nil
			}
		}
		return nil, fmt.Errorf("the type %s is used before it is defined", node.Type)
	}
	t := &avroType{kind: kind, fixed: node.Type == "fixed", size: node.Size, scale: node.Scale, symbols: node.Symbols}
	if kind == avroRecord || kind == avroEnum || t.fixed {
		name := node.Namespace + "." + node.Name
		if strings.Contains(node.Name, ".") {
			name = node.Name
		}
		named[name], namespace = t, name[:strings.LastIndexByte(name, '.')]
	}
	logical, local := strings.CutPrefix(node.LogicalType, "local-")
	switch {
	case node.Type == "long" && avroUnits[logical] != 0:
		t.kind, t.unit, t.zoned = avroTime, avroUnits[logical], !local
	case node.Type == "int" && logical == "date":
		t.kind = avroDate
	case kind == avroBytes && logical == "decimal":
		t.kind = avroDecimal
	case t.fixed && t.size == 16 && logical == "uuid":
		t.kind = avroUUID
	}

	var parts []avro.SchemaNode
	switch kind {
	case avroUnion:
		parts = node.Branches
	case avroArray:
		parts = append(parts, *node.Items)
	case avroMap:
		parts = append(parts, *node.Values)
	case avroRecord:
		t.labels = fieldLabels(node.Fields)
		for _, field := range node.Fields {
			parts = append(parts, field.Type)
		}
	}
	for i := range parts {
		part, err := named.compile(&parts[i], namespace)
		if err != nil {
			return nil, err
		}
		t.parts = append(t.parts, part)
	}
	return t, nil
}

// fieldLabels gives a renamed field its old names too, unless another field has taken them.
func fieldLabels(fields []avro.SchemaField) (labels [][][]byte) {
	taken := map[string]bool{}
	for _, field := range fields {
		taken[field.Name] = true
	}
	for _, field := range fields {
		names := [][]byte{label(field.Name)}
		for _, alias := range field.Aliases {
			if !taken[alias] {
				names, taken[alias] = append(names, label(alias)), true
			}
		}
		labels = append(labels, names)
	}
	return labels
}
