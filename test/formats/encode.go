package formats

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"math"
	"math/big"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/encoding/protowire"
)

// Purchase is a record of package workload.
type Purchase struct {
	ID       string      `json:"event_id" parquet:"event_id"`
	At       time.Time   `json:"event_time" parquet:"event_time,timestamp(microsecond)"`
	User     string      `json:"user_id" parquet:"user_id"`
	Amount   json.Number `json:"amount" parquet:"-"`
	Cents    int64       `json:"-" parquet:"amount,decimal(2:18)"`
	Country  string      `json:"country" parquet:"country,dict"`
	Platform string      `json:"platform" parquet:"platform,dict"`
	Received time.Time   `json:"received_at" parquet:"received_at,timestamp(millisecond)"`

	Line []byte `json:"-" parquet:"-"`
}

// ReadPurchase reads a line, unless it is torn.
func ReadPurchase(line []byte) (p Purchase, whole bool) {
	if json.Unmarshal(line, &p) != nil {
		return p, false
	}
	cents, err := strconv.ParseInt(strings.Replace(p.Amount.String(), ".", "", 1), 10, 64)
	p.Line, p.Cents = line, cents
	return p, err == nil
}

// FileFormat writes purchases as a file.
type FileFormat func(io.Writer, []Purchase) error

func joined(opening, between, closing string, one func(Purchase) []byte) FileFormat {
	return func(to io.Writer, all []Purchase) error {
		w, before := bufio.NewWriterSize(to, 1<<20), opening
		for _, p := range all {
			// Flush returns the first error.
			_, _ = w.WriteString(before)
			_, _ = w.Write(one(p))
			before = between
		}
		_, _ = w.WriteString(closing)
		return w.Flush()
	}
}

// JSON returns a purchase as it was generated.
func JSON(p Purchase) []byte { return p.Line }

// The formats of plain text.
var (
	JSONLines = joined("", "\n", "\n", JSON)
	JSONArray = joined("[", ",", "]", JSON)
	CSV       = delimited(",")
)

func delimited(delimiter string) FileFormat {
	header := strings.ReplaceAll("event_id,event_time,user_id,amount,country,platform,received_at\n", ",", delimiter)
	return joined(header, "\n", "\n", func(p Purchase) []byte {
		at, received := p.At.Format(time.RFC3339Nano), p.Received.Format(time.RFC3339Nano)
		return []byte(strings.Join([]string{p.ID, at, p.User, p.Amount.String(), p.Country, p.Platform, received}, delimiter))
	})
}

// Gzip writes compressed JSON Lines.
func Gzip(to io.Writer, all []Purchase) error {
	w := gzip.NewWriter(to)
	return errors.Join(JSONLines(w, all), w.Close())
}

// Zstd writes compressed JSON Lines.
func Zstd(to io.Writer, all []Purchase) error {
	w, err := zstd.NewWriter(to)
	if err != nil {
		return err
	}
	return errors.Join(JSONLines(w, all), w.Close())
}

// Parquet writes at least three row groups.
func Parquet(to io.Writer, all []Purchase) error {
	return parquet.Write(to, all, parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(int64(min(100_000, len(all)/3))))
}

var avroSchema = avro.MustParse(`{"type":"record","name":"Purchase","fields":[{"name":"event_id","type":"string"},
	{"name":"event_time","type":{"type":"long","logicalType":"timestamp-micros"}},{"name":"user_id","type":["null","string"]},
	{"name":"amount","type":{"type":"bytes","logicalType":"decimal","precision":18,"scale":2}},{"name":"country","type":"string"},
	{"name":"platform","type":"string"},{"name":"received_at","type":{"type":"long","logicalType":"timestamp-millis"}}]}`)

const protoSchema = `syntax = "proto3"; import "google/protobuf/timestamp.proto";
	message Purchase { string event_id = 1; google.protobuf.Timestamp event_time = 2; string user_id = 3; double amount = 4;
		string country = 5; string platform = 6; int64 received_at = 7; }`

func asAvro(p Purchase) []byte {
	body, err := avroSchema.Encode(map[string]any{
		"event_id": p.ID, "event_time": p.At, "user_id": p.User, "amount": big.NewRat(p.Cents, 100),
		"country": p.Country, "platform": p.Platform, "received_at": p.Received,
	})
	if err != nil {
		panic(err) // Every purchase fits the schema.
	}
	return body
}

func asProtobuf(p Purchase) []byte {
	integer := func(dst []byte, field protowire.Number, n int64) []byte {
		return protowire.AppendVarint(protowire.AppendTag(dst, field, protowire.VarintType), uint64(n))
	}
	text := func(dst []byte, field protowire.Number, value string) []byte {
		return protowire.AppendString(protowire.AppendTag(dst, field, protowire.BytesType), value)
	}
	at := integer(integer(nil, 1, p.At.Unix()), 2, int64(p.At.Nanosecond()))
	body := text(text(text([]byte{0}, 1, p.ID), 2, string(at)), 3, p.User)
	body = protowire.AppendFixed64(protowire.AppendTag(body, 4, protowire.Fixed64Type), math.Float64bits(float64(p.Cents)/100))
	return integer(text(text(body, 5, p.Country), 6, p.Platform), 7, p.Received.UnixMilli())
}

// RecordFormat is a schema in NewRegistry's registry.
type RecordFormat struct {
	Name   string
	id     byte
	schema sr.Schema
	body   func(Purchase) []byte
}

// The record formats.
var (
	Avro          = RecordFormat{"Avro", 1, sr.Schema{Schema: avroSchema.String()}, asAvro}
	Protobuf      = RecordFormat{"Protobuf", 2, sr.Schema{Schema: protoSchema, Type: sr.TypeProtobuf}, asProtobuf}
	recordFormats = []RecordFormat{Avro, Protobuf, {"JSONSchema", 3, sr.Schema{Schema: `{"type":"object"}`, Type: sr.TypeJSON}, JSON}}
)

// Encode returns a record in the Confluent wire format.
func (f RecordFormat) Encode(p Purchase) []byte {
	return append([]byte{0, 0, 0, 0, f.id}, f.body(p)...)
}

// NewRegistry starts a fake schema registry, and ends it with the test.
func NewRegistry(t testing.TB) *srfake.Registry {
	fake := srfake.New()
	t.Cleanup(fake.Close)
	for _, format := range recordFormats {
		fake.SeedSchema(format.Name, 1, int(format.id), format.schema)
	}
	return fake
}
