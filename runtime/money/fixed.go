package money

import "encoding/binary"

// FixedSize is the length of the fixed form: the billionths, big-endian, as Parquet holds a DECIMAL(38,9).
const FixedSize = 16

// AppendFixed appends a's fixed form.
func (a Amount) AppendFixed(dst []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(dst, a.hi), a.lo)
}

// FromFixed reads what AppendFixed wrote.
func FromFixed(fixed [FixedSize]byte) Amount {
	return Amount{binary.BigEndian.Uint64(fixed[:8]), binary.BigEndian.Uint64(fixed[8:])}
}

// MarshalText makes an amount a decimal string in JSON.
func (a Amount) MarshalText() ([]byte, error) { return a.AppendDecimal(nil), nil }
