package revenue

import (
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/engine"
)

// recentWindows bounds Totals.Windows. It is a day of hours and the hour under way.
const recentWindows = 25

// recent sums up the newest open windows. It reads their tallies, so its cost does not grow with the dimensions.
func (m *merger) recent() (recent []control.Window) {
	for _, w := range m.windows[max(0, len(m.windows)-recentWindows):] {
		var counted sum
		for _, t := range w.tallies {
			if t.start == w.start {
				counted = t.tally[verdictOnTime]
				counted.add(t.tally[verdictLate])
			}
		}
		state := Early
		if m.timing.WindowEnd(w.start) <= m.endedThrough {
			state = OnTime
		}
		recent = append(recent, control.Window{Start: engine.Time(w.start), State: state, Sum: control.Sum{Count: counted.count, Amount: counted.amount.String()}})
	}
	return recent
}

// alwaysMissing names the dimensions and the paths of the fingerprint that no counted event has had, once there has been one.
func (m *merger) alwaysMissing() (dimensions, fingerprint []string) {
	anyEvent := len(m.dimensions)
	if m.valued&(1<<anyEvent) == 0 {
		return nil, nil
	}
	for i, name := range m.dimensions {
		if m.valued&(1<<i) == 0 {
			dimensions = append(dimensions, name)
		}
	}
	for i, path := range m.fingerprint {
		if m.valued&(1<<(anyEvent+1+i)) == 0 {
			fingerprint = append(fingerprint, path)
		}
	}
	return dimensions, fingerprint
}
