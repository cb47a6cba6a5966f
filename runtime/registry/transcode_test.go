package registry

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"math"
	"math/big"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/twmb/avro"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"

	"tidemark.dev/tidemark/runtime/decode"
)

const everyAvro = `{"type":"record","name":"All","namespace":"shop","fields":[
	{"name":"long","type":"long"},{"name":"float","type":"float"},{"name":"nan","type":"double"},{"name":"yes","type":"boolean"},
	{"name":"text","type":"string"},{"name":"bytes","type":"bytes"},
	{"name":"price","type":["null",{"type":"bytes","logicalType":"decimal","precision":12,"scale":2}]},
	{"name":"fixed","type":{"type":"fixed","name":"Money","size":8,"logicalType":"decimal","precision":18,"scale":4}},
	{"name":"again","type":"Money"},
	{"name":"at","type":{"type":"long","logicalType":"timestamp-micros"}},
	{"name":"local","type":{"type":"long","logicalType":"local-timestamp-millis"}},
	{"name":"day","type":{"type":"int","logicalType":"date"}},
	{"name":"uuid","type":{"type":"fixed","name":"other.ID","size":16,"logicalType":"uuid"}},
	{"name":"kind","type":{"type":"enum","name":"Kind","symbols":["BUY","REFUND"]}},
	{"name":"tags","type":{"type":"map","values":{"type":"array","items":"int"}}},
	{"name":"next","type":["null",{"type":"record","name":"Link","fields":[{"name":"next","type":["null","shop.Link"]}]}]}]}`

func everyAvroRecord() []byte {
	at := time.Date(2026, 9, 24, 10, 15, 0, 123456000, time.UTC)
	return must(avro.MustParse(everyAvro).Encode(map[string]any{
		"long": int64(math.MinInt64), "float": float32(19.99), "nan": math.NaN(), "yes": true, "text": "é\"\n", "bytes": []byte{0x30, 0x39},
		"price": big.NewRat(-1250, 100), "fixed": big.NewRat(5, 10000), "again": big.NewRat(0, 1), "at": at, "local": at, "day": at,
		"uuid": [16]byte{0: 0xab, 15: 1}, "kind": "REFUND", "tags": map[string]any{"a": []int{1, 2}}, "next": map[string]any{"next": map[string]any{"next": nil}},
	}))
}

func TestAvroTypes(t *testing.T) {
	const want = `{"long":-9223372036854775808,"float":19.99,"nan":"NaN","yes":true,"text":"é\"\n","bytes":"MDk=","price":-12.5,"fixed":0.0005,"again":0,` +
		`"at":"2026-09-24T10:15:00.123456Z","local":"2026-09-24T10:15:00.123","day":"2026-09-24","uuid":"ab000000-0000-0000-0000-000000000001",` +
		`"kind":"REFUND","tags":{"a":[1,2]},"next":{"next":{"next":null}}}`
	transcode, record := must(newAvro(everyAvro, nil)), everyAvroRecord()
	if got, err := transcode(nil, record); string(got) != want || err != nil {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
	for size := range len(record) {
		if _, err := transcode(nil, record[:size]); !errors.Is(err, errAvro) {
			t.Errorf("cut to %d bytes: got %v", size, err)
		}
	}
	if _, err := transcode(nil, append(record, 0)); !errors.Is(err, errAvro) {
		t.Errorf("with a byte to spare: got %v", err)
	}
}

func TestAvroOddities(t *testing.T) {
	for _, c := range []struct {
		schema string
		body   []byte
		want   string
	}{
		{`"string"`, []byte("\x02k"), `{"value":"k"}`},
		{`["null",` + tiny + `]`, []byte("\x02\x02k"), `{"id":"k"}`},
		{`{"type":"array","items":"int"}`, []byte("\x03\x04\x02\x04\x02\x06\x00"), `{"value":[1,2,3]}`}, // The first block has a size.
		{`{"type":"array","items":"null"}`, binary.AppendVarint(nil, math.MaxInt64), decode.ErrTooLarge.Error()},
		{`{"type":"record","name":"L","fields":[{"name":"l","type":["null","L"]}]}`, bytes.Repeat([]byte{2}, 1<<19), decode.ErrTooDeep.Error()},
	} {
		got, err := must(newAvro(c.schema, nil))(nil, c.body)
		if err != nil {
			got = []byte(err.Error())
		}
		if string(got) != c.want {
			t.Errorf("%s: got %.100s, want %s", c.schema, got, c.want)
		}
	}
}

const everyProto = `syntax = "proto3"; package shop;
	import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto"; import "google/protobuf/struct.proto";
	import "google/type/money.proto"; import "confluent/meta.proto"; import "confluent/type/decimal.proto";
	message First { string other = 1; }
	message Outer {
		map<string, string> before = 1;
		message All {
			uint64 big = 1; sint32 zero = 2; optional int32 unset = 3; float ratio = 4; bytes raw = 5; Kind kind = 6;
			google.protobuf.Timestamp at = 7; google.protobuf.StringValue wrapped = 8; google.protobuf.Struct free = 9;
			confluent.type.Decimal price = 10 [(confluent.field_meta) = { params: [{ key: "scale", value: "2" }] }];
			google.type.Money money = 11; map<int32, bool> flags = 12; repeated double list = 13;
			oneof choice { string left = 14; All right = 15; }
		}
	}
	enum Kind { BUY = 0; REFUND = 1; }`

func everyProtoRecord() []byte {
	files := protoFiles{texts: builtIn()}
	files.texts["all"] = everyProto
	message := dynamicpb.NewMessage(must(files.link("all")).Messages().ByName("Outer").Messages().ByName("All"))
	if err := prototext.Unmarshal([]byte(`big: 18446744073709551615 ratio: 19.99 raw: "09" kind: REFUND at {seconds: 1790244900 nanos: 5000000}
		wrapped {value: "w"} free {fields {key: "n" value {list_value {values {number_value: 1.5} values {null_value: NULL_VALUE}}}}}
		price {value: "\xfb\x1e" scale: 2} money {currency_code: "USD" units: 3} flags {key: 2 value: true} flags {key: 1} list: [0.1, 2] left: "l"`), message); err != nil {
		panic(err)
	}
	return append([]byte{4, 2, 0}, must(proto.Marshal(message))...) // the indexes 1 and 0
}

func TestProtobufTypes(t *testing.T) {
	const want = `{"big":18446744073709551615,"zero":0,"ratio":19.99,"raw":"MDk=","kind":"REFUND","at":"2026-09-24T10:15:00.005Z","wrapped":"w",` +
		`"free":{"n":[1.5,null]},"price":-12.5,"money":{"currency_code":"USD","units":3,"nanos":0},"flags":{"1":false,"2":true},"list":[0.1,2],"left":"l"}`
	transcode, record := must(newProtobuf(everyProto, nil)), everyProtoRecord()
	if got, err := transcode(nil, record); string(got) != want || err != nil {
		t.Errorf("got %s, %v\nwant %s", got, err, want)
	}
	if got, err := transcode(nil, []byte("\x00\x0a\x01x")); string(got) != `{"other":"x"}` || err != nil {
		t.Errorf("the first message: got %s, %v", got, err)
	}
	for _, body := range [][]byte{nil, {2, 20}, {2, 1}, {1}, record[:len(record)-1]} {
		if _, err := transcode(nil, body); !errors.Is(err, errProtobuf) {
			t.Errorf("%q: got %v", body, err)
		}
	}
}

// FuzzAvro checks that whatever the library decodes is read too, as JSON.
func FuzzAvro(f *testing.F) {
	f.Add(everyAvroRecord())
	transcode, schema := must(newAvro(everyAvro, nil)), avro.MustParse(everyAvro)
	f.Fuzz(func(t *testing.T, body []byte) {
		got, err := transcode(nil, body)
		if err == nil && utf8.Valid(got) && !json.Valid(got) {
			t.Errorf("not JSON: %s", got)
		}
		var value any
		if rest, refused := schema.Decode(body, &value); refused == nil && len(rest) == 0 && errors.Is(err, errAvro) {
			t.Errorf("refused %v", value)
		}
	})
}
