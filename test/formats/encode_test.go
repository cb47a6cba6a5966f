package formats

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/parquet-go/parquet-go"
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"
	"google.golang.org/protobuf/encoding/protowire"

	"tidemark.dev/tidemark/test/workload"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

type purchase struct {
	ID       string      `json:"event_id" parquet:"event_id"`
	At       time.Time   `json:"event_time" parquet:"event_time,timestamp(microsecond)"`
	User     string      `json:"user_id" parquet:"user_id"`
	Amount   json.Number `json:"amount" parquet:"-"`
	Cents    int64       `json:"-" parquet:"amount,decimal(2:18)"`
	Country  string      `json:"country" parquet:"country,dict"`
	Platform string      `json:"platform" parquet:"platform,dict"`
	Received time.Time   `json:"received_at" parquet:"received_at,timestamp(millisecond)"`

	line []byte
}

func readPurchase(line []byte) (p purchase, whole bool) {
	if json.Unmarshal(line, &p) != nil {
		return p, false
	}
	p.line, p.Cents = line, must(strconv.ParseInt(strings.Replace(p.Amount.String(), ".", "", 1), 10, 64))
	return p, true
}

// purchases have retries, conflicts, late events and bad clocks. Only JSON can hold a torn record, so none is.
func purchases(count int) (all []purchase) {
	must(workload.Generate(workload.Options{Records: count, Seed: 3, Partitions: 1, Span: 4 * time.Hour}, func(r workload.Record) error {
		if p, whole := readPurchase(r.Line); whole {
			all = append(all, p)
		}
		return nil
	}))
	return all
}

func joined(all []purchase, opening, between, closing string, one func(purchase) string) []byte {
	rows := make([]string, len(all))
	for i, p := range all {
		rows[i] = one(p)
	}
	return []byte(opening + strings.Join(rows, between) + closing)
}

func line(p purchase) string { return string(p.line) }

func jsonLines(all []purchase) []byte { return joined(all, "", "\n", "\n", line) }

func delimited(delimiter string) func([]purchase) []byte {
	header := strings.ReplaceAll("event_id,event_time,user_id,amount,country,platform,received_at\n", ",", delimiter)
	return func(all []purchase) []byte {
		return joined(all, header, "\n", "\n", func(p purchase) string {
			at, received := p.At.Format(time.RFC3339Nano), p.Received.Format(time.RFC3339Nano)
			return strings.Join([]string{p.ID, at, p.User, p.Amount.String(), p.Country, p.Platform, received}, delimiter)
		})
	}
}

type fileFormat struct {
	name   string
	encode func([]purchase) []byte
}

var fileFormats = []fileFormat{
	{"JSONLines", jsonLines},
	{"JSONArray", func(all []purchase) []byte { return joined(all, "[", ",", "]", line) }},
	{"CSV", delimited(",")},
	{"TSV", delimited("\t")},
	{"SpreadsheetCSV", func(all []purchase) []byte {
		const top, stamp = "\ufeffSales;;\r\n\r\nEvent ID;Event Time;User ID;Amount;Country;Note;Received At\r\n", "2006-01-02 15:04:05.000Z"
		return joined(all, top, "\r\n", "\r\n;;;;;;\r\n", func(p purchase) string {
			return fmt.Sprintf("%s;%s;%s;%d,%02d;%q;\"two;\nlines\";%s", p.ID, p.At.Format(stamp), p.User, p.Cents/100, p.Cents%100, p.Country, p.Received.Format(stamp))
		})
	}},
	{"Parquet", func(all []purchase) []byte {
		var file bytes.Buffer
		must(0, parquet.Write(&file, all, parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(int64(len(all)/3))))
		return file.Bytes()
	}},
	{"Gzip", func(all []purchase) []byte {
		var file bytes.Buffer
		w := gzip.NewWriter(&file)
		must(w.Write(jsonLines(all)))
		must(0, w.Close())
		return file.Bytes()
	}},
	{"Zstd", func(all []purchase) []byte { return zstd.EncodeTo(nil, jsonLines(all)) }},
}

var avroSchema = avro.MustParse(`{"type":"record","name":"Purchase","fields":[{"name":"event_id","type":"string"},
	{"name":"event_time","type":{"type":"long","logicalType":"timestamp-micros"}},{"name":"user_id","type":["null","string"]},
	{"name":"amount","type":{"type":"bytes","logicalType":"decimal","precision":18,"scale":2}},{"name":"country","type":"string"},
	{"name":"platform","type":"string"},{"name":"received_at","type":{"type":"long","logicalType":"timestamp-millis"}}]}`)

const protoSchema = `syntax = "proto3"; import "google/protobuf/timestamp.proto";
	message Purchase { string event_id = 1; google.protobuf.Timestamp event_time = 2; string user_id = 3; double amount = 4;
		string country = 5; string platform = 6; int64 received_at = 7; }`

func protobuf(p purchase) []byte {
	integer := func(dst []byte, field protowire.Number, n int64) []byte {
		return protowire.AppendVarint(protowire.AppendTag(dst, field, protowire.VarintType), uint64(n))
	}
	at := integer(integer(nil, 1, p.At.Unix()), 2, int64(p.At.Nanosecond()))
	body := integer([]byte{0}, 7, p.Received.UnixMilli())
	for field, text := range map[protowire.Number]string{1: p.ID, 2: string(at), 3: p.User, 5: p.Country, 6: p.Platform} {
		body = protowire.AppendString(protowire.AppendTag(body, field, protowire.BytesType), text)
	}
	return protowire.AppendFixed64(protowire.AppendTag(body, 4, protowire.Fixed64Type), math.Float64bits(float64(p.Cents)/100))
}

// The ID of each schema is its index plus one.
var recordFormats = []struct {
	name   string
	schema sr.Schema
	encode func(purchase) []byte
}{
	{"Avro", sr.Schema{Schema: avroSchema.String()}, func(p purchase) []byte {
		return must(avroSchema.Encode(map[string]any{
			"event_id": p.ID, "event_time": p.At, "user_id": p.User, "amount": big.NewRat(p.Cents, 100),
			"country": p.Country, "platform": p.Platform, "received_at": p.Received,
		}))
	}},
	{"Protobuf", sr.Schema{Schema: protoSchema, Type: sr.TypeProtobuf}, protobuf},
	{"JSONSchema", sr.Schema{Schema: `{"type":"object"}`, Type: sr.TypeJSON}, func(p purchase) []byte { return p.line }},
}
