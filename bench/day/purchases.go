//go:build linux

package main

import (
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"math/rand/v2"
	"time"
)

const (
	// Of every thousand records, quickRetries repeat one of the last minute, and oldRetries one of any age up to oldestRetry.
	quickRetries, oldRetries = 20, 10
	oldestRetry              = 22 * time.Hour

	template = `{"event_id":"00000000-0000-0000-0000-000000000000","event_time":"2026-09-01T00:00:00.000Z",` +
		`"user_id":"u00000000","amount":100.00,"country":"US","platform":"android"}`
	idAt, dayAt, userAt, amountAt, countryAt = 13, 73, 103, 122, 140

	countries = "USGBDEFRJPBRINCAAUESITNLSEMXKRPL"
)

var firstDay = time.Date(2026, 9, 1, 0, 0, 0, 0, time.UTC).UnixMilli()

// purchases makes the input. A purchase follows from its number alone, so a retry needs no memory.
type purchases struct {
	// ids is how many new purchases arrive in one retention.
	ids    int64
	random rand.PCG

	unique, retries, cents int64
}

// timeOf returns the event time of a purchase, in milliseconds since firstDay.
func (p *purchases) timeOf(n int64) int64 { return n * retention.Milliseconds() / p.ids }

// now is the arrival time of the next record.
func (p *purchases) now() int64 { return firstDay + p.timeOf(p.unique) }

// appendNext appends a record, which is as long as template.
func (p *purchases) appendNext(dst []byte) []byte {
	switch lot := p.random.Uint64() % 1000; {
	case p.unique > 0 && lot < quickRetries:
		return p.appendRetry(dst, time.Minute)
	case p.unique > 0 && lot < quickRetries+oldRetries:
		return p.appendRetry(dst, oldestRetry)
	}
	dst, cents := p.appendPurchase(dst, p.unique)
	p.unique, p.cents = p.unique+1, p.cents+cents
	return dst
}

func (p *purchases) appendRetry(dst []byte, oldest time.Duration) []byte {
	among := min(p.unique, p.ids*oldest.Milliseconds()/retention.Milliseconds())
	back, _ := bits.Mul64(p.random.Uint64(), uint64(among))
	p.retries++
	dst, _ = p.appendPurchase(dst, p.unique-1-int64(back))
	return dst
}

// scramble is a bijection, so no two purchases share an ID.
func scramble(n uint64) uint64 {
	n = (n ^ n>>31 + 1) * 0x9e3779b97f4a7c15
	return (n ^ n>>29) * 0xbf58476d1ce4e5b9
}

func (p *purchases) appendPurchase(dst []byte, n int64) (_ []byte, cents int64) {
	dst = append(dst, template...)
	record := dst[len(dst)-len(template):]
	first := scramble(uint64(n))
	second := scramble(first)
	var id [16]byte
	binary.BigEndian.PutUint64(id[:], first)
	binary.BigEndian.PutUint64(id[8:], second)
	hex.Encode(record[idAt:], id[:4])
	hex.Encode(record[idAt+9:], id[4:6])
	hex.Encode(record[idAt+14:], id[6:8])
	hex.Encode(record[idAt+19:], id[8:10])
	hex.Encode(record[idAt+24:], id[10:])
	hex.Encode(record[userAt:], id[2:6])

	at := uint64(p.timeOf(n))
	putTwo(record[dayAt:], 1+at/86_400_000)
	putTwo(record[dayAt+3:], at/3_600_000%24)
	putTwo(record[dayAt+6:], at/60_000%60)
	putTwo(record[dayAt+9:], at/1000%60)
	putThree(record[dayAt+12:], at%1000)

	amount := 10_000 + second>>32%90_000
	putThree(record[amountAt:], amount/100)
	putTwo(record[amountAt+4:], amount%100)
	copy(record[countryAt:countryAt+2], countries[second>>60*2:])
	return dst, int64(amount)
}

func putTwo(text []byte, n uint64) { text[0], text[1] = '0'+byte(n/10), '0'+byte(n%10) }

func putThree(text []byte, n uint64) {
	text[0] = '0' + byte(n/100)
	putTwo(text[1:], n%100)
}
