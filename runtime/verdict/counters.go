// Package verdict holds what every workload does with a record that it cannot use: it counts it, and writes
// it to a side output with its position in the source.
package verdict

import (
	"tidemark.dev/tidemark/runtime/control"
	"tidemark.dev/tidemark/runtime/wire"
)

func each(c *control.Counters) [6]*int64 {
	return [...]*int64{&c.Counted, &c.Duplicates, &c.Conflicts, &c.TooLate, &c.Invalid, &c.Filtered}
}

// AppendCounters appends the count of each verdict.
func AppendCounters(dst []byte, c control.Counters) []byte {
	for _, n := range each(&c) {
		dst = wire.AppendUint(dst, *n)
	}
	return dst
}

// AddCounters adds what AppendCounters wrote to c.
func AddCounters(c *control.Counters, r *wire.Reader) {
	for _, total := range each(c) {
		n := r.Uint()
		*total += n
		c.Records += n
	}
}
