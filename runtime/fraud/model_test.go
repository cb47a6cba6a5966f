package fraud_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"tidemark.dev/tidemark/runtime/fraud"
)

type visit struct {
	id, card string
	millis   int64
	at       location
}

// milesTo takes the angle between two vectors, where the product has the haversine.
func (v visit) milesTo(other visit) float64 {
	vector := func(l location) (x, y, z float64) {
		lat, lon := l.Lat*math.Pi/180, l.Lon*math.Pi/180
		return math.Cos(lat) * math.Cos(lon), math.Cos(lat) * math.Sin(lon), math.Sin(lat)
	}
	a, b, c := vector(v.at)
	x, y, z := vector(other.at)
	return math.Round(3958.8*math.Atan2(math.Hypot(math.Hypot(b*z-c*y, c*x-a*z), a*y-b*x), a*x+b*y+c*z)*1000) / 1000
}

func (v visit) secondsTo(other visit) float64 { return math.Abs(float64(v.millis-other.millis)) / 1000 }

// model forgets nothing, and asks every approved swipe.
type model struct {
	mph, miles        float64
	decided, approved []visit
	closed            int64
}

// decide returns whether a swipe gets a decision, and the swipes nearest in time that contradict it.
func (m *model) decide(v visit) (decided bool, against []visit) {
	if v.millis < m.closed || slices.ContainsFunc(m.decided, func(old visit) bool { return old.id == v.id && old.card == v.card }) {
		return false, nil
	}
	for _, old := range m.approved {
		if old.card == v.card && v.milesTo(old) >= m.miles && v.milesTo(old) > m.mph*v.secondsTo(old)/3600 {
			against = append(against, old)
		}
	}
	if m.decided = append(m.decided, v); against == nil {
		m.approved = append(m.approved, v)
	}
	return true, slices.DeleteFunc(slices.Clone(against), func(far visit) bool {
		return slices.ContainsFunc(against, func(near visit) bool { return v.secondsTo(near) < v.secondsTo(far) })
	})
}

func TestDecisionsAreThoseOfANaiveModel(t *testing.T) {
	outcomes := map[string]int{}
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 0))
		m, lateness := &model{mph: []float64{60, 600, 5000}[random.IntN(3)], miles: []float64{0, 50, 500}[random.IntN(3)], closed: math.MinInt64}, random.Int64N(10)*hour
		p := openPair(t, fmt.Sprintf("impossibleTravel: {maxSpeedMPH: %g, minDistanceMiles: %g}\nallowedLateness: %dms", m.mph, m.miles, lateness))
		var sent []visit
		for now, i := int64(0), 0; i < 400; i++ {
			now += random.Int64N(4) * 10 * minute
			centre := []location{newYork, london, {0, 180}, {89, 0}, {-40.7, 106}}[random.IntN(5)]
			near := func(degrees float64) float64 { return degrees + float64(random.IntN(17)-8)/8 }
			v := visit{fmt.Sprint(i), fmt.Sprint(random.IntN(8)), now, location{near(centre.Lat), math.Remainder(near(centre.Lon), 360)}}
			switch roll := random.IntN(10); {
			case roll < 3:
				v.millis -= random.Int64N(12*60) * minute
			case roll == 3 && i > 0:
				v = sent[max(0, i-1-random.IntN(40))]
			case roll == 4:
				p.shard.Advance(start + now + random.Int64N(minute))
				m.closed = now - lateness
			}
			sent = append(sent, v)
			if p.apply(false, swipe(v.id, v.card, v.millis, v.at)); random.IntN(50) == 0 {
				p.reopen()
			}
			var got row
			for _, r := range p.drain() {
				if r.Output == fraud.Results {
					got = p.decode(r)
				}
			}
			decided, against := m.decide(v)
			explained := got.Evidence != nil && slices.ContainsFunc(against, func(old visit) bool {
				return got.Evidence.OtherTime.UnixMilli() == start+old.millis && got.Evidence.Seconds == v.secondsTo(old) && math.Abs(got.Evidence.Miles-v.milesTo(old)) < 0.01
			})
			if outcomes[got.Decision]++; decided != (got.Decision != "") || (against != nil) != (got.Decision == fraud.Decline) || explained != (against != nil) {
				t.Fatalf("seed %d: %+v gives %+v with %+v, want decided=%t against %+v", seed, v, got, got.Evidence, decided, against)
			}
		}
	}
	if min(outcomes[""], outcomes[fraud.Approve], outcomes[fraud.Decline]) < 1000 {
		t.Errorf("some outcome is rare: %v", outcomes)
	}
}
