package registry

import (
	"bytes"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"tidemark.dev/tidemark/runtime/decode"
)

const (
	// Fields are declared out of the order of their numbers, and every wire type has a field with a low number.
	tangledProto3 = `syntax = "proto3"; import "google/protobuf/timestamp.proto"; import "google/protobuf/struct.proto";
		message M { M inner = 3; sint32 a = 1; string b = 2; repeated sfixed32 c = 4; map<sint64, M> d = 5; map<string, uint32> e = 6;
			oneof one { M f = 7; int32 g = 8; } oneof two { bool h = 9; bytes i = 10; } repeated M j = 11; repeated E k = 12;
			google.protobuf.Timestamp l = 13; google.protobuf.Value m = 14; optional sfixed64 n = 15; }
		enum E { ZERO = 0; ONE = 1; }`
	tangledProto2 = `syntax = "proto2";
		message M { optional group G = 1 { optional int64 a = 2; optional M b = 3; } repeated group H = 2 { required fixed32 a = 1; }
			optional M inner = 3; optional int32 c = 4 [default = 7]; repeated uint64 d = 5 [packed = true]; repeated string e = 6; }`
)

func firstMessage(schema string) protoreflect.MessageDescriptor {
	files := protoFiles{texts: map[string]string{"schema": schema}}
	return must(files.link("schema")).Messages().Get(0)
}

// tangle returns fields in any order, with repeats, unknown numbers and wrong wire types.
func tangle(random *rand.Rand, depth int) (body []byte) {
	for range random.IntN(3 * depth) {
		number, n := protowire.Number(1+random.IntN(1+random.IntN(16))), random.Uint64()>>random.IntN(64)>>random.IntN(64)
		switch random.IntN(8) {
		case 0, 1:
			body = protowire.AppendVarint(protowire.AppendTag(body, number, protowire.VarintType), n)
		case 2:
			body = protowire.AppendFixed32(protowire.AppendTag(body, number, protowire.Fixed32Type), uint32(n))
		case 3:
			body = protowire.AppendFixed64(protowire.AppendTag(body, number, protowire.Fixed64Type), n)
		case 4:
			body = protowire.AppendGroup(protowire.AppendTag(body, number, protowire.StartGroupType), number, tangle(random, max(1, depth-2)))
		default:
			var inner []byte
			if depth > 1 {
				inner = tangle(random, depth-1)
			}
			body = protowire.AppendBytes(protowire.AppendTag(body, number, protowire.BytesType), inner)
		}
	}
	return body
}

// byLibrary returns a message as the library writes it once it has read it: each field once, and no unknown ones.
func byLibrary(descriptor protoreflect.MessageDescriptor, body []byte) (tidy []byte, read bool) {
	// It panics on a map's key that is repeated with another wire type.
	defer func() { _ = recover() }()
	message := dynamicpb.NewMessage(descriptor)
	if (proto.UnmarshalOptions{DiscardUnknown: true, RecursionLimit: decode.MaxDepth}).Unmarshal(body, message) != nil {
		return nil, false
	}
	return must(proto.Marshal(message)), true
}

// agrees checks that whatever the library reads means the same here, and reports whether it read the body.
func agrees(t *testing.T, transcode transcoder, descriptor protoreflect.MessageDescriptor, body []byte) bool {
	got, err := transcode(nil, append([]byte{0}, body...))
	if len(got) > decode.MaxRecordBytes {
		return false
	} else if err == nil && !json.Valid(got) {
		t.Fatalf("%x gives %s, which is not JSON", body, got)
	}
	tidy, read := byLibrary(descriptor, body)
	if read {
		if want := must(transcode(nil, append([]byte{0}, tidy...))); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%x gives %s, %v\nwant %s", body, got, err, want)
		}
	}
	return read
}

func TestProtobufMergesAndSkipsAsTheLibraryDoes(t *testing.T) {
	for _, schema := range []string{tangledProto3, tangledProto2} {
		transcode, descriptor, random, read := must(newProtobuf(schema, nil)), firstMessage(schema), rand.New(rand.NewPCG(1, 2)), 0
		for range 20_000 {
			if agrees(t, transcode, descriptor, tangle(random, 4)) {
				read++
			}
		}
		if read < 5000 {
			t.Errorf("only %d messages could be compared", read)
		}
	}
}

func TestProtobufIntegers(t *testing.T) {
	const schema = `syntax = "proto3"; message M { int32 a = 1; int64 b = 2; uint32 c = 3; sint32 d = 4; sint64 e = 5;
		fixed32 f = 6; fixed64 g = 7; sfixed32 h = 8; sfixed64 i = 9; E j = 10; } enum E { ZERO = 0; }`
	const want = `{"a":-1,"b":-9223372036854775808,"c":4294967295,"d":-2147483648,"e":-3,"f":4294967295,"g":18446744073709551615,"h":-4,"i":-5,"j":-6}`
	message := dynamicpb.NewMessage(firstMessage(schema))
	must(0, prototext.Unmarshal(bytes.ReplaceAll([]byte(want[1:len(want)-1]), []byte(`"`), nil), message))
	if got, err := must(newProtobuf(schema, nil))(nil, append([]byte{0}, must(proto.Marshal(message))...)); string(got) != want || err != nil {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
}

func TestProtobufThatIsRefused(t *testing.T) {
	var deep []byte
	for range decode.MaxDepth {
		deep = protowire.AppendBytes([]byte{0x1a}, deep)
	}
	for name, c := range map[string]struct{ schema, body string }{
		"text that is not UTF-8":   {tangledProto3, "\x12\x01\xff"},
		"a key that is not UTF-8":  {tangledProto3, "\x32\x03\x0a\x01\xff"},
		"a torn packed list":       {tangledProto3, "\x22\x03abc"},
		"the field number 0":       {tangledProto3, "\x00\x00"},
		"an end without a group":   {tangledProto3, "\x0c"},
		"too many levels":          {tangledProto3, string(deep)},
		"a missing required field": {tangledProto2, "\x13\x14"},
	} {
		if got, err := must(newProtobuf(c.schema, nil))(nil, []byte("\x00"+c.body)); !errors.Is(err, errProtobuf) {
			t.Errorf("%s: got %s, %v", name, got, err)
		}
	}
}

func FuzzProtobuf(f *testing.F) {
	f.Add(tangle(rand.New(rand.NewPCG(1, 2)), 4))
	transcode, descriptor := must(newProtobuf(tangledProto3, nil)), firstMessage(tangledProto3)
	f.Fuzz(func(t *testing.T, body []byte) { agrees(t, transcode, descriptor, body) })
}
