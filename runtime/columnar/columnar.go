// Package columnar writes flat Parquet files value by value, with no reflection and no allocation per row.
// The encodings and the metadata are parquet-go's; only the pages are assembled here.
package columnar

import (
	"bytes"
	"encoding/binary"
	"io"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"tidemark.dev/tidemark/runtime/money"
)

// Type says what a column holds, and which method of Column fills it.
type Type int

// The types. Every column may hold nulls.
const (
	Text   Type = iota // a UTF-8 string
	Label              // a UTF-8 string with few distinct values
	Long               // a 64-bit integer
	Amount             // DECIMAL(Precision, Scale)
)

// The decimal type that holds a money.Amount.
const (
	Precision = 38
	Scale     = 9
)

const magic = "PAR1"

// Field describes a column.
type Field struct {
	Name string
	Type Type
}

// Writer builds one file of one row group in memory. Each row must give every column one value.
type Writer struct {
	// Columns are in the order of the fields.
	Columns []Column
}

// NewWriter returns a writer of an empty file.
func NewWriter(fields []Field) *Writer {
	w := &Writer{Columns: make([]Column, len(fields))}
	for i, field := range fields {
		w.Columns[i].field = field
	}
	return w
}

// Reset empties the writer and keeps its memory.
func (w *Writer) Reset() {
	for i := range w.Columns {
		w.Columns[i].reset()
	}
}

// Rows counts the rows so far.
func (w *Writer) Rows() int64 { return w.Columns[0].count() }

// Finish returns the file, which is valid until Reset, and its size.
func (w *Writer) Finish() (io.Reader, int64, error) {
	parts, size := []io.Reader{bytes.NewReader([]byte(magic))}, int64(len(magic))
	group := format.RowGroup{NumRows: w.Rows()}
	schema := []format.SchemaElement{{Name: "schema", NumChildren: thrift.New(int32(len(w.Columns)))}}
	for i := range w.Columns {
		c := &w.Columns[i]
		dictionary, meta, err := c.finish(size, group.NumRows)
		if err != nil {
			return nil, 0, err
		}
		parts = append(parts, bytes.NewReader(dictionary), bytes.NewReader(c.pages))
		size += meta.TotalCompressedSize
		group.TotalByteSize += meta.TotalUncompressedSize
		group.Columns = append(group.Columns, format.ColumnChunk{MetaData: meta})
		schema = append(schema, c.field.element())
	}
	footer, err := thrift.Marshal(new(thrift.CompactProtocol), &format.FileMetaData{
		Version: 1, Schema: schema, NumRows: group.NumRows, RowGroups: []format.RowGroup{group}, CreatedBy: "tidemark version 1",
	})
	if err != nil {
		return nil, 0, err
	}
	footer = append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), magic...)
	return io.MultiReader(append(parts, bytes.NewReader(footer))...), size + int64(len(footer)), nil
}

func (f Field) element() format.SchemaElement {
	e := format.SchemaElement{Name: f.Name, RepetitionType: thrift.New(format.Optional)}
	switch f.Type {
	case Long:
		e.Type.Set(format.Int64)
	case Amount:
		e.Type.Set(format.FixedLenByteArray)
		e.TypeLength.Set(money.FixedSize)
		e.ConvertedType.Set(deprecated.Decimal)
		e.Precision.Set(Precision)
		e.Scale.Set(Scale)
		e.LogicalType.Value = &format.DecimalType{Precision: Precision, Scale: Scale}
	default:
		e.Type.Set(format.ByteArray)
		e.ConvertedType.Set(deprecated.UTF8)
		e.LogicalType.Value = &format.StringType{}
	}
	return e
}
