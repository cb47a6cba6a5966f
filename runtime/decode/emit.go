package decode

import "math/big"

// Unscaled reads a big-endian integer in two's complement, as Avro, Parquet and Kafka Connect store decimals.
func Unscaled(b []byte) *big.Int {
	n := new(big.Int).SetBytes(b)
	if at(b, 0) >= 0x80 {
		n.Sub(n, new(big.Int).Lsh(big.NewInt(1), uint(8*len(b))))
	}
	return n
}
