package revenue

import (
	"encoding/json"

	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/wire"
)

// Other is the value of every dimension in the row that takes the combinations beyond window.maxGroups.
const Other = "(other)"

// OverflowDimensions returns that row's dimensions as results have them.
func (r *Rules) OverflowDimensions() string {
	var values []byte
	for range r.dimensions {
		values = wire.AppendBytes(values, Other)
	}
	return r.DimensionsJSON(values)
}

// overflow returns the row for some events whose combination a full window does not have.
func (m *merger) overflow(w *window, events int64) *group {
	m.overflowed += events
	if w.groups[m.other] == nil {
		m.crowdedBy = m.mostVaried(w)
		w.add(m.other)
	}
	return w.groups[m.other]
}

// mostVaried returns the index of the dimension that has the most values in a window.
func (m *merger) mostVaried(w *window) (most int64) {
	seen, counts := map[[2]string]bool{}, make([]int, len(m.dimensions))
	for _, g := range w.all {
		var values map[string]string
		_ = json.Unmarshal([]byte(g.dimensions), &values) // The merger wrote it.
		for i, name := range m.dimensions {
			if value := [2]string{name, values[name]}; !seen[value] {
				seen[value] = true
				counts[i]++
			}
		}
	}
	for i := range counts {
		if counts[i] > counts[most] {
			most = int64(i)
		}
	}
	return most
}

func (m *merger) overflowTotals() (o control.Overflow) {
	if m.overflowed == 0 {
		return o
	}
	o.Events, o.Dimension = m.overflowed, m.dimensions[m.crowdedBy]
	for _, w := range m.windows {
		o.Open = o.Open || len(w.all) > m.maxGroups && w.groups[m.other] != nil
	}
	return o
}
