package registry

import (
	"strings"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// protoShape says how a message is given in JSON. The well-known types are the values that they stand for.
type protoShape uint8

const (
	protoObject    protoShape = iota
	protoTimestamp            // seconds and nanoseconds are fields 1 and 2
	protoDecimal              // the unscaled value and the scale are fields 1 and 3
	protoAnyValue             // whichever field is set, or null
	protoWrapper              // its only field
)

// protoMessage is what reading needs of a descriptor, which is too slow to ask for each record.
type protoMessage struct {
	shape    protoShape
	fields   []protoField
	byNumber map[protowire.Number]int
	// nested are the messages declared within it, as a record's indexes count them.
	nested []*protoMessage
}

type protoField struct {
	label  string // the name as a JSON key, with its colon
	number protowire.Number
	kind   protoreflect.Kind
	wire   protowire.Type
	// oneof is the index of the field's oneof plus one, or 0.
	oneof                           int
	list, isMap, presence, required bool
	// checked says that a string must be UTF-8, and null that an enum stands for JSON's null.
	checked, null bool
	message       *protoMessage
	symbols       protoreflect.EnumValueDescriptors
}

// protoPlans holds each message once, since messages may refer to one another in a cycle.
type protoPlans map[protoreflect.MessageDescriptor]*protoMessage

// declared counts as Confluent's Java serializer does, without the entry types that stand for maps.
func (p protoPlans) declared(among protoreflect.MessageDescriptors) (messages []*protoMessage) {
	for i := range among.Len() {
		if d := among.Get(i); !d.IsMapEntry() {
			messages = append(messages, p.message(d))
		}
	}
	return messages
}

func (p protoPlans) message(d protoreflect.MessageDescriptor) *protoMessage {
	if m := p[d]; m != nil {
		return m
	}
	m := &protoMessage{shape: shapeOf(d), byNumber: map[protowire.Number]int{}}
	p[d] = m
	for i := range d.Fields().Len() {
		m.fields = append(m.fields, p.field(d.Fields().Get(i)))
		m.byNumber[m.fields[i].number] = i
	}
	m.nested = p.declared(d.Messages())
	return m
}

func (p protoPlans) field(d protoreflect.FieldDescriptor) protoField {
	f := protoField{
		label: `"` + string(d.Name()) + `":`, number: d.Number(), kind: d.Kind(), wire: wireTypeOf(d.Kind()),
		list: d.IsList(), isMap: d.IsMap(), presence: d.HasPresence(), required: d.Cardinality() == protoreflect.Required,
		checked: d.Syntax() == protoreflect.Proto3,
	}
	if oneof := d.ContainingOneof(); oneof != nil && oneof.Fields().Len() > 1 {
		f.oneof = oneof.Index() + 1
	}
	if d.Message() != nil {
		f.message = p.message(d.Message())
	} else if d.Enum() != nil {
		f.symbols, f.null = d.Enum().Values(), d.Enum().FullName() == "google.protobuf.NullValue"
	}
	return f
}

func wireTypeOf(kind protoreflect.Kind) protowire.Type {
	switch kind {
	case protoreflect.StringKind, protoreflect.BytesKind, protoreflect.MessageKind:
		return protowire.BytesType
	case protoreflect.GroupKind:
		return protowire.StartGroupType
	case protoreflect.FloatKind, protoreflect.Fixed32Kind, protoreflect.Sfixed32Kind:
		return protowire.Fixed32Type
	case protoreflect.DoubleKind, protoreflect.Fixed64Kind, protoreflect.Sfixed64Kind:
		return protowire.Fixed64Type
	default:
		return protowire.VarintType
	}
}

func shapeOf(d protoreflect.MessageDescriptor) protoShape {
	// A reference may define other fields under one of these names.
	has := func(number protoreflect.FieldNumber, kind protoreflect.Kind) bool {
		field := d.Fields().ByNumber(number)
		return field != nil && field.Kind() == kind && !field.IsList()
	}
	switch name := d.FullName(); {
	case name == "google.protobuf.Timestamp" && has(1, protoreflect.Int64Kind) && has(2, protoreflect.Int32Kind):
		return protoTimestamp
	case name == "confluent.type.Decimal" && has(1, protoreflect.BytesKind) && has(3, protoreflect.Int32Kind):
		return protoDecimal
	case name == "google.protobuf.Value":
		return protoAnyValue
	case name.Parent() == "google.protobuf" && d.Fields().Len() == 1 && (name.Name() == "Struct" || strings.HasSuffix(string(name), "Value")):
		return protoWrapper
	default:
		return protoObject
	}
}
