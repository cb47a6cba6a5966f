//go:build linux

package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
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
	"google.golang.org/protobuf/encoding/protowire"

	"tidemark.dev/tidemark/test/rig"
	"tidemark.dev/tidemark/test/workload"
)

type purchase struct {
	ID       string      `json:"event_id" parquet:"event_id"`
	At       time.Time   `json:"event_time" parquet:"event_time,timestamp(microsecond)"`
	User     string      `json:"user_id" parquet:"user_id"`
	Amount   json.Number `json:"amount" parquet:"-"`
	Cents    int64       `json:"-" parquet:"amount,decimal(2:18)"`
	Country  string      `json:"country" parquet:"country,dict"`
	Platform string      `json:"platform" parquet:"platform,dict"`
	Received time.Time   `json:"received_at" parquet:"received_at,timestamp(millisecond)"`

	line      []byte
	partition int
}

// input is generated purchases. Only JSON can hold a torn record, so it has none.
type input struct {
	purchases []purchase
	truth     workload.Truth
}

func (b *bench) input(t *testing.T, size int) *input {
	if in := b.inputs[size]; in != nil {
		return in
	}
	in := &input{purchases: make([]purchase, 0, size)}
	var err error
	in.truth, err = workload.Generate(workload.Options{Records: size, Partitions: rig.Partitions}, func(r workload.Record) (err error) {
		if p := (purchase{line: r.Line, partition: r.Partition}); json.Unmarshal(r.Line, &p) == nil {
			p.Cents, err = strconv.ParseInt(strings.Replace(p.Amount.String(), ".", "", 1), 10, 64)
			in.purchases = append(in.purchases, p)
		}
		return err
	})
	rig.Must(t, err)
	in.truth.Records, in.truth.Invalid = len(in.purchases), in.truth.Invalid-(size-len(in.purchases))
	b.inputs[size] = in
	return in
}

// fileFormat writes purchases as a file.
type fileFormat func(io.Writer, []purchase) error

func text(opening, between, closing string, one func(*purchase) []byte) fileFormat {
	return func(to io.Writer, all []purchase) error {
		w, before := bufio.NewWriterSize(to, 1<<20), opening
		for i := range all {
			// Flush returns the first error.
			_, _ = w.WriteString(before)
			_, _ = w.Write(one(&all[i]))
			before = between
		}
		_, _ = w.WriteString(closing)
		return w.Flush()
	}
}

func asJSON(p *purchase) []byte { return p.line }

var (
	jsonLines = text("", "\n", "\n", asJSON)
	jsonArray = text("[", ",", "]", asJSON)
	csvFile   = text("event_id,event_time,user_id,amount,country,platform,received_at\n", "\n", "\n", func(p *purchase) []byte {
		return fmt.Appendf(nil, "%s,%s,%s,%s,%s,%s,%s", p.ID, p.At.Format(time.RFC3339Nano), p.User, p.Amount, p.Country, p.Platform, p.Received.Format(time.RFC3339Nano))
	})
)

func gzipFile(to io.Writer, all []purchase) error {
	w := gzip.NewWriter(to)
	return errors.Join(jsonLines(w, all), w.Close())
}

func zstdFile(to io.Writer, all []purchase) error {
	w, err := zstd.NewWriter(to)
	if err != nil {
		return err
	}
	return errors.Join(jsonLines(w, all), w.Close())
}

func parquetFile(to io.Writer, all []purchase) error {
	return parquet.Write(to, all, parquet.Compression(&parquet.Snappy), parquet.MaxRowsPerRowGroup(100_000))
}

// The schemas' IDs in the registry.
const (
	avroID = 1 + iota
	protoID
)

var avroSchema = avro.MustParse(`{"type":"record","name":"Purchase","fields":[{"name":"event_id","type":"string"},
	{"name":"event_time","type":{"type":"long","logicalType":"timestamp-millis"}},{"name":"user_id","type":"string"},
	{"name":"amount","type":{"type":"bytes","logicalType":"decimal","precision":18,"scale":2}},{"name":"country","type":"string"},
	{"name":"platform","type":"string"},{"name":"received_at","type":{"type":"long","logicalType":"timestamp-millis"}}]}`)

func asAvro(p *purchase) []byte {
	body, err := avroSchema.Encode(map[string]any{
		"event_id": p.ID, "event_time": p.At, "user_id": p.User, "amount": big.NewRat(p.Cents, 100),
		"country": p.Country, "platform": p.Platform, "received_at": p.Received,
	})
	if err != nil {
		panic(err) // Every purchase fits the schema.
	}
	return append([]byte{0, 0, 0, 0, avroID}, body...)
}

const protoSchema = `syntax = "proto3"; import "google/protobuf/timestamp.proto";
	message Purchase { string event_id = 1; google.protobuf.Timestamp event_time = 2; string user_id = 3; string country = 4;
		string platform = 5; google.protobuf.Timestamp received_at = 6; double amount = 7; }`

func asProtobuf(p *purchase) []byte {
	stamp := func(at time.Time) string {
		seconds := protowire.AppendVarint(protowire.AppendTag(nil, 1, protowire.VarintType), uint64(at.Unix()))
		return string(protowire.AppendVarint(protowire.AppendTag(seconds, 2, protowire.VarintType), uint64(at.Nanosecond())))
	}
	body := append(make([]byte, 0, 128), 0, 0, 0, 0, protoID, 0)
	for i, value := range []string{p.ID, stamp(p.At), p.User, p.Country, p.Platform, stamp(p.Received)} {
		body = protowire.AppendString(protowire.AppendTag(body, protowire.Number(i+1), protowire.BytesType), value)
	}
	return protowire.AppendFixed64(protowire.AppendTag(body, 7, protowire.Fixed64Type), math.Float64bits(float64(p.Cents)/100))
}
