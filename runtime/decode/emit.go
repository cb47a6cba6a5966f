package decode

import (
	"encoding/base64"
	"math"
	"math/big"
	"slices"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/go-faster/jx"

	"tidemark.dev/tidemark/runtime/money/decimal"
)

// Avro, Protobuf and Parquet are read by way of JSON, so that one set of rules gives the same books for all.
// The functions here append their values.

// MaxUnscaledBytes holds 150 digits, and keeps Unscaled quick to print.
const MaxUnscaledBytes = 64

// Unscaled reads a big-endian integer in two's complement, as Avro, Parquet and Kafka Connect store decimals.
func Unscaled(b []byte) *big.Int {
	n := new(big.Int).SetBytes(b)
	if at(b, 0) >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
	}
	return n
}

// AppendUnscaled appends a decimal that is stored as for Unscaled. Bytes that cannot be one stay bytes.
func AppendUnscaled(dst, unscaled []byte, scale int) []byte {
	if len(unscaled) == 0 || len(unscaled) > MaxUnscaledBytes {
		return AppendBase64(dst, unscaled)
	}
	if len(unscaled) > 8 {
		return AppendScaled(dst, Unscaled(unscaled).Append(nil, 10), scale)
	}
	n := int64(int8(unscaled[0]))
	for _, b := range unscaled[1:] {
		n = n<<8 | int64(b)
	}
	return AppendScaled(dst, strconv.AppendInt(make([]byte, 0, usualNumberBytes), n, 10), scale)
}

// AppendScaled appends an integer's digits as a number with some decimals.
func AppendScaled(dst, integer []byte, scale int) []byte {
	var n decimal.Number
	if !n.Parse(integer) || n.Len() == 0 {
		return append(dst, '0')
	}
	if scale < -maxPadding || scale > maxPadding {
		return strconv.AppendInt(append(append(dst, integer...), 'e'), -int64(scale), 10)
	}
	n.Point -= int64(scale)
	return n.AppendPlain(dst)
}

// AppendFloat appends the shortest decimal that gives a float of 32 or 64 bits, which is the one that its
// producer meant. NaN and the infinities become strings.
func AppendFloat(dst []byte, f float64, bits int) []byte {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		return append(strconv.AppendFloat(append(dst, '"'), f, 'g', -1, bits), '"')
	}
	return strconv.AppendFloat(dst, f, 'g', -1, bits)
}

// AppendTime appends an instant or, if it is not zoned, what t shows in UTC as a time without a zone.
func AppendTime(dst []byte, t time.Time, zoned bool) []byte {
	dst = t.UTC().AppendFormat(append(dst, '"'), time.RFC3339Nano)
	if !zoned {
		dst = dst[:len(dst)-len("Z")]
	}
	return append(dst, '"')
}

// EpochTime returns the time that is a number of units after 1970.
func EpochTime(count int64, unit time.Duration) time.Time {
	perSecond := int64(time.Second / unit)
	return time.Unix(count/perSecond, count%perSecond*int64(unit))
}

// AppendDate appends the date that is some days after 1970.
func AppendDate(dst []byte, days int32) []byte {
	return time.Unix(int64(days)*(day/second), 0).UTC().AppendFormat(dst, `"2006-01-02"`)
}

// AppendString appends text. Bytes that are not UTF-8 stay as they are, for the decoder to refuse.
func AppendString(dst, text []byte) []byte {
	// The writer would cost an allocation.
	if !slices.ContainsFunc(text, func(c byte) bool { return c < ' ' || c == '"' || c == '\\' }) {
		return append(append(append(dst, '"'), text...), '"')
	}
	w := jx.Writer{Buf: dst}
	w.ByteStr(text)
	return w.Buf
}

// AppendBase64 appends bytes as a string.
func AppendBase64(dst, b []byte) []byte {
	return append(base64.StdEncoding.AppendEncode(append(dst, '"'), b), '"')
}

// AppendUUID appends 16 bytes in the usual notation.
func AppendUUID(dst, b []byte) []byte {
	const digits = "0123456789abcdef"
	dst = append(dst, '"')
	for i, c := range b {
		if i == 4 || i == 6 || i == 8 || i == 10 {
			dst = append(dst, '-')
		}
		dst = append(dst, digits[c>>4], digits[c&15])
	}
	return append(dst, '"')
}

// AppendUntyped appends bytes that older writers use for text too.
func AppendUntyped(dst, b []byte) []byte {
	if utf8.Valid(b) {
		return AppendString(dst, b)
	}
	return AppendBase64(dst, b)
}

// AppendCloser ends an object or an array each of whose items was followed by a comma.
func AppendCloser(dst []byte, closer byte) []byte {
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, closer)
}
