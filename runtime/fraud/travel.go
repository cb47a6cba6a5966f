package fraud

import (
	"math"

	"tidemark.dev/tidemark/api/v1alpha1"
	"tidemark.dev/tidemark/runtime/fraud/cards"
)

const (
	// earthMiles is the mean radius.
	earthMiles = 3958.8
	// radian converts from the unit of coordinates.
	radian = math.Pi / 180 / cards.Degree
	hour   = 3_600_000
)

// travel says how far a card can get in how long.
type travel struct {
	maxMPH, minMiles float64
	// horizon is the time in which a card can get anywhere.
	horizon int64
}

func newTravel(spec v1alpha1.ImpossibleTravel) travel {
	mph := float64(spec.MaxSpeedMPH)
	return travel{maxMPH: mph, minMiles: float64(spec.MinDistanceMiles), horizon: int64(math.Ceil(math.Pi * earthMiles / mph * hour))}
}

// contradiction returns the fix, nearest in time, from or to which a card could not have travelled.
//
// Every fix is asked, and not just the latest: a swipe may arrive out of order, and hops that each pass as noise
// must not add up to a journey.
func (t *travel) contradiction(known cards.History, at cards.Fix) (nearest cards.Fix, found bool) {
	for i := known.Through(at.Time - t.horizon); i < known.Len(); i++ {
		fix := known.At(i)
		if found && elapsed(fix, at) > elapsed(nearest, at) {
			break
		} else if t.impossible(fix, at) {
			nearest, found = fix, true
		}
	}
	return nearest, found
}

func (t *travel) impossible(a, b cards.Fix) bool {
	reach := t.maxMPH * float64(elapsed(a, b)) / hour
	beyond := func(miles float64) bool { return miles >= t.minMiles && miles > reach }
	// No way is longer than one along a meridian and then the equator, which needs no trigonometry.
	north, east := offsets(a, b)
	return beyond((math.Abs(north)+math.Abs(east))*earthMiles) && beyond(miles(a, b))
}

func elapsed(a, b cards.Fix) int64 { return max(a.Time-b.Time, b.Time-a.Time) }

// offsets are in radians.
func offsets(a, b cards.Fix) (north, east float64) {
	return float64(int64(b.Latitude)-int64(a.Latitude)) * radian, float64(int64(b.Longitude)-int64(a.Longitude)) * radian
}

// miles is the distance along a great circle, by the haversine, which is the same from either side of the
// antimeridian. It is rounded so that 180 east and 180 west, or two longitudes at a pole, are no distance apart.
func miles(a, b cards.Fix) float64 {
	north, east := offsets(a, b)
	north, east = math.Sin(north/2), math.Sin(east/2)
	haversine := north*north + math.Cos(float64(a.Latitude)*radian)*math.Cos(float64(b.Latitude)*radian)*east*east
	return math.Round(2*earthMiles*math.Asin(math.Sqrt(min(haversine, 1)))*1000) / 1000
}
