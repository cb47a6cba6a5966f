// Package ledgers generates one day of a bank's transactions twice, with differences that are known by
// construction, and reads the tables of a reconciliation back. It shares no code with the runtime.
package ledgers

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"time"
)

// HotID is the placeholder that Options.Hot gives to a third of the rows.
const HotID = "00000000-0000-0000-0000-000000000000"

// Options describe a day. Equal options give equal bytes.
type Options struct {
	Transactions int
	Seed         uint64
	// Every is how many transactions there are for each that is flagged. Default: 1000.
	Every int
	Hot   bool
}

// Truth is what a reconciliation must find.
type Truth struct {
	// Flags holds the reason of each flagged ID.
	Flags   map[string]string
	Matched int
	// Rows and Cents are those of the left and of the right ledger.
	Rows, Cents [2]int64
}

// transaction follows from its number alone, so the two ledgers can list the day in different orders.
type transaction struct {
	id, time, reason string
	copies, cents    [2]int64
	party            int
}

func (o Options) transaction(i int) transaction {
	random := rand.New(rand.NewPCG(o.Seed, uint64(i)*0x9e3779b97f4a7c15))
	high, low, cents := random.Uint64(), random.Uint64(), random.Int64N(200_000)-1000
	t := transaction{
		id:     fmt.Sprintf("%08x-%04x-%04x-%04x-%012x", high>>32, high>>16&0xffff, high&0xffff, low>>48, low&(1<<48-1)),
		time:   time.UnixMilli(1790208000000 + int64(i)*86_400_000/int64(o.Transactions)).UTC().Format("2006-01-02T15:04:05.000Z"),
		copies: [2]int64{1, 1}, cents: [2]int64{cents, cents}, party: random.IntN(1_000_000),
	}
	switch kind := random.IntN(5 * o.Every); {
	case o.Hot && i%3 == 0:
		t.id, t.reason = HotID, "DUPLICATE"
	case kind == 0:
		t.cents[1], t.reason = cents+1, "AMOUNT_MISMATCH"
	case kind == 1:
		t.copies[0], t.reason = 0, "MISSING_LEFT"
	case kind == 2:
		t.copies[1], t.reason = 0, "MISSING_RIGHT"
	case kind == 3, kind == 4:
		t.copies[kind-3], t.reason = 2, "DUPLICATE"
	}
	return t
}

// Generate writes the left ledger as JSON Lines and the right one, in another order, as CSV.
func Generate(o Options, left, right io.Writer) (Truth, error) {
	if o.Every == 0 {
		o.Every = 1000
	}
	truth := Truth{Flags: map[string]string{}}
	// A bufio.Writer keeps its first error for Flush.
	core, gateway := bufio.NewWriter(left), bufio.NewWriter(right)
	_, _ = gateway.WriteString("transaction_id,amount,settled_at,merchant_id\n")
	for i := range o.Transactions {
		t := o.transaction(i)
		for range t.copies[0] {
			_, _ = fmt.Fprintf(core, `{"transaction_id":%q,"amount":%s,"booked_at":%q,"account_id":"a%d"}`+"\n", t.id, Decimal(t.cents[0]), t.time, t.party)
		}
		for side, copies := range t.copies {
			truth.Rows[side] += copies
			truth.Cents[side] += copies * t.cents[side]
		}
		if t.reason == "" {
			truth.Matched++
		} else {
			truth.Flags[t.id] = t.reason
		}
		// Multiplying by a prime that is larger than the count permutes the numbers.
		t = o.transaction(int(uint64(i) * 2654435761 % uint64(o.Transactions)))
		for range t.copies[1] {
			_, _ = fmt.Fprintf(gateway, "%s,%s,%s,m%d\n", t.id, Decimal(t.cents[1]), t.time, t.party%100_000)
		}
	}
	return truth, errors.Join(core.Flush(), gateway.Flush())
}

// Decimal writes cents as an amount.
func Decimal(cents int64) string {
	if cents < 0 {
		return "-" + Decimal(-cents)
	}
	return fmt.Sprintf("%d.%02d", cents/100, cents%100)
}
