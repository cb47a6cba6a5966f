package demo

import (
	"fmt"
	"math/big"
	"math/rand/v2"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	partitions = 4
	// lateness is shorter than the default of a day, so that hours become FINAL while they are on the screen.
	lateness = 4 * time.Hour
	// lead is the most by which the clock is ever ahead of every shard's watermark.
	lead = 2 * time.Hour
	// span ends well inside an hour, so that each hour's last state is beyond doubt.
	span = time.Duration(len(traffic)-1)*time.Hour + 40*time.Minute
)

// traffic is the number of records that arrive in each hour.
var traffic = [...]int{1500, 2200, 2900, 3600, 4700, 4300, 3300, 3000, 3400, 4200, 5200, 5700, 5000}

type purchase struct {
	id, user, cents int
	at              time.Time
	partition       int32
}

func (p purchase) json() []byte {
	return fmt.Appendf(nil, `{"event_id":"p%d","event_time":%q,"user_id":"u%d","amount":%s}`,
		p.id, p.at.Format(time.RFC3339Nano), p.user, big.NewRat(int64(p.cents), 100).FloatString(2))
}

// purchases returns a shop's records in the order of their arrival, which is their timestamp.
//
// No verdict depends on how fast anything runs. A late purchase is within the lateness, and an overdue one is
// beyond it even for a watermark that trails by the lead. A conflict follows its original in one partition.
func purchases(opening time.Time) []*kgo.Record {
	rng := rand.New(rand.NewPCG(1, 2))
	between := func(low, high time.Duration) time.Duration {
		return (low + time.Duration(rng.Int64N(int64(high-low)))).Truncate(time.Millisecond)
	}
	var records []*kgo.Record
	var sold []purchase
	for elapsed := time.Minute; elapsed < span; elapsed += time.Hour / time.Duration(traffic[elapsed/time.Hour]) {
		now := opening.Add(elapsed).Truncate(time.Millisecond)
		p := purchase{
			id: len(records), user: rng.IntN(20_000), cents: 99 + rng.IntN(9_900),
			at: now.Add(-between(0, 20*time.Second)), partition: rng.Int32N(partitions),
		}
		recent := sold[max(0, len(sold)-1000):]
		var value []byte
		switch roll := rng.IntN(1000); {
		case roll < 50 && len(recent) > 0: // A retry lands in any partition.
			value = recent[rng.IntN(len(recent))].json()
		case roll < 52 && len(recent) > 0: // An ID is used again for another amount.
			p = recent[rng.IntN(len(recent))]
			p.cents += 100
			value = p.json()
		case roll < 54: // An upload is cut short.
			value = p.json()[:30]
		case roll < 56: // A phone's clock is a week fast.
			p.at = p.at.AddDate(0, 0, 7)
			value = p.json()
		case roll < 59 && elapsed >= lead: // A phone was offline for too long.
			p.at = now.Add(-lateness - time.Hour - lead - between(0, 5*time.Hour))
			value = p.json()
		default:
			if roll < 220 { // A phone was offline.
				p.at = now.Add(-between(0, min(elapsed, lateness)))
			} else if roll < 240 { // A refund.
				p.cents = -p.cents
			}
			value, sold = p.json(), append(sold, p)
		}
		records = append(records, &kgo.Record{Partition: p.partition, Timestamp: now, Value: value})
	}
	return records
}
