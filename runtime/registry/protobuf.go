package registry

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"tidemark.dev/tidemark/runtime/decode"
)

var errProtobuf = errors.New("the record is not Protobuf of the schema that it names")

var unmarshal = proto.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: decode.MaxDepth, Resolver: new(protoregistry.Types)}

type protoFile struct{ protoreflect.FileDescriptor }

func (f protoFile) transcode(dst, body []byte) (_ []byte, err error) {
	// The library panics on a map's key that is repeated with another wire type. One record must not end the worker.
	defer func() {
		if recover() != nil {
			err = errProtobuf
		}
	}()
	indexes, body, err := new(sr.ConfluentHeader).DecodeIndex(body, decode.MaxDepth)
	descriptor := f.message(indexes)
	if err != nil || descriptor == nil {
		return dst, errProtobuf
	}
	message := dynamicpb.NewMessage(descriptor)
	if unmarshal.Unmarshal(body, message) != nil {
		return dst, errProtobuf
	}
	return appendFields(dst, message), nil
}

// message follows the indexes by which a record names one of the file's messages, or returns nil.
func (f protoFile) message(indexes []int) (found protoreflect.MessageDescriptor) {
	among := f.Messages()
	for _, index := range indexes {
		if found = writtenMessage(among, index); found == nil {
			return nil
		}
		among = found.Messages()
	}
	return found
}

// writtenMessage counts as Confluent's Java serializer does, without the entry types that stand for maps.
func writtenMessage(among protoreflect.MessageDescriptors, index int) protoreflect.MessageDescriptor {
	for i := range among.Len() {
		if message := among.Get(i); !message.IsMapEntry() {
			if index--; index == -1 {
				return message
			}
		}
	}
	return nil
}

// appendFields differs from protojson in keeping 64-bit integers and decimals as numbers. It gives up past the
// limit on size, which the decoder then reports.
func appendFields(dst []byte, message protoreflect.Message) []byte {
	dst = append(dst, '{')
	for i, fields := 0, message.Descriptor().Fields(); i < fields.Len() && len(dst) <= decode.MaxRecordBytes; i++ {
		// A field that cannot tell zero from unset is zero.
		if field := fields.Get(i); !field.HasPresence() || message.Has(field) {
			dst = append(append(append(dst, '"'), field.Name()...), '"', ':')
			dst = append(appendField(dst, field, message.Get(field)), ',')
		}
	}
	return decode.AppendCloser(dst, '}')
}

func appendField(dst []byte, field protoreflect.FieldDescriptor, v protoreflect.Value) []byte {
	switch {
	case field.IsList():
		dst = append(dst, '[')
		for i := range v.List().Len() {
			dst = append(appendSingle(dst, field, v.List().Get(i)), ',')
		}
		return decode.AppendCloser(dst, ']')
	case field.IsMap():
		var keys []protoreflect.MapKey
		for key := range v.Map().Range {
			keys = append(keys, key)
		}
		slices.SortFunc(keys, func(a, b protoreflect.MapKey) int { return strings.Compare(a.String(), b.String()) })
		dst = append(dst, '{')
		for _, key := range keys {
			dst = append(decode.AppendString(dst, []byte(key.String())), ':')
			dst = append(appendSingle(dst, field.MapValue(), v.Map().Get(key)), ',')
		}
		return decode.AppendCloser(dst, '}')
	default:
		return appendSingle(dst, field, v)
	}
}

func appendSingle(dst []byte, field protoreflect.FieldDescriptor, v protoreflect.Value) []byte {
	switch field.Kind() {
	case protoreflect.BoolKind:
		return strconv.AppendBool(dst, v.Bool())
	case protoreflect.StringKind:
		return decode.AppendString(dst, []byte(v.String()))
	case protoreflect.BytesKind:
		return decode.AppendBase64(dst, v.Bytes())
	case protoreflect.FloatKind:
		return decode.AppendFloat(dst, v.Float(), 32)
	case protoreflect.DoubleKind:
		return decode.AppendFloat(dst, v.Float(), 64)
	case protoreflect.Uint32Kind, protoreflect.Uint64Kind, protoreflect.Fixed32Kind, protoreflect.Fixed64Kind:
		return strconv.AppendUint(dst, v.Uint(), 10)
	case protoreflect.MessageKind, protoreflect.GroupKind:
		return appendMessage(dst, v.Message())
	case protoreflect.EnumKind:
		if field.Enum().FullName() == "google.protobuf.NullValue" {
			return append(dst, "null"...)
		} else if symbol := field.Enum().Values().ByNumber(v.Enum()); symbol != nil {
			return decode.AppendString(dst, []byte(symbol.Name()))
		}
		return strconv.AppendInt(dst, int64(v.Enum()), 10)
	default:
		return strconv.AppendInt(dst, v.Int(), 10)
	}
}

// appendMessage gives the well-known types as the values that they stand for.
func appendMessage(dst []byte, message protoreflect.Message) []byte {
	name, fields := message.Descriptor().FullName(), message.Descriptor().Fields()
	// A reference may define other fields under one of these names.
	has := func(number protoreflect.FieldNumber, kind protoreflect.Kind) bool {
		field := fields.ByNumber(number)
		return field != nil && field.Kind() == kind && !field.IsList()
	}
	get := func(number protoreflect.FieldNumber) protoreflect.Value { return message.Get(fields.ByNumber(number)) }
	switch {
	case name == "google.protobuf.Timestamp" && has(1, protoreflect.Int64Kind) && has(2, protoreflect.Int32Kind):
		return decode.AppendTime(dst, time.Unix(get(1).Int(), get(2).Int()), true)
	case name == "confluent.type.Decimal" && has(1, protoreflect.BytesKind) && has(3, protoreflect.Int32Kind):
		return decode.AppendUnscaled(dst, get(1).Bytes(), int(get(3).Int()))
	case name == "google.protobuf.Value":
		for field, v := range message.Range {
			return appendField(dst, field, v)
		}
		return append(dst, "null"...)
	case name.Parent() == "google.protobuf" && fields.Len() == 1 && (name.Name() == "Struct" || strings.HasSuffix(string(name), "Value")):
		return appendField(dst, fields.Get(0), message.Get(fields.Get(0)))
	default:
		return appendFields(dst, message)
	}
}
